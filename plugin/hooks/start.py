"""Runs the installed mempalace for the plugin, or tells the user that it is missing."""

import sys

try:
    import mempalace.core.platform  # noqa: F401  # MemPalace 3.x lacks this module
except (ImportError, SyntaxError):
    problem = "mempalace: nothing is saved, since the plugin finds no installation; see the README."
    if sys.argv[1:2] != ["hook"]:
        sys.exit(problem)
    print(f'{{"systemMessage": "{problem}"}}' if "session-start" in sys.argv else "{}")
    sys.exit()

from mempalace.__main__ import main

sys.exit(main())
