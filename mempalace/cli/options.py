"""Options that several commands share."""

from __future__ import annotations

import click

from mempalace.palace import Palace


def _remember(context: click.Context, _option: click.Parameter, path: str | None) -> None:
    if path:
        context.meta["palace"] = path


# On the group and on each command, so that it may stand on either side of the command's name.
palace_option = click.option(
    "--palace",
    metavar="FOLDER",
    expose_value=False,
    callback=_remember,
    help="Use this palace, not the configured one.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the change and make none.")


def named_palace() -> str | None:
    """The path given with --palace."""
    path: str | None = click.get_current_context().meta.get("palace")
    return path


def open_palace() -> Palace:
    return Palace(named_palace())
