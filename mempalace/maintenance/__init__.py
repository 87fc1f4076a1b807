"""Checking, repairing and deleting: doctor, verify, repair, restore, forget and nuke."""
