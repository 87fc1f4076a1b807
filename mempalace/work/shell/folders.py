"""Finds the folder that a step of a command line works in, with the line's variables filled in."""

import re
from collections.abc import Iterable

from mempalace.core import recorded_paths
from mempalace.work.shell.syntax import Step, is_assignment, unquoted

_LONGEST_PATH = 1_024  # `A=$A$A` doubles a value each time
_VARIABLE = r"\$(?:\{(\w+)\}|(\w+))"
# These name a folder in the checkout that the shell is in.
_HERE = r"\$\((?:pwd|git rev-parse --show-toplevel)\b[^()]*+\)|\$\{?(?:PWD|CLAUDE_PROJECT_DIR)\b\}?"


def folder_of(step: Step | None, further: Iterable[str] = ()) -> str:
    """Return the folder that a step works in, relative to where its command line began.

    `further` are paths that lead on from there, such as those of `git -C`. A variable whose value
    the line does not give stays as it was typed.
    """
    values = _values_before(step)
    folder = ""
    for path in (*_folders_up_to(step), *further):
        path = _filled_in(path, values)
        folder = path if is_unresolved(path) else recorded_paths.joined(folder, path)
    return folder


def is_unresolved(folder: str) -> bool:
    """True if a folder starts with a variable or a command's output, and so may be anywhere."""
    return folder.startswith(("$", "`"))


def _folders_up_to(step: Step | None) -> list[str]:
    """List a step's folder, after any earlier ones from which `$PWD` or the like leads to it."""
    folders: list[str] = []
    while step:
        if step.folder not in folders[:1]:
            folders.insert(0, step.folder)
        step = step.previous if re.match(_HERE, step.folder) else None
    return folders


def _values_before(step: Step | None) -> dict[str, str]:
    """Collect the values that the steps before this one assigned to variables."""
    assignments: list[str] = []
    earlier = step.previous if step else None
    while earlier:
        words = earlier.words[1:] if earlier.words[0] == "export" else earlier.words
        if all(map(is_assignment, words)):
            assignments += reversed(words)
        earlier = earlier.previous
    values = {"HOME": "~"}
    for assignment in reversed(assignments):
        name, _, value = assignment.partition("=")
        values[name.strip("$ ")] = _filled_in(unquoted(value.strip()), values)
    return values


def _filled_in(text: str, values: dict[str, str]) -> str:
    """Replace the variables in a text whose values are known."""
    text = re.sub(_HERE, ".", text[:_LONGEST_PATH])
    filled = re.sub(_VARIABLE, lambda use: values.get(use[1] or use[2], use[0]), text)
    return filled[:_LONGEST_PATH]
