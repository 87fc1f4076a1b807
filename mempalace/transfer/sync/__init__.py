"""Shares wings through PostgreSQL. docs/sharing.md gives the rules."""
