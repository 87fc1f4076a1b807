"""One ranking, by keyword and by meaning, behind every front end."""
