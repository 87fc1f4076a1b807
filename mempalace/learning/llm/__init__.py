"""Calls a language model: the user's agent, another program, or a server."""
