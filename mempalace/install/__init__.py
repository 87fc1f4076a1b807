"""Adds mempalace to Claude Code and to cron, and takes it out again."""
