"""Handles a coding agent's events. Stop runs after every turn, so nothing slow is imported."""
