"""A person's own account: signing up and in, settings, tokens, contacts and blocks."""
