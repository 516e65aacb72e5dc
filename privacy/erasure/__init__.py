"""Erasing lines and titles from one organisation's record, so that the rest still verifies."""
