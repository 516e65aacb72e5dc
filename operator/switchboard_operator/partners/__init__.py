"""Partners, and calls between two servers. docs/partner-protocol.md describes what they send each other."""
