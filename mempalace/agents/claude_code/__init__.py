"""All that knows Claude Code: its files, records, hook payloads and settings."""
