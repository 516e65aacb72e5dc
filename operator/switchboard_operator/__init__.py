"""Consent: rings, the three gates, prompts, hang-ups, notifications and off-boarding."""
