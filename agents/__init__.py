"""Identity: Apps, Agents, tokens, the connect exchange, guidance and the directory."""
