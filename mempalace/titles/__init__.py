"""Makes a title for a session that its agent has not named."""
