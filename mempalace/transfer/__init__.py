"""Moves whole palaces in and out: our own exports, and those of MemPalace 3.x."""
