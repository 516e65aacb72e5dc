"""A whole organisation as one archive."""
