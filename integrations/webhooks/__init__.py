"""Signed webhooks for people's programs, and the MCP Events subscriptions that are built on them."""
