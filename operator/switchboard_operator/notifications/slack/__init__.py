"""Prompts in Slack: an organisation's app, each person's link to it, and the messages."""
