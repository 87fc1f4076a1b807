"""Runs and calls the language model that can write digests."""
