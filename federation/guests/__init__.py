"""A guest is an outside A2A client that an owner lets ring one Agent."""
