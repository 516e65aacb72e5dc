"""Erasing a person who has left, and deleting a whole organisation."""
