"""A tool call's input is stored once, as the text of its message. Its shape gives it back.

The text is the tool's name and then a line for each argument, with strings unescaped so that they
can be found. The shape is the input with each string replaced by its length.
"""

import json
import re
from collections.abc import Callable, Iterator

from mempalace.core.json_lines import text

PATHS = ("file_path", "notebook_path", "absolute_path", "filePath")
_TELLING = (
    "pattern",
    *PATHS,
    "path",
    "dir_path",
    "url",
    "query",
    "description",
    "skill",
    "subject",
)
_BACKGROUND = ("run_in_background", "is_background", "background", "detach")
_SCRIPT_FLAGS = (["-lc"], ["-c"], ["-Command"], ["/c"])
_MOVES_WORKING_TREE = (
    r"(?m)(?:^|[;&|(] *|rtk )(?:git(?: -[Cc] \S+)*|gh pr) "
    r"(?:(?:checkout|switch)(?! -[bc] \S+ *(?:$|[;&]))"
    r"|pull|merge|rebase|stash|reset|restore|cherry-pick|worktree|clone|submodule)(?![\w-])"
)
_LONGEST_GIST = 200
_DEEPEST = 50  # what lies deeper is in the text, but is left out of the shape


def as_text(name: str, arguments: object) -> str:
    """Write a tool call as the text of its message: its name, and a line for each argument."""
    lines = (head + _spelled(value) for head, value in _leaves(arguments))
    return name + "".join(lines)


def shape_of(arguments: object) -> object:
    """Copy a call's input with each string replaced by its length."""
    return _with_strings(arguments, lambda value: str(len(value)))


def from_text(whole: str, shape: object) -> object:
    """Rebuild a tool call's input from its stored text and its shape (keys and string lengths).

    If masking has changed a string's length since, the string ends where the next argument begins.
    """
    leaves = list(_leaves(shape))
    strings = []
    position = whole.find(leaves[0][0]) if leaves else 0
    for number, (head, value) in enumerate(leaves):
        start = position + len(head)
        is_string = isinstance(value, str)
        position = start + (int(str(value)) if is_string and str(value).isdecimal() else 0)
        if number + 1 == len(leaves):
            position = len(whole)
        elif not whole.startswith(following := leaves[number + 1][0], position):
            found = whole.find(following, start)
            position = found if found >= 0 else len(whole)
        if is_string:
            strings.append(whole[start:position])
    remaining = iter(strings)
    return _with_strings(shape, lambda _: next(remaining, ""))


def masked_shape(shape: object, mask: Callable[[str], str]) -> object:
    """Mask secrets in the keys and numbers of a tool input whose strings are only lengths.

    A masked number becomes a string.
    """
    if isinstance(shape, dict):
        return {mask(key): masked_shape(child, mask) for key, child in shape.items()}
    if isinstance(shape, list):
        return [masked_shape(child, mask) for child in shape]
    return "0" if isinstance(shape, int | float) and mask(str(shape)) != str(shape) else shape


def argument(arguments: object, *keys: str) -> str:
    """Return the first of these arguments of a call that is a string and not empty."""
    named = arguments if isinstance(arguments, dict) else {}
    return next(filter(None, (text(named.get(key)) for key in keys)), "")


def command_of(arguments: object) -> str:
    """Read the shell command in a call's input. Some agents give it as words, after `bash -lc`."""
    words = arguments.get("command") if isinstance(arguments, dict) else None
    if isinstance(words, list) and words:
        return text(words[-1]) if words[-2:-1] in _SCRIPT_FLAGS else " ".join(map(str, words))
    return argument(arguments, "command", "cmd")


def starts_in_background(arguments: object) -> bool:
    """True if a command's input asks its agent not to wait for it."""
    named = arguments if isinstance(arguments, dict) else {}
    return named.get("mode") == "async" or any(named.get(key) is True for key in _BACKGROUND)


def is_own_change(arguments: object, path: str) -> bool:
    """True if a command is the author of a file's change, as far as its input tells.

    After a pull, a switch or a stash, any file may differ. Then only those count that it names.
    """
    command = command_of(arguments)
    if "git " not in command and "gh " not in command:  # spares most saves the pattern
        return True
    name = path.replace("\\", "/").rpartition("/")[2]
    return not re.search(_MOVES_WORKING_TREE, command) or name in re.split(r"[\s/\\'\";]", command)


def patched_files(arguments: object) -> list[str]:
    """List the files that the input of a patching tool adds, updates or deletes."""
    return re.findall(r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)", given_patch(arguments))


def gist(arguments: object, folder: str) -> str:
    """Sum up what a call was about in one line, with paths as seen from a folder."""
    told = (
        command_of(arguments)
        or ", ".join(patched_files(arguments))
        or argument(arguments, *_TELLING)
    )
    if folder and told.startswith("cd "):  # going to where it is already says nothing
        told = re.sub(rf"\Acd (['\"]?){re.escape(folder)}/?\1 *(?:&&|;|\n)", "", told)
    return " ".join(told[: 4 * _LONGEST_GIST].replace(f"{folder}/", "").split())[:_LONGEST_GIST]


def _leaves(arguments: object) -> Iterator[tuple[str, object]]:
    """Yield each scalar in a tool call's input, with the label that precedes it in stored text."""
    pending = [("", arguments)]
    while pending:
        path, value = pending.pop()
        if value and isinstance(value, dict | list):
            children = value.items() if isinstance(value, dict) else enumerate(value)
            pending += reversed([(f"{path}.{key}", child) for key, child in children])
        elif path or value:
            yield f"\n{path[1:] or 'input'}: ", value


def _spelled(value: object) -> str:
    """Write an argument's value as text: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value)


def _with_strings(value: object, change: Callable[[str], str], depth: int = 0) -> object:
    """Copy a JSON value with `change` applied to each string in it."""
    if depth > _DEEPEST:
        return None
    if isinstance(value, dict):
        return {key: _with_strings(child, change, depth + 1) for key, child in value.items()}
    if isinstance(value, list):
        return [_with_strings(child, change, depth + 1) for child in value]
    return change(value) if isinstance(value, str) and (value or depth) else value


def given_patch(arguments: object) -> str:
    """Read the part of a call's input that may hold a patch, which a shell command can too."""
    if isinstance(arguments, str):
        return arguments
    return argument(arguments, "input", "patchText") or command_of(arguments)
