"""Everything that reaches the terminal passes through here, and stored text stays text."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import fields
from typing import Any

import click

from mempalace.cli.options import named_palace, open_palace
from mempalace.core import clock, commands
from mempalace.core.config import colour_allowed, palace_to_name
from mempalace.core.progress import Progress
from mempalace.core.wording import UNPRINTABLE, printable


def styled(text: str, **style: Any) -> str:
    """`text` made printable, and in colour where a person is looking."""
    text = printable(text)
    is_wanted = style and text and sys.stdout.isatty() and colour_allowed()
    return click.style(text, **style) if is_wanted else text


def dim(text: str) -> str:
    return styled(text, dim=True)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def say(text: str) -> None:
    click.echo(printable(text))


def note(text: str) -> None:
    click.echo(printable(for_this_palace(text)), err=True)


def print_json(value: object) -> None:
    is_unicode = "utf" in (sys.stdout.encoding or "").lower()
    text = json.dumps(value, indent=2, ensure_ascii=not is_unicode, default=_as_object)
    click.echo(re.sub(UNPRINTABLE, lambda match: f"\\u{ord(match[0]):04x}", text))


def _as_object(result: Any) -> dict[str, object]:
    """A drawer or a note has its id under both of its names."""
    names = [*(field.name for field in fields(result)), "id", "drawer_id"]
    return {name: getattr(result, name) for name in names if hasattr(result, name)}


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """In columns. One that is empty in every row is left out."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
        click.echo("  ".join(padded).rstrip())


def local_time(timestamp: str) -> str:
    return clock.to_local(clock.parse(timestamp) or 0)


def command(*arguments: str) -> str:
    """A command to copy, which uses the same palace as this one."""
    return commands.to_type(*arguments, palace=palace_to_name(named_palace()))


def for_this_palace(advice: str) -> str:
    if "`mempalace " not in advice or not click.get_current_context(silent=True):
        return advice
    return commands.for_palace(
        advice, palace_to_name(named_palace()), lambda: open_palace().was_emptied()
    )


class TerminalProgress(Progress, ExitStack):
    """A bar for each task, if stderr is a terminal."""

    def __init__(self, quiet: bool = False) -> None:
        super().__init__()
        self._quiet = quiet
        self._bar: Any = None

    def start(self, task: str, total: int) -> None:
        self.close()
        self._bar = None
        if total and not self._quiet and sys.stderr.isatty():
            bar: Any = click.progressbar(length=total, label=f"{task:<9}", file=sys.stderr)
            self._bar = self.enter_context(bar)

    def advance(self, steps: int) -> None:
        if self._bar:
            self._bar.update(steps)

    def tell(self, text: str) -> None:
        self.start("", 0)
        if not self._quiet:
            note(text)

    def warn(self, text: str) -> None:
        self.tell(f"Warning: {text}")
