"""Work on a palace as a whole."""
