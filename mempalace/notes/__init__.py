"""Drawers that are added or edited by hand, and diaries."""
