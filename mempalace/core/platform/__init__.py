"""Holds all that differs between operating systems. `posix.py` says what each name is for.

A path in mempalace has forward slashes on every system, so that it can be split, compared, stored
and shared as text. Whatever makes a path therefore comes from here, and not from `os.path`.

This module's path must not change. Released copies of the plugin import it from whichever package
is installed, to tell ours from MemPalace 3.x, and save nothing if that fails. They use no name in
it, and go on to call `mempalace.__main__.main`, which must stay too.
"""

import sys

if sys.platform == "win32":
    from mempalace.core.platform.windows import *  # noqa: F403
else:
    from mempalace.core.platform.posix import *  # noqa: F403
