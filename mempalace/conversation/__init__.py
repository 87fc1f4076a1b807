"""The types in which agents' readers hand a conversation to the store."""
