"""All that leaves the server: one queue, one guarded HTTP client, and a small module for each transport."""
