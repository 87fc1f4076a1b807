"""Recognises our own hooks in Claude Code's settings."""

import re

# -E and -P keep out the PYTHONPATH and the modules of whichever project the client is in. With
# -m, a missing package exits 1; a missing script would exit 2, which blocks the session.
FLAGS = ("-E", "-P", "-m", "mempalace")


def is_installed(command: str, name: str = "") -> bool:
    """Whether `install` wrote it. MemPalace 3.x's hooks have the same words, but not our flags."""
    return f" {' '.join(FLAGS)} hook {name}" in command


def runs_hook(command: str, name: str) -> bool:
    """That, or whether it was copied from settings.example.json."""
    script = rf"mempalace[\w.-]*/hooks/{name.replace('-', '_')}\.py"
    return is_installed(command, name) or bool(re.search(script, command))
