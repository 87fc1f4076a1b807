"""Prints text, JSON and progress. Stored text is escaped, so it cannot control the terminal."""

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
from mempalace.core.config import colour_allowed, palace_for_advice
from mempalace.core.progress import Progress
from mempalace.core.wording import UNPRINTABLE, printable


def styled(text: str, **style: Any) -> str:
    """Replace a text's control characters, and colour it if stdout is a terminal with colour."""
    text = printable(text)
    wants_colour = style and text and sys.stdout.isatty() and colour_allowed()
    return click.style(text, **style) if wants_colour else text


def dim(text: str) -> str:
    """Replace a text's control characters, and style it as faint if stdout is a terminal."""
    return styled(text, dim=True)


def one_line(text: str) -> str:
    """Replace a text's control characters, and collapse all its whitespace into single spaces."""
    return " ".join(printable(text).split())


def say(text: str) -> None:
    """Print a result to stdout, with control characters made harmless."""
    click.echo(printable(text))


def note(text: str) -> None:
    """Print a warning or advice to stderr. Commands in it are adapted to the palace in use."""
    click.echo(printable(adapt_advice(text)), err=True)


def print_json(value: object) -> None:
    """Print a value as indented JSON, with unprintable characters escaped."""
    is_unicode = "utf" in (sys.stdout.encoding or "").lower()
    text = json.dumps(value, indent=2, ensure_ascii=not is_unicode, default=_as_object)
    click.echo(re.sub(UNPRINTABLE, lambda match: f"\\u{ord(match[0]):04x}", text))


def _as_object(result: Any) -> dict[str, object]:
    """Turn a result dataclass into a dict of its fields, for `json.dumps`."""
    return {field.name: getattr(result, field.name) for field in fields(result)}


def print_rows(rows: Sequence[Sequence[str]]) -> None:
    """Print rows in aligned columns. A column that is empty in every row is left out."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width)
        click.echo("  ".join(padded).rstrip())


def local_time(timestamp: str) -> str:
    """Format an ISO timestamp as a local date and time."""
    return clock.to_local(clock.parse(timestamp) or 0)


def suggested_command(*arguments: str) -> str:
    """Build a `mempalace` command line for the user to copy, which uses the palace in use."""
    return commands.to_type(*arguments, palace=palace_for_advice(named_palace()))


def adapt_advice(advice: str) -> str:
    """Rewrite the `mempalace` commands in some advice so that they use the palace in use."""
    if "`mempalace " not in advice or not click.get_current_context(silent=True):
        return advice
    return commands.adapt_advice(
        advice, palace_for_advice(named_palace()), lambda: open_palace().was_emptied()
    )


class TerminalProgress(Progress, ExitStack):
    """Progress shown as one bar for each task, with the time left, if stderr is a terminal."""

    def __init__(self, quiet: bool = False) -> None:
        super().__init__()
        self._quiet = quiet
        self._bar: Any = None

    def start(self, task: str, total: int) -> None:
        """End the current bar, and start one for a task of `total` steps."""
        self.close()
        self._bar = None
        if total and not self._quiet and sys.stderr.isatty():
            bar: Any = click.progressbar(length=total, label=f"{task:<9}", file=sys.stderr)
            self._bar = self.enter_context(bar)

    def advance(self, steps: int) -> None:
        """Move the current bar forward."""
        if self._bar:
            self._bar.update(steps)

    def tell(self, text: str) -> None:
        """End the current bar, and print a message to stderr unless told to be quiet."""
        self.start("", 0)
        if not self._quiet:
            note(text)

    def warn(self, text: str) -> None:
        """End the current bar, and print a warning to stderr unless told to be quiet."""
        self.tell(f"Warning: {text}")
