"""Masks secrets and `<private>` spans: the one edit made to text before it is written."""
