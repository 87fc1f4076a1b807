"""Makes the patch of an edit from its call's input, where the agent reported none."""

import re
from difflib import unified_diff

from mempalace.conversation.tool_input import argument, given_patch
from mempalace.core.json_lines import objects

_OLD = ("old_string", "oldString", "old_str", "oldText")
_NEW = ("new_string", "newString", "new_str", "newText")
_WHOLE = ("content", "contents", "new_source", "file_text")
_MOST_COMPARED = 1_000  # lines, since finding the best diff takes quadratic time


def replacements(arguments: object) -> list[tuple[str, str]]:
    """List the old and new text of each replacement in an edit's input.

    A file that is written whole has no old text.
    """
    named = arguments if isinstance(arguments, dict) else {}
    edits = objects(named.get("edits")) or [named]
    pairs = ((argument(each, *_OLD), argument(each, *_NEW, *_WHOLE)) for each in edits)
    return [pair for pair in pairs if any(pair)]


def patch_of(arguments: object, path: str) -> str:
    """Build the patch that an edit's input makes to a file.

    Its hunks have no line numbers, since the input does not say where they go.
    """
    for section in re.split(r"(?m)^\*\*\* \w+ File: ", given_patch(arguments))[1:]:
        name, _, changes = section.partition("\n")
        if f"/{path}".endswith(f"/{name}"):
            return changes.partition("*** End Patch")[0]
    diffs = (_diff(old.splitlines(), new.splitlines()) for old, new in replacements(arguments))
    return "".join(f"{line}\n" for diff in diffs for line in diff)


def _diff(old: list[str], new: list[str]) -> list[str]:
    """Compare two lists of lines, and give the lines of a unified diff without line numbers."""
    if min(len(old), len(new)) > _MOST_COMPARED:
        kept = set(old) & set(new)
        removed = [f"-{line}" for line in old if line not in kept]
        return ["@@", *removed, *(f"+{line}" for line in new if line not in kept)]
    lines = list(unified_diff(old, new, lineterm=""))[2:]
    return ["@@" if line.startswith("@@") else line for line in lines]
