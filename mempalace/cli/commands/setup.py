"""`install`, `uninstall` and `completion`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click
from click.shell_completion import get_completion_class

from mempalace.cli import options
from mempalace.cli.options import named_palace, open_palace
from mempalace.cli.reports import print_report
from mempalace.cli.terminal import TerminalProgress, command, note, say
from mempalace.core import clock, platform
from mempalace.core.commands import palace_in
from mempalace.core.errors import PalaceError
from mempalace.core.wording import counted
from mempalace.palace import Palace

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import Edit
    from mempalace.install.api import Setup
    from mempalace.install.plan import Plan


_project_option = click.option(
    "--project",
    is_flag=False,
    flag_value=".",
    type=click.Path(exists=True, file_okay=False),
    metavar="[FOLDER]",
    help="Only this project, by default the current folder: use its settings.local.json.",
)

_agent_option = click.option(
    "--agent",
    "agents",
    multiple=True,
    metavar="NAME",
    help="This agent, such as claude-code, codex or gemini, or `all`. May be repeated.",
)

_ALL = "all"
_SHELLS = ("bash", "zsh", "fish")


@click.command()
@_agent_option
@_project_option
@click.option(
    "--backfill/--no-backfill",
    default=None,
    help="Save the sessions that have already ended, as by default, or leave them alone.",
)
@click.option("--cron", is_flag=True, help="Also mine once an hour, by cron or Task Scheduler.")
@click.option("--no-mcp", is_flag=True, help="Do not register the MCP server.")
@options.dry_run
def install(
    agents: tuple[str, ...],
    project: str | None,
    backfill: bool | None,
    cron: bool,
    no_mcp: bool,
    dry_run: bool,
) -> None:
    """Set your coding agents up to be saved, and save their history.

    This adds the hooks and the MCP server, and fetches the model. Without --agent it asks about
    each agent that it finds, or with no terminal sets up Claude Code. Run again, it keeps an
    earlier --no-backfill, --palace and --cron. Other commands use the installed palace too; to go
    back to the default, install with --palace ~/.mempalace/palace.
    """
    setups = [Palace.setup(named_palace(), project, name) for name in _chosen(agents, project)]
    # All are planned first, so that one unreadable file stops it before anything has changed.
    plans = [setup.installation(backfill, cron, not no_mcp) for setup in setups]
    if dry_run or not setups:
        say("".join(plan.diff() for plan in plans).rstrip() or "Nothing to change.")
        return
    for number, setup in enumerate(setups):
        if number:  # the one before it has changed our config
            plans[number] = setup.installation(backfill, cron, not no_mcp)
        _apply(setup, plans[number], no_mcp)
    has_model = setups[0].fetch_model(TerminalProgress())
    for path in dict.fromkeys(plan.config.palace for plan in plans):
        click.get_current_context().meta["palace"] = path  # for the commands that it suggests
        say(f"The palace is {path}.")
        pairs = zip(setups, plans, strict=True)
        _backfill([(setup, plan) for setup, plan in pairs if plan.config.palace == path], has_model)
    working = [setup for setup in setups if _warn_of_hindrances(setup, no_mcp)]
    if owners := " and ".join(f"{setup.agent.title}'s" for setup in working):
        owners = owners.replace(" and", ",", max(0, len(working) - 2))
        say(f"{owners} sessions are saved from now on. Try: {command('search', 'some words')}")
    for step in filter(None, (setup.agent.after_install for setup in setups)):
        say(f"One step is yours: {step}")
    for detail, fix in setups[0].advice():
        note(f"Note: {detail}{f'; run `{fix}`' if fix else ''}.")


def _warn_of_hindrances(setup: Setup, no_mcp: bool) -> bool:
    """Whether the hooks will run all the same."""
    found = [each for each in setup.hindrances() if not (no_mcp and each.check == "mcp")]
    for each in found:
        note(f"Warning: {each.detail}.")
    return all(each.check == "mcp" for each in found)


def _chosen(agents: tuple[str, ...], project: str | None) -> list[str]:
    if agents and _ALL not in agents:
        return [*dict.fromkeys(agents)]
    default = Palace.setup(named_palace(), project)
    found = {} if project else default.found()
    if agents and not (found or project):
        raise PalaceError("No coding agent was found on this machine; name one with --agent.")
    if not found.keys() - {default.agent.name}:
        return [*dict.fromkeys([default.agent.name, *(name for name in agents if name != _ALL)])]
    say(f"Found {', '.join(found.values())}.")
    if agents:
        return [*dict.fromkeys([*found, *(name for name in agents if name != _ALL)])]
    if platform.is_terminal(0):
        return [name for name in found if click.confirm(f"Set up {found[name]}?", True, err=True)]
    say(f"This sets up {default.agent.title} alone; `--agent NAME` or `--agent all` adds others.")
    return [default.agent.name]


def _apply(setup: Setup, plan: Plan, no_mcp: bool) -> None:
    backup = plan.apply()
    say(f"Hooks {_outcome(plan.edit)}.")
    if backup:
        say(f"The file as it was is kept in {backup}.")
    if plan.server:
        say(f"MCP server {_outcome(plan.server)}.")
    elif not no_mcp:
        remove = f"take it out of {setup.agent.title}'s settings"
        remove = "run `claude mcp remove mempalace`" if setup.agent.folders_key else remove
        note(
            "Warning: another MCP server is named mempalace, and was left alone; "
            f"{remove} and install again to use this one."
        )
    if plan.changes_crontab:
        say(f"An hourly mine is in your {plan.scheduler}.")


def _backfill(installed: list[tuple[Setup, Plan]], has_model: bool) -> None:
    """For the agents that save into the current palace."""
    palace = open_palace()  # with the scopes that were just recorded
    for since in dict.fromkeys(clock.to_local(p.cut_off) for _, p in installed if p.cut_off):
        say(f"Sessions that ended before {since} stay out; --backfill saves them.")
    if all(plan.cut_off for _, plan in installed):
        return
    if palace.was_emptied():
        say(f"After `nuke`, the history stays out; `{command('mine')}` saves it again.")
        return
    with TerminalProgress() as progress:
        report = palace.mine(embed=False, progress=progress, all_agents=False)
    print_report(report)
    if has_model and report.unembedded:
        installed[0][0].embed_in_background()
        say(f"Embedding {counted(report.unembedded, 'drawer')} in the background.")


@click.command()
@_agent_option
@_project_option
@options.dry_run
def uninstall(agents: tuple[str, ...], project: str | None, dry_run: bool) -> None:
    """Take the hooks and the MCP server out of every agent, or of one. All that was saved stays."""
    default = Palace.setup(named_palace(), project)
    if default.config_error:
        note(f"Warning: {default.config_error} A cron line, if there is one, stays until then.")
    if not agents or _ALL in agents:
        agents = (default.agent.name, *(() if project else default.installed()))
    plans = [Palace.setup(named_palace(), project, name).removal() for name in agents]
    if dry_run:
        say("".join(plan.diff() for plan in plans).rstrip() or "Nothing to change.")
        return
    palaces: list[str] = []
    for name in agents:
        setup = Palace.setup(named_palace(), project, name)  # with the config as it is now
        _remove(plan := setup.removal())
        palaces += (palace_in(each) or plan.config.palace for each in plan.edit.commands)
    for scope in plan.record.get("scopes", ()):
        say(f"Still installed for {scope if scope != '*' else 'all projects'}.")
    for name in plan.record.get("agents", ()):
        say(f"Still installed in {name}.")
    say(f"What was saved stays in {' and '.join(dict.fromkeys(palaces)) or plan.config.palace}.")


def _remove(plan: Plan) -> None:
    plan.apply()
    say(f"{'Hooks removed from' if plan.edit.changes else 'No hooks of ours in'} {plan.edit.path}.")
    if plan.server and plan.server.changes:
        say(f"MCP server removed from {plan.server.path}.")
    if plan.changes_crontab:
        say(f"The hourly mine is out of your {plan.scheduler}.")


def _outcome(edit: Edit) -> str:
    if not edit.changes:
        return f"already in {edit.path}"
    return f"{'updated in' if edit.commands else 'added to'} {edit.path}"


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
