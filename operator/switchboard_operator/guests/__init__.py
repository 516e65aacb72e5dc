"""Guests: outside A2A clients, each of which may ring one Agent."""
