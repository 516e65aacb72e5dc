"""Consent rules. `evaluation` says which apply; `lines/` and `calls/` act on that, and `consent_rules` changes them."""
