"""`why`: traces a file, a line or a commit to the exchanges behind it."""
