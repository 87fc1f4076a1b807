"""Options that several commands share."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import click

from mempalace.core.errors import PalaceError
from mempalace.palace import Palace


def _remember_palace(context: click.Context, _option: click.Parameter, path: str | None) -> None:
    """Keep the value of `--palace` in the click context, where `named_palace` finds it."""
    if path is not None:
        context.meta["palace"] = path


# On the group and on each command, so that it may stand on either side of the command's name.
palace_option = click.option(
    "--palace",
    metavar="FOLDER",
    expose_value=False,
    callback=_remember_palace,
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
    """Return the path given with `--palace`, or None."""
    path: str | None = click.get_current_context().meta.get("palace")
    return path


def open_palace() -> Palace:
    """Return the palace given with `--palace`, or else the configured one."""
    return Palace(named_palace())


def complete_wing(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    """List the wing names that start with `prefix`, for shell completion."""
    with suppress(PalaceError, OSError):
        return _completions(_palace_in(context).browse.wing_names(), prefix)
    return []


def complete_session(context: click.Context, _parameter: click.Parameter, prefix: str) -> list[str]:
    """List the session ids that start with `prefix`, for shell completion."""
    with suppress(PalaceError, OSError):
        return _completions((each.session_id for each in _palace_in(context).sessions()), prefix)
    return []


def _palace_in(context: click.Context) -> Palace:
    """Return the palace that a command line being completed refers to."""
    return Palace(context.meta.get("palace"))


def _completions(names: Iterable[str], prefix: str) -> list[str]:
    """Keep the names that start with `prefix` and need no quoting.

    A shell inserts a completion unquoted.
    """
    return [name for name in names if name.startswith(prefix) and re.fullmatch(r"[\w./-]+", name)]


session = click.option(
    "--session",
    metavar="ID",
    shell_complete=complete_session,
    help="Only this session; the start of its id is enough.",
)


no_embed = click.option(
    "--no-embed", is_flag=True, help="Save the text only; a later mine embeds it."
)


def wing_with_help(text: str, required: bool = False) -> Callable[[Callable[..., Any]], Any]:
    """Make a `--wing` option with this help text."""
    return click.option(
        "--wing", metavar="NAME", shell_complete=complete_wing, required=required, help=text
    )


wing = wing_with_help("Only this project.")


def _require_positive(
    _context: click.Context, _option: click.Parameter, count: int | None
) -> object:
    """Reject a `--limit` below 1."""
    if count is not None and count < 1:
        raise click.BadParameter(f"{count} would show nothing; give 1 or more, or leave it out.")
    return count


def limit_with_help(text: str, default: int | None = None) -> Callable[[Callable[..., Any]], Any]:
    """Make a `--limit` option with this help text."""
    return click.option(
        "--limit",
        type=int,
        metavar="N",
        default=default,
        show_default=True,
        callback=_require_positive,
        help=text,
    )
