"""Finds and masks secrets and `<private>` text."""
