"""Verifying and changing a person's address, proving a domain, and limits on mail that users can cause."""
