"""Deleting messages, and the tombstones that keep them from coming back."""
