"""A2A services that an organisation's Agents call: registering them, sending them lines, and saying their answers."""
