"""Recognises mempalace's own commands and output where they appear in a transcript."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mempalace.core.json_lines import Record
from mempalace.core.tool_input import command_of

# Arguments, redirections and pipes, but no second command.
_ARGUMENTS = r"""(?:"[^"]*"|'[^']*'|>&|\|(?!\|)|[^"';&|\n])*+"""
_QUOTING = "facts proposed|search|show|sessions|wake-up|export|diary|add|edit|forget|status"
_OURS = rf"(?:\S*python\S* -m |uv run |\S*/)?mempalace(?: --palace[ =]\S+)? (?:{_QUOTING})\b"
_STEP = rf"\s*(?:{_OURS}|(?:cd|true|echo)\b){_ARGUMENTS}"
_ONLY_OURS = rf"(?=(?s:.*?[;&|\n])?? *{_OURS}){_STEP}(?:(?:&&|\|\||;|\n){_STEP})*"

# What a text must hold to be a certain output of ours, and how that output gives ids.
_DRAWER_FORMS = (
    ("<mempalace-memory>", r"\[([0-9a-f]{16})\]"),
    ('"wing"', r'"id": ?"([0-9a-f]{16})"'),
    ("", r'"drawer_id": ?"([0-9a-f]{16})"'),
    ("", r"(?:mempalace show|[─━]{2}) ([0-9a-f]{16})\b"),
)
_SESSION_FORMS = (
    ("<mempalace-memory>", r"\(session ([\w-]+)\)"),
    ('"started"', r'"session_id": ?"([\w-]+)"'),
    ("── ", r"(?m)^([\w-]+) in /"),
    ("Digest of ", r"Digest of ([\w-]+), "),
    ("Gone whole", r"if resumed: ([\w-]+)"),
)
_LISTED_SESSION = r"(?m)^([\w-]{8,})  \d{4}-\d\d-\d\d \d\d:\d\d  (.*)"


def is_own_tool(name: str) -> bool:
    """Each client puts the server's name in front in its own way, or not at all."""
    return name.rpartition("__")[2].startswith(("mempalace_", "mcp_mempalace_"))


def is_own_call(name: str, arguments: Record) -> bool:
    """Whether a call only uses the palace. Filing its result would make memories of memories."""
    command = command_of(arguments)
    if "mempalace" in command:
        return bool(re.fullmatch(_ONLY_OURS, command.strip()))
    return is_own_tool(name)


def given_texts(name: str, arguments: Record) -> Iterator[str]:
    """The strings that a call hands to mempalace."""
    command = command_of(arguments)
    if is_own_tool(name):
        yield from (value for value in arguments.values() if isinstance(value, str))
    elif "mempalace" in command:
        yield from (match[2] for match in re.finditer(r"""(?s)(["'])(.+?)\1""", command))


def quoted_drawers(text: str) -> set[str]:
    return _ids(text, _DRAWER_FORMS)


def quoted_sessions(text: str) -> set[str]:
    """Ids, or the starts of ids."""
    return _ids(text, _SESSION_FORMS)


def listed_sessions(text: str) -> Iterator[tuple[str, str]]:
    """For each line of `sessions`, the start of an id and the start of a title."""
    for start, rest in re.findall(_LISTED_SESSION, text):
        yield start, rest.rpartition("  ")[2].removesuffix("…")


def _ids(text: str, forms: tuple[tuple[str, str], ...]) -> set[str]:
    return {found for mark, form in forms if mark in text for found in re.findall(form, text)}
