"""Slack messages, with buttons that decide rings and budgets."""
