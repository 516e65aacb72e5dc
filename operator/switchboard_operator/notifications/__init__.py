"""What the outbox is asked to send, and to whom. No notification holds a line, title, question or note."""
