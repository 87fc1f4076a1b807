"""What a session is told as it starts, from SQL alone."""
