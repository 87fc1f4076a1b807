"""Finds the earlier steps of a command line that a step depends on."""

import re

from mempalace.work.shell.purposes import activates
from mempalace.work.shell.syntax import Step, is_assignment, unquoted

_USE = r"(?<!\\)\$\{?(?:(?i:env):)?(\w+|[!$@])"
_SINGLE_QUOTED = r"""("(?:[^"\\]++|\\.)*+")|'[^']*+'"""
_DECLARES = ("export", "unset", "declare", "local", "readonly", "set")
# Programs read these although the command does not name them, as they are exported already.
_EXPORTED = r"\w*PATH|HOME|LANG|LC_ALL|TZ|TMPDIR"


def needed_steps(step: Step) -> list[Step] | None:
    """List, in order, the earlier steps that set a step's environment or a variable that it uses.

    Returns None if it uses a value that cannot be shown, such as a loop's. A name in capitals that
    no step sets is taken to come from the user's environment.
    """
    wanted = _used_variables(step)
    settled: set[str] = set()  # an earlier value of these is of no use
    needed: list[Step] = []
    earlier = step.previous
    while earlier:
        names = _set_variables(earlier)
        if earlier.words[0] in ("for", "read", "while") and wanted.intersection(earlier.words):
            return None
        is_exported = _is_exporting(earlier) or any(re.fullmatch(_EXPORTED, n) for n in names)
        if activates(earlier) or names & wanted or (is_exported and names - settled):
            needed.append(earlier)
            wanted -= names
            settled |= names
            wanted |= _used_variables(earlier)
            # `export A` passes on a value that was set before.
            wanted |= names.intersection(earlier.words) if earlier.words[0] == "export" else set()
        earlier = earlier.previous
    is_known = all(name.isupper() or name in ("_", "null", "true", "false") for name in wanted)
    return needed[::-1] if is_known else None


def sets_only_variables(step: Step) -> bool:
    """True if a step only sets variables, to values that are the same in any folder."""
    return bool(_set_variables(step)) and not re.search(r"\$\(|`|(?i:pwd|%cd%)", step.text)


def _used_variables(step: Step) -> set[str]:
    """Return the names of the variables that the shell expands in a step or in its folder."""
    words = list(step.words)
    if words[0].startswith("$") and is_assignment(words[0]):
        words[0] = words[0].partition("=")[2]
    text = " ".join([*words, step.folder])
    if "$" not in text:
        return set()
    return set(re.findall(_USE, re.sub(_SINGLE_QUOTED, r"\1", text)))


def _set_variables(step: Step) -> set[str]:
    """Return the names of the variables that a step sets or removes for the steps after it."""
    first, *arguments = step.words
    if first.lower() not in _DECLARES:
        is_assigning = all(map(is_assignment, step.words[: 1 if first[0] == "$" else None]))
        words = step.words if is_assigning else []
    elif first.lower() == "set" and not any("=" in word for word in arguments):
        # That is fish's `set -x NAME value`, or else options such as `set -euo pipefail`.
        is_fish = len(arguments) > 2 and re.fullmatch(r"-[glU]?x[glU]?", arguments[0])
        words = arguments[1:2] if is_fish and arguments[1][0] != "-" else []
    else:
        words = [word for word in arguments if not word.startswith("-")]
    names = (re.match(r"\$?(?:(?i:env):)?(\w+)", unquoted(word)) for word in words)
    return {name[1] for name in names if name}


def _is_exporting(step: Step) -> bool:
    """True if the variables that a step sets reach the programs that are started after it."""
    first = step.words[0].lower()
    return first in ("export", "unset", "set") or first.startswith("$env:") or "-x" in step.words
