"""Options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import click

from mempalace.core.errors import PalaceError
from mempalace.palace import Palace


def _remember(context: click.Context, _option: click.Parameter, path: str | None) -> None:
    if path is not None:
        context.meta["palace"] = path


# On the group and on each command, so that it may stand on either side of the command's name.
palace_option = click.option(
    "--palace",
    metavar="FOLDER",
    expose_value=False,
    callback=_remember,
    help="Use this palace, not the usual one.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
since = click.option(
    "--since", metavar="DATE", help="From this date on: 2026-03-02, 7d, yesterday."
)
before = click.option("--before", metavar="DATE", help="Up to this date, and not including it.")
agent = click.option(
    "--agent", metavar="NAME", help="Only this agent's sessions: claude-code, codex, opencode…"
)
dry_run = click.option("--dry-run", is_flag=True, help="Show the change and make none.")


def named_palace() -> str | None:
    """The path given with --palace."""
    path: str | None = click.get_current_context().meta.get("palace")
    return path


def open_palace() -> Palace:
    return Palace(named_palace())


def complete_wing(context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    with suppress(PalaceError, OSError):
        return _offered(_palace_in(context).browse.wing_names(), start)
    return []


def complete_session(context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
    with suppress(PalaceError, OSError):
        return _offered((each.session_id for each in _palace_in(context).sessions()), start)
    return []


def _palace_in(context: click.Context) -> Palace:
    return Palace(context.meta.get("palace"))


def _offered(names: Iterable[str], start: str) -> list[str]:
    """A shell inserts what it is offered unquoted, so only plain names are."""
    return [name for name in names if name.startswith(start) and re.fullmatch(r"[\w./-]+", name)]


session = click.option(
    "--session",
    metavar="ID",
    shell_complete=complete_session,
    help="Only this session; the start of its id is enough.",
)


no_embed = click.option(
    "--no-embed", is_flag=True, help="Save the text only; a later mine embeds it."
)


def wing_that(does: str, required: bool = False) -> Callable[[Callable[..., Any]], Any]:
    return click.option(
        "--wing", metavar="NAME", shell_complete=complete_wing, required=required, help=does
    )


wing = wing_that("Only this project.")


def _at_least_one(_context: click.Context, _option: click.Parameter, count: int | None) -> object:
    if count is not None and count < 1:
        raise click.BadParameter(f"{count} would show nothing; give 1 or more, or leave it out.")
    return count


def limit_that(does: str, default: int | None = None) -> Callable[[Callable[..., Any]], Any]:
    return click.option(
        "--limit",
        type=int,
        metavar="N",
        default=default,
        show_default=True,
        callback=_at_least_one,
        help=does,
    )
