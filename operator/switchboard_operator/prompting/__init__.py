"""What the Operator asks owners, and what their decisions do."""
