"""The commands. Each parses its arguments, calls `Palace` and prints."""
