"""Adds mempalace to an agent and to cron, and takes it out again."""
