"""Tools for the commands that passed, and for what was tried against an error."""

from __future__ import annotations

from dataclasses import asdict

from mempalace.core.json_lines import Record
from mempalace.mcp_server.paging import compact
from mempalace.mcp_server.registry import Effect, Toolbox
from mempalace.palace import Palace

TOOLS = Toolbox()
tool = TOOLS.tool

_MOST = 8
_LEFT_OUT = ("purpose", "files", "commands", "session_id", "error_drawer_id")


@tool(Effect.READS, words="Such as test, lint or deploy.")
def how(palace: Palace, words: str, wing: str | None = None) -> Record:
    """How is this run here? The shell commands that really passed in this project."""
    found = [*map(asdict, palace.how(words, wing=wing))]
    return _brief("commands", found, "No command with these words is known to have passed.")


@tool(Effect.READS, error="Its text, or one line.")
def fix(palace: Palace, error: str, wing: str | None = None) -> Record:
    """Has this error occurred before? What was tried, and whether it held, failed or is unknown."""
    found = [*map(asdict, palace.fix(error, wing=wing))]
    return _brief("attempts", found, "No earlier failure has this signature.")


def _brief(key: str, items: list[Record], if_none: str) -> Record:
    shown = [{k: v for k, v in item.items() if k not in _LEFT_OUT} for item in items[:_MOST]]
    rest = compact(more=len(items[_MOST:]) or None, note=None if items else if_none)
    return {key: [compact(**item) for item in shown], **rest}
