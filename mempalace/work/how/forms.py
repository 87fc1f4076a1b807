"""Writes a step as a command to type at the top of its project, with all that it needs."""

import posixpath
import re
from functools import cache
from typing import NamedTuple

from mempalace.conversation.provenance import MASK
from mempalace.core.recorded_paths import is_absolute, joined, normalised
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.shell.needs import needed_steps, sets_only_variables
from mempalace.work.shell.syntax import Step

LEFT_OUT = "…"

_LONGEST_ARGUMENT = 120  # characters
_VARIABLE_FIRST = ("$", "%", "~")  # how a folder starts that only the shell can resolve
_TEMPORARY = (
    r"""(?i)(?<![\w.~}/-])(?:/private)?/(?:tmp|var/tmp|var/folders)/[^\s"']*"""
    r"""|(?:\$\{?(?:env:)?|%)(?:TMPDIR|TE?MP)\b[}%]?/|[a-z]:/[^"':]{0,99}/AppData/Local/Temp/\S*"""
)
# A cache or an output with a plain name, which the command makes anew wherever it is run.
_MADE_ANEW = r"(?:(?:CACHE\w{0,9}|TARGET_DIR)=| -o )(?:/private)?/tmp/[a-z_-]+(?= |$)"


class Form(NamedTuple):
    """A command as it is shown, and the folder that it runs in, which is empty at the top."""

    text: str
    folder: str

    @property
    def is_outside(self) -> bool:
        """True if the command runs outside its project."""
        return is_absolute(self.folder) or self.folder.startswith(("..", *_VARIABLE_FIRST))


class Place:
    """Where a call began: its project, its session's folder, and its own if that is another."""

    def __init__(self, paths: ProjectPaths, session_folder: str, call_folder: str) -> None:
        self.paths = paths
        self.session_folder = session_folder
        self._start = joined(session_folder, call_folder)
        self.name = cache(self._name)  # naming a folder looks at the disk and the ledger

    def _name(self, folder: str) -> str | None:
        """Name the folder that a `cd` led to, relative to the checkout; None if it is temporary."""
        if folder.startswith(_VARIABLE_FIRST):
            return folder
        path = joined(self._start, folder)
        # A file in the folder is named, since only that tells a worktree's top from its parent.
        if (file := self.paths.name(posixpath.join(path, "_"), self.session_folder)) is None:
            return None
        name = posixpath.dirname(file)
        if not is_absolute(name):
            return name
        if path == normalised(self.session_folder):
            return ""
        if folder and not is_absolute(folder) and (start := self.name("")) is not None:
            return joined(start, folder)  # `../garden` is right in every checkout
        return name


def form_of(step: Step, place: Place) -> Form | None:
    """Write a step with the folder and the earlier steps that it needs.

    Returns None if nobody could run it again: it has a masked secret, a temporary path, or a
    variable whose value is not known.
    """
    needed, last_folder = needed_steps(step), place.name(step.folder)
    if needed is None or last_folder is None:
        return None
    text = current = ""
    for each in [*needed, step]:
        folder = place.name(each.folder)
        if folder != current and (folder == last_folder or not sets_only_variables(each)):
            if folder is None or not (change := _change_of_folder(current, folder)):
                return None
            text += f"{change} && "
            current = folder
        text += _shortened(each)
        if each is not step:
            # In PowerShell, `&&` and all that follows would be part of the value.
            text += "; " if each.words[0].startswith("$") else " && "
    if re.search(MASK, text) or _has_temporary_path(text, place):
        return None
    return Form(text, last_folder)


def _change_of_folder(current: str, folder: str) -> str:
    """Write the `cd` from one named folder to another, or nothing if the way is not known."""
    if not Form("", folder).is_outside or folder.startswith(".."):
        if Form("", current).is_outside:
            return ""
        folder = posixpath.relpath(f"/{folder}", f"/{current}") if current else folder
    return f'cd "{folder}"' if re.search(r"[\s$&;()']", folder) else f"cd {folder}"


def _shortened(step: Step) -> str:
    """Write a step with the input that it is given, and with long arguments left out."""
    words = [
        f'"{LEFT_OUT}"' if "\n" in word or (len(word) > _LONGEST_ARGUMENT and " " in word) else word
        for word in step.typed_words
    ]
    text = " ".join(words)
    for redirect in step.redirects:
        if redirect.startswith("<<"):
            text += f" <<{LEFT_OUT}"
        elif redirect.startswith("<") and redirect != "</dev/null":
            text += f" < {redirect[1:]}"
    return text


def _has_temporary_path(text: str, place: Place) -> bool:
    """True if a command names a temporary file that is not in its project."""
    text = re.sub(_MADE_ANEW, "", text).replace("\\", "/")
    return any(
        path.startswith(_VARIABLE_FIRST) or place.paths.name(path, place.session_folder) is None
        for path in re.findall(_TEMPORARY, text)
    )
