"""A service is an outside A2A server that an organisation's Agents may call."""
