"""Signing an App in: OAuth 2.1 for MCP, on django-allauth's provider."""
