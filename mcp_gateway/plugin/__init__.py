"""The server's side of the Claude Code plugin, whose own files are in runtime/plugin/."""
