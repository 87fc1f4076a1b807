"""Tool calls as readable text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

_EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit", "replace", "write_file")
_PATCHED = r"(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)"


def render_call(name: str, arguments: object) -> str:
    """The tool's name, then a line per argument. Strings stay unescaped, so they can be found."""
    return "\n".join([name, *_argument_lines(arguments)])


def touched_files(name: str, arguments: object) -> tuple[list[object], bool]:
    """The files that a call names, and whether the call changes them."""
    named = arguments if isinstance(arguments, dict) else {"input": arguments}
    if name == "apply_patch":
        return [*re.findall(_PATCHED, str(named.get("input")))], True
    keys = ("file_path", "notebook_path", "absolute_path")
    return [named.get(key) for key in keys], name in _EDITING_TOOLS


def _argument_lines(arguments: object) -> Iterator[str]:
    pending = [("", arguments)]
    while pending:
        path, value = pending.pop()
        if value and isinstance(value, dict | list):
            children = value.items() if isinstance(value, dict) else enumerate(value)
            pending += reversed([(f"{path}.{key}", child) for key, child in children])
        elif path or value:
            text = value if isinstance(value, str) else json.dumps(value)
            yield f"{path[1:] or 'input'}: {text}"
