"""Finds and saves all that is not a Claude Code transcript: other chats, and projects."""
