"""Finds the commands that worked in a project, for `how` and for the wake-up."""
