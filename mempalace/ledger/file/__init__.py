"""The SQLite file itself: opening it, its tables and migrations, checking and salvaging it."""
