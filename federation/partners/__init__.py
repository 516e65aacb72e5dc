"""A partner is an organisation paired with ours. With one on another server, calls travel as numbered events."""
