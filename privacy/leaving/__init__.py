"""Erasing a person who has left, and deleting an organisation."""
