"""Deletes or masks stored text, and clears its copies and traces."""
