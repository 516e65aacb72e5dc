"""The subcommands of `switchboard` that belong to no one feature."""
