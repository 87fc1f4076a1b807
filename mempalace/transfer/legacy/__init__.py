"""Reads a palace of MemPalace 3.x as if it were one of our exports."""
