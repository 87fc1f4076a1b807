"""The command line by which other programs start this installation."""

from __future__ import annotations

import shlex
import subprocess
import sys

from mempalace.core.errors import PalaceError
from mempalace.install.marks import FLAGS


def own_command(*arguments: str, palace: str | None) -> list[str]:
    return [sys.executable, *FLAGS, *arguments, *(["--palace", palace] if palace else [])]


def require_runnable() -> None:
    command = own_command("--version", palace=None)
    if subprocess.run(command, capture_output=True, check=False).returncode:
        raise PalaceError(
            f"Hooks would not find mempalace, because `{shlex.join(command)}` fails; "
            "install the package with `pip install .` and try again."
        )
