"""The Agents' door: MCP transport, OAuth, tools, the Monitor's route and the guide."""
