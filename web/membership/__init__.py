"""The pages and API of `membership`."""
