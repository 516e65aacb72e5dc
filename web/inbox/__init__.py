"""The Inbox: what waits for an owner, their decisions, and what those came to."""
