"""Checks and mends a palace: status, doctor, verify, repair, restore, backup and nuke."""
