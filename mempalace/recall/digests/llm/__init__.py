"""The optional language model that writes digests: its settings, server and client."""
