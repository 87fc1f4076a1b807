"""Turns vendors' files into messages. Past this package no code sees a vendor's records."""
