"""Everything that the server sends: one durable queue, and one HTTP client that guards against private addresses."""
