"""Answers from the work record: what was done, why, how, and whether it worked."""
