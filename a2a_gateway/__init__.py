"""The door for outside agents: guests, and partners' servers. It has no rules of its own."""
