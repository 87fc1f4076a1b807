"""The command line. app.py lists the commands, and the other modules shape what they print."""
