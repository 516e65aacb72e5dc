"""Email reminders. The receiver is the person's address, and the client is `accounts.mail`."""
