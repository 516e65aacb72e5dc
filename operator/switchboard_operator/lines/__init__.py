"""A line's way from its speaker through the gates."""
