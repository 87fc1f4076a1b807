"""All that differs between operating systems. `posix.py` says what each name is for.

A path in mempalace has forward slashes on every system, so that it can be split, compared, stored
and shared as text. Whatever makes a path therefore comes from here, and not from `os.path`.
"""

import sys

if sys.platform == "win32":
    from mempalace.core.platform.windows import *  # noqa: F403
else:
    from mempalace.core.platform.posix import *  # noqa: F403
