"""How a tool call looks: a line that sums it up, and its arguments in their best form."""

from __future__ import annotations

import re

from markupsafe import Markup

from mempalace.core.wording import printable
from mempalace.web import markup

_PATHS = ("file_path", "notebook_path", "absolute_path", "path", "dir_path")
_COMMANDS = ("command", "cmd")
_TELLING = (*_COMMANDS, "pattern", *_PATHS, "url", "query", "description", "skill", "subject")
_OTHERS = (
    "old_string", "new_string", "replace_all", "instruction", "expected_replacements", "content",
    "timeout", "run_in_background", "workdir", "yield_time_ms", "max_output_tokens", "prompt",
    "offset", "limit", "glob", "output_mode", "subagent_type", "input", "-n", "head_limit",
)  # fmt: skip
_KEY = re.compile(rf"\n((?:edits\.\d+\.)?(?:{'|'.join((*_TELLING, *_OTHERS))})): ")
_LONGEST_GIST = 200


class ToolCall:
    """From a call's stored text: its tool's name, and then each argument from a new line."""

    def __init__(self, text: str, folder: str) -> None:
        self.name, _, self._rest = text.partition("\n")
        self._folder = folder
        unknown, *pairs = _KEY.split(f"\n{self._rest}")
        self._arguments = dict(zip(pairs[::2], pairs[1::2], strict=True))
        # A value may have a line that looks like a key. If so, nothing can be told from the text.
        if unknown or 2 * len(self._arguments) != len(pairs):
            self._arguments = {}

    @property
    def gist(self) -> str:
        files = re.findall(r"(?m)^\*\*\* \w+ File: (.+)", self._rest)
        told = ", ".join(files) or self._first(_TELLING) or self._rest
        return " ".join(told[: 4 * _LONGEST_GIST].replace(f"{self._folder}/", "").split())[
            :_LONGEST_GIST
        ]

    @property
    def edits(self) -> bool:
        keys = self._arguments.keys()
        is_write = "content" in keys and bool(self._first(_PATHS))
        return is_write or self.name == "apply_patch" or any("old_string" in key for key in keys)

    def body(self) -> Markup:
        rest, path = dict(self._arguments), self._first(_PATHS)
        parts = []
        for key in [key for key in rest if key.endswith("old_string")]:
            new = rest.pop(key.replace("old_string", "new_string"), "")
            parts.append(markup.diff(rest.pop(key), new, path))
        if path and "content" in rest:
            parts.append(markup.diff("", rest.pop("content"), path))
        if self.name == "apply_patch" and "input" in rest:
            parts.append(markup.patch(rest.pop("input")))
        parts += (markup.code(rest.pop(key), "bash") for key in _COMMANDS if key in rest)
        if not parts:
            return markup.code(self._rest) if self._rest else Markup()
        others = "\n".join(f"{key}: {value}" for key, value in rest.items())
        return Markup().join(
            [*parts, Markup('<p class="arguments">{}</p>').format(printable(others))]
        )

    def _first(self, keys: tuple[str, ...]) -> str:
        return next((self._arguments[key] for key in keys if key in self._arguments), "")
