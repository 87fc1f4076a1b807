"""`install`, `uninstall` and `completion`."""

from __future__ import annotations

import click
from click.shell_completion import get_completion_class

from mempalace.cli import options
from mempalace.cli.options import named_palace, open_palace
from mempalace.cli.reports import print_report
from mempalace.cli.terminal import TerminalProgress, command, note, say
from mempalace.core import clock
from mempalace.core.wording import counted
from mempalace.palace import Palace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mempalace.agents.settings_edit import SettingsEdit


_project_option = click.option(
    "--project",
    is_flag=False,
    flag_value=".",
    type=click.Path(exists=True, file_okay=False),
    metavar="[FOLDER]",
    help="Only this project, by default the current folder: use its settings.local.json.",
)

_SHELLS = ("bash", "zsh", "fish")


@click.command()
@_project_option
@click.option(
    "--backfill/--no-backfill",
    default=None,
    help="Save the sessions that have already ended, as by default, or leave them alone.",
)
@click.option("--cron", is_flag=True, help="Also mine once an hour, from your crontab.")
@click.option("--no-mcp", is_flag=True, help="Do not register the MCP server.")
@options.dry_run
def install(
    project: str | None, backfill: bool | None, cron: bool, no_mcp: bool, dry_run: bool
) -> None:
    """Set Claude Code up to be saved, and save its history.

    This adds the hooks and the MCP server, and fetches the model. Run again, it keeps an earlier
    --no-backfill, --palace and --cron.
    """
    setup = Palace.setup(named_palace(), project)
    click.get_current_context().meta["palace"] = setup.palace  # for the commands that it suggests
    plan = setup.installation(backfill, with_cron=cron, with_mcp=not no_mcp)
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
    has_model = setup.fetch_model(TerminalProgress())
    if since := plan.cut_off:
        say(f"Sessions that ended before {clock.to_local(since)} stay out; --backfill saves them.")
    elif palace.was_emptied():
        say(f"After `nuke`, the history stays out; `{command('mine')}` saves it again.")
    else:
        with TerminalProgress() as progress:
            report = palace.mine(embed=False, progress=progress)
        print_report(report)
        if has_model and report.unembedded:
            setup.embed_in_background()
            say(f"Embedding {counted(report.unembedded, 'drawer')} in the background.")
    say(f"Claude Code's sessions are saved from now on. Try: {command('search', 'some words')}")
    for detail, fix in setup.advice():
        note(f"Note: {detail}{f'; run `{fix}`' if fix else ''}.")


@click.command()
@_project_option
@options.dry_run
def uninstall(project: str | None, dry_run: bool) -> None:
    """Take the hooks and the MCP server out of Claude Code. All that was saved stays."""
    setup = Palace.setup(named_palace(), project)
    if setup.config_error:
        note(f"Warning: {setup.config_error} A cron line, if there is one, stays until then.")
    plan = setup.removal()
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
    say(f"What was saved stays in {setup.installed_palace or plan.config.palace}.")


def _outcome(edit: SettingsEdit) -> str:
    if not edit.changes:
        return f"already in {edit.path}"
    return f"{'updated in' if edit.is_update else 'added to'} {edit.path}"


@click.command()
@click.argument("shell", type=click.Choice(_SHELLS))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    In ~/.bashrc:    eval "$(mempalace completion bash)"
    In ~/.zshrc:     eval "$(mempalace completion zsh)"
    In config.fish:  mempalace completion fish | source
    """
    if completer := get_completion_class(shell):
        click.echo(
            completer(context.find_root().command, {}, "mempalace", "_MEMPALACE_COMPLETE").source()
        )
