"""`compress`: short digests of sessions."""
