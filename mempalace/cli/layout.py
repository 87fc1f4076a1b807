"""Formats speakers, headings and drawers for the terminal."""

import os
import shutil
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.cli.terminal import dim, local_time, one_line, styled
from mempalace.conversation.messages import Role
from mempalace.palace import Palace
from mempalace.store.results import Drawer
from mempalace.text.rooms import GENERAL

GUTTER = 9  # the width of the left column, which holds a speaker's name or a label


class Row(NamedTuple):
    """A labelled line of a report, and the drawer that it comes from, if any."""

    label: str
    text: str
    drawer_id: str = ""


class _Speaker(NamedTuple):
    """The name and colour under which a role's text is shown."""

    name: str
    colour: str


_SPEAKERS: dict[str, _Speaker] = {
    Role.USER: _Speaker("you", "green"),
    Role.COMMAND: _Speaker("you", "green"),
    Role.SHELL: _Speaker("you !", "green"),
    Role.ASSISTANT: _Speaker("claude", "cyan"),
    Role.TOOL_CALL: _Speaker("tool", "magenta"),
    Role.TOOL_RESULT: _Speaker("output", "magenta"),
    Role.NOTIFICATION: _Speaker("notice", "magenta"),
    Role.PLAN: _Speaker("plan", "cyan"),
    Role.PEER: _Speaker("peer", "blue"),
    Role.IMAGE: _Speaker("image", "magenta"),
    Role.INTERRUPTION: _Speaker("stopped", "red"),
    Role.ERROR: _Speaker("error", "red"),
    Role.PULL_REQUEST: _Speaker("pr", "magenta"),
    Role.NOTE: _Speaker("note", "green"),
    Role.DIARY: _Speaker("diary", "cyan"),
    Role.FILE: _Speaker("file", "blue"),
    Role.IMPORTED: _Speaker("log", "cyan"),
    Role.SUMMARY: _Speaker("summary", "blue"),
    Role.SUBAGENT_PROMPT: _Speaker("task", "blue"),
    Role.SUBAGENT_REPLY: _Speaker("agent", "blue"),
}


def width() -> int:
    """Return the number of columns to fill: the terminal's, kept between 40 and 120."""
    return max(40, min(shutil.get_terminal_size((100, 24)).columns, 120))


def heading(timestamp: str, wing: str, title: str, tag: str = "") -> str:
    """Format a heading line of local time, wing, title and tag. The title is cut to fit."""
    start = f"{local_time(timestamp)}  {one_line(wing)}  "
    title_width = max(20, width() - len(start) - len(tag) - 2)
    parts = (
        dim(local_time(timestamp)),
        styled(one_line(wing), fg="blue", bold=True),
        styled(clipped(title, title_width), bold=True),
        dim(one_line(tag)),
    )
    return "  ".join(filter(None, parts))


def drawer_heading(drawer: Drawer, ending: str = "") -> str:
    """Format a drawer's heading line. A project file's title is its name and line numbers."""
    tag = "" if drawer.room == GENERAL else f"[{drawer.room}]"
    title = drawer.title
    if drawer.line_start and drawer.source_file:
        title = f"{os.path.basename(drawer.source_file)}:{drawer.line_start}-{drawer.line_end}"
    if drawer.superseded:
        tag += " superseded"
    return heading(drawer.timestamp, drawer.wing, title, f"{tag} {ending}".strip())


def clipped(text: str, length: int) -> str:
    """Put text on one line, and cut it with an ellipsis if it is longer than `length`."""
    line = one_line(text)
    return line if len(line) <= length else f"{line[: length - 1]}…"


def with_speaker(role: str, text: str, client: str | None = None) -> str:
    """Indent text that is already printable, and put its speaker's name in the left column."""
    name, colour = _SPEAKERS.get(role, _Speaker(role, "magenta"))
    if role == Role.ASSISTANT:
        name = Palace.assistant_name(client).lower()
    indented = textwrap.indent(text, " " * GUTTER, lambda line: line != "\n")
    return styled(f"{name:<{GUTTER}}", fg=colour) + indented.removeprefix(" " * GUTTER)


def call_line(drawer: Drawer) -> Iterator[str]:
    """Yield a line naming the tool call whose output a drawer holds, unless it opens the drawer."""
    if drawer.call and drawer.spans[0].role not in (Role.TOOL_CALL, Role.SHELL):
        yield with_speaker(Role.TOOL_CALL, dim(clipped(drawer.call, width() - GUTTER)))
