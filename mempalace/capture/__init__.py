"""Brings conversations and files into a palace: discover, read, screen, store."""
