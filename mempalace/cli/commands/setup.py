"""`install` and `uninstall`."""

from __future__ import annotations

import click

from mempalace.cli.options import (
    dry_run_option,
    name_palace,
    named_palace,
    open_palace,
    palace_option,
    was_emptied,
)
from mempalace.cli.reports import print_report
from mempalace.cli.terminal import TerminalProgress, command, note, say
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError, ModelUnavailableError
from mempalace.core.processes import mine_in_background
from mempalace.core.wording import counted
from mempalace.install.plan import installation, installed_palace, removal, scope_of
from mempalace.install.predecessor import advice
from mempalace.install.settings import Edit
from mempalace.palace import Palace
from mempalace.vectors.embedders.loading import load_embedder

_project_option = click.option(
    "--project",
    is_flag=False,
    flag_value=".",
    type=click.Path(exists=True, file_okay=False),
    metavar="[FOLDER]",
    help="Only this project, by default the current folder: use its settings.local.json.",
)


@click.command()
@_project_option
@click.option(
    "--backfill/--no-backfill",
    default=None,
    help="Save the sessions that have already ended, as by default, or leave them alone.",
)
@click.option("--cron", is_flag=True, help="Also mine once an hour, from your crontab.")
@click.option("--no-mcp", is_flag=True, help="Do not register the MCP server.")
@dry_run_option
@palace_option
def install(
    project: str | None, backfill: bool | None, cron: bool, no_mcp: bool, dry_run: bool
) -> None:
    """Set Claude Code up to be saved, and save its history.

    This adds the hooks and the MCP server, and fetches the model. Run again, it keeps an earlier
    --no-backfill, --palace and --cron.
    """
    name_palace(installed_palace(open_palace().config, project))
    config = open_palace().config
    plan = installation(
        config,
        project=project,
        backfill=backfill,
        with_cron=cron,
        with_mcp=not no_mcp,
        palace=config.palace if named_palace() else None,
    )
    if dry_run:
        say(plan.diff().rstrip() or "Nothing to change.")
        return
    backup = plan.apply()
    say(f"Hooks {_outcome(plan.edit)}.")
    if backup:
        say(f"The file as it was is kept in {backup}.")
    if plan.server:
        say(f"MCP server {_outcome(plan.server)}.")
    elif not no_mcp:
        note(
            "Warning: another MCP server is named mempalace, and was left alone; "
            "run `claude mcp remove mempalace` and install again to use this one."
        )
    if plan.changes_crontab:
        say("An hourly mine is in your crontab.")
    palace = open_palace()  # with the scope that was just recorded
    has_model = _fetch_model(palace)
    if since := clock.parse(plan.record["scopes"][scope_of(project)]):
        say(f"Sessions that ended before {clock.to_local(since)} stay out; --backfill saves them.")
    elif was_emptied():
        say(f"After `nuke`, the history stays out; `{command('mine')}` saves it again.")
    else:
        _backfill(palace, has_model)
    say(f"Claude Code's sessions are saved from now on. Try: {command('search', 'some words')}")
    for detail, fix in advice(palace.config):
        note(f"Note: {detail}{f'; run `{fix}`' if fix else ''}.")


@click.command()
@_project_option
@dry_run_option
@palace_option
def uninstall(project: str | None, dry_run: bool) -> None:
    """Take the hooks and the MCP server out of Claude Code. All that was saved stays."""
    try:
        config = Config(named_palace())
    except ConfigError as error:
        note(f"Warning: {error} A cron line, if there is one, stays until then.")
        config = Config(named_palace(), read_file=False)
    palace = installed_palace(config, project) or config.palace
    plan = removal(config, project=project)
    if dry_run:
        say(plan.diff().rstrip() or "Nothing to change.")
        return
    plan.apply()
    say(f"{'Hooks removed from' if plan.edit.changes else 'No hooks of ours in'} {plan.edit.path}.")
    if plan.server and plan.server.changes:
        say(f"MCP server removed from {plan.server.path}.")
    if plan.changes_crontab:
        say("The hourly mine is out of your crontab.")
    for scope in plan.record.get("scopes", ()):
        say(f"Still installed for {scope if scope != '*' else 'all projects'}.")
    say(f"What was saved stays in {palace}.")


def _outcome(edit: Edit) -> str:
    if not edit.changes:
        return f"already in {edit.path}"
    return f"{'updated in' if edit.is_update else 'added to'} {edit.path}"


def _fetch_model(palace: Palace) -> bool:
    try:
        load_embedder(palace.config)
    except ModelUnavailableError:
        note(f"Fetching the embedding model, {palace.config.model}…")
        try:
            load_embedder(palace.config, download=True)
        except ModelUnavailableError as error:
            note(f"Warning: {error} Saving and keyword search work without it.")
            return False
    return True


def _backfill(palace: Palace, has_model: bool) -> None:
    with TerminalProgress() as progress:
        report = palace.mine(embed=False, progress=progress)
    print_report(report)
    if has_model and report.unembedded:
        mine_in_background(palace.config)
        say(f"Embedding {counted(report.unembedded, 'drawer')} in the background.")
