"""Tool calls as readable text."""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")


def render_call(name: str, arguments: object) -> str:
    """The tool's name, then a line per argument. Strings stay unescaped, so they can be found."""
    return "\n".join([name, *_argument_lines(arguments)])


def touched_file(name: str, arguments: dict[str, Any]) -> tuple[object, bool]:
    """The file that a call names, and whether the call changes it."""
    return arguments.get("file_path") or arguments.get("notebook_path"), name in _EDITING_TOOLS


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
