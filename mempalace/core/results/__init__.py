"""What the Python API returns. Field names are those of the JSON output; times are ISO 8601.

Making a dataclass takes a millisecond, so a search loads only those of `drawers`.
"""
