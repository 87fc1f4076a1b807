"""The one way in for conversations and files: discover, read, screen, store."""
