"""How speakers, headings and drawers look."""

from __future__ import annotations

import os
import shutil
import textwrap
from collections.abc import Iterator

from mempalace.cli.terminal import dim, local_time, one_line, styled
from mempalace.conversation.messages import Role
from mempalace.palace import Palace
from mempalace.store.results import Drawer
from mempalace.text.rooms import GENERAL

GUTTER = 9

_SPEAKERS: dict[str, tuple[str, str]] = {
    Role.USER: ("you", "green"),
    Role.COMMAND: ("you", "green"),
    Role.SHELL: ("you !", "green"),
    Role.ASSISTANT: ("claude", "cyan"),
    Role.TOOL_CALL: ("tool", "magenta"),
    Role.TOOL_RESULT: ("output", "magenta"),
    Role.NOTIFICATION: ("notice", "magenta"),
    Role.PLAN: ("plan", "cyan"),
    Role.PEER: ("peer", "blue"),
    Role.IMAGE: ("image", "magenta"),
    Role.INTERRUPTION: ("stopped", "red"),
    Role.ERROR: ("error", "red"),
    Role.PULL_REQUEST: ("pr", "magenta"),
    Role.NOTE: ("note", "green"),
    Role.DIARY: ("diary", "cyan"),
    Role.FILE: ("file", "blue"),
    Role.IMPORTED: ("log", "cyan"),
    Role.SUMMARY: ("summary", "blue"),
    Role.SUBAGENT_PROMPT: ("task", "blue"),
    Role.SUBAGENT_REPLY: ("agent", "blue"),
}


def width() -> int:
    return max(40, min(shutil.get_terminal_size((100, 24)).columns, 120))


def heading(timestamp: str, wing: str, title: str, tag: str = "") -> str:
    start = f"{local_time(timestamp)}  {one_line(wing)}  "
    room = max(20, width() - len(start) - len(tag) - 2)
    parts = (
        dim(local_time(timestamp)),
        styled(one_line(wing), fg="blue", bold=True),
        styled(clipped(title, room), bold=True),
        dim(one_line(tag)),
    )
    return "  ".join(filter(None, parts))


def drawer_heading(drawer: Drawer) -> str:
    tag = "" if drawer.room == GENERAL else f"[{drawer.room}]"
    title = drawer.title
    if drawer.line_start and drawer.source_file:
        title = f"{os.path.basename(drawer.source_file)}:{drawer.line_start}-{drawer.line_end}"
    return heading(drawer.timestamp, drawer.wing, title, tag + " superseded" * drawer.superseded)


def clipped(text: str, length: int) -> str:
    line = one_line(text)
    return line if len(line) <= length else f"{line[: length - 1]}…"


def spoken(role: str, text: str, client: str | None = None) -> str:
    """Text that is already printable, behind its speaker's name."""
    name, colour = _SPEAKERS.get(role, (role, "magenta"))
    if role == Role.ASSISTANT:
        name = Palace.assistant_name(client).lower()
    indented = textwrap.indent(text, " " * GUTTER, lambda line: line != "\n")
    return styled(f"{name:<{GUTTER}}", fg=colour) + indented.removeprefix(" " * GUTTER)


def call_line(drawer: Drawer) -> Iterator[str]:
    """The command behind tool output, if the drawer does not hold it itself."""
    if drawer.call and drawer.spans[0].role not in (Role.TOOL_CALL, Role.SHELL):
        yield spoken(Role.TOOL_CALL, dim(clipped(drawer.call, width() - GUTTER)))
