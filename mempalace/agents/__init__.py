"""All that is particular to a coding agent or a chat export. Start at contract.py."""
