"""The pages and API of `privacy`."""
