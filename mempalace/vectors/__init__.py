"""Finds the vectors nearest to a query's."""
