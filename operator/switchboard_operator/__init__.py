"""Consent: rings, the gates, prompts, hang-ups and notifications; outsiders; and how a company governs its people."""
