"""Organisations, people, roles, invitations, contacts and the event log."""
