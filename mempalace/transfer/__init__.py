"""Moves records between palaces: export, import, and sync through a server."""
