"""Tells standing instructions from all else that a user types, with no pattern to compile."""
