"""Slack: the page on which a person links their account, and the address that Slack posts to."""
