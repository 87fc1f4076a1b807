"""Sessions, messages, drawers and wings, and the archive that they were read from."""
