"""Rows as they leave for an export or a server, and as they arrive from one."""
