"""Decides what may be saved: applies masking, pauses, exclusions and tombstones."""
