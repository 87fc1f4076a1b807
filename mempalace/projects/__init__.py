"""Decides which wing a folder belongs to, and renames, merges and splits wings."""
