"""The overviews and the pages of a session that the viewer shows."""
