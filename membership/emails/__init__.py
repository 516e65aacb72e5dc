"""Verifying and changing a person's email address."""
