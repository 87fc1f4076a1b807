"""The SQLite file: the archive, messages and drawers. Only this folder knows how text is kept."""
