"""Parses shell commands, and tells what each step was for and how it came out."""
