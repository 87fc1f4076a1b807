"""Commands that set up agents and shells: `install`, `uninstall` and `completion`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click
from click.shell_completion import get_completion_class

from mempalace.cli import options
from mempalace.cli.commands.learn import offer_learning
from mempalace.cli.options import named_palace, open_palace
from mempalace.cli.reports import print_mine_report
from mempalace.cli.terminal import TerminalProgress, note, say, suggested_command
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
@click.option(
    "--learn/--no-learn",
    default=None,
    help="Whether a model may learn your rules when a session ends, which spends tokens.",
)
@options.dry_run
def install(
    agents: tuple[str, ...],
    project: str | None,
    backfill: bool | None,
    cron: bool,
    no_mcp: bool,
    learn: bool | None,
    dry_run: bool,
) -> None:
    """Set your coding agents up to be saved, and save their history.

    This adds the hooks and the MCP server, and fetches the model. Without --agent it asks about
    each agent that it finds, or with no terminal sets up Claude Code. It asks once whether to learn
    your rules, and with no terminal the answer is no. Run again, it keeps an earlier --no-backfill,
    --palace and --cron. Other commands use the installed palace too; to go back to the default,
    install with --palace ~/.mempalace/palace.
    """
    setups = [
        Palace.setup(named_palace(), project, name) for name in _choose_agents(agents, project)
    ]
    # All are planned first, so that one unreadable file stops it before anything has changed.
    plans = [setup.plan_install(backfill, cron, not no_mcp) for setup in setups]
    if dry_run or not setups:
        say("".join(plan.diff() for plan in plans).rstrip() or "Nothing to change.")
        return
    for number, setup in enumerate(setups):
        if number:  # the setup before this one has changed our config, so plan again
            plans[number] = setup.plan_install(backfill, cron, not no_mcp)
        _apply_installation(setup, plans[number], no_mcp)
    has_model = setups[0].fetch_model(TerminalProgress())
    first_setups: dict[str, Setup] = {}  # for each palace that an agent saves into
    for setup, plan in zip(setups, plans, strict=True):
        first_setups.setdefault(plan.config.palace, setup)
    for path, setup in first_setups.items():
        click.get_current_context().meta["palace"] = path  # for the commands that it suggests
        say(f"The palace is {path}.")
        _backfill([plan for plan in plans if plan.config.palace == path], setup, has_model)
    offer_learning(open_palace(), learn)
    _print_next_steps(setups, no_mcp)


def _print_next_steps(setups: list[Setup], no_mcp: bool) -> None:
    """Say which agents are saved from now on, and what the user still has to do."""
    working = [setup for setup in setups if _check_hooks_will_run(setup, no_mcp)]
    if working:
        *others, last = [f"{setup.agent.title}'s" for setup in working]
        owners = f"{', '.join(others)} and {last}" if others else last
        command = suggested_command("search", "some words")
        say(f"{owners} sessions are saved from now on. Try: {command}")
    for setup in setups:
        if setup.agent.after_install:
            say(f"One step is yours: {setup.agent.after_install}")
    for detail, fix in setups[0].advice():
        note(f"Note: {detail}; run `{fix}`." if fix else f"Note: {detail}.")


def _check_hooks_will_run(setup: Setup, no_mcp: bool) -> bool:
    """Warn about each setting that hinders an agent's hooks or MCP server.

    Returns True if the hooks will run all the same.
    """
    found = [each for each in setup.blocking_settings() if not (no_mcp and each.check == "mcp")]
    for each in found:
        note(f"Warning: {each.detail}.")
    return all(each.check == "mcp" for each in found)


def _choose_agents(agents: tuple[str, ...], project: str | None) -> list[str]:
    """Decide which agents to set up: from `--agent`, or by asking about each that is found."""
    named = [name for name in agents if name != _ALL]
    if agents and _ALL not in agents:
        return list(dict.fromkeys(named))
    default = Palace.setup(named_palace(), project)
    found = {} if project else default.found()
    if agents and not (found or project):
        raise PalaceError("No coding agent was found on this machine; name one with --agent.")
    if not found.keys() - {default.agent.name}:
        return list(dict.fromkeys([default.agent.name, *named]))
    say(f"Found {', '.join(found.values())}.")
    if agents:
        return list(dict.fromkeys([*found, *named]))
    if platform.is_terminal(0):
        return [name for name in found if click.confirm(f"Set up {found[name]}?", True, err=True)]
    say(f"This sets up {default.agent.title} alone; `--agent NAME` or `--agent all` adds others.")
    return [default.agent.name]


def _apply_installation(setup: Setup, plan: Plan, no_mcp: bool) -> None:
    """Carry out one agent's installation plan, and say what changed."""
    backup = plan.apply()
    say(f"Hooks {_describe_edit(plan.edit)}.")
    if backup:
        say(f"The file as it was is kept in {backup}.")
    if plan.server:
        say(f"MCP server {_describe_edit(plan.server)}.")
    elif not no_mcp:
        if setup.agent.folders_key:
            remove = "run `claude mcp remove mempalace`"
        else:
            remove = f"take it out of {setup.agent.title}'s settings"
        note(
            "Warning: another MCP server is named mempalace, and was left alone; "
            f"{remove} and install again to use this one."
        )
    if plan.changes_crontab:
        say(f"An hourly mine is in your {plan.scheduler}.")


def _backfill(plans: list[Plan], setup: Setup, has_model: bool) -> None:
    """Save the past sessions of the agents just set up, and start embedding in the background.

    All the agents in `plans` use the current palace.
    """
    palace = open_palace()  # with the scopes that were just recorded
    for since in dict.fromkeys(clock.to_local(plan.cut_off) for plan in plans if plan.cut_off):
        say(f"Sessions that ended before {since} stay out; --backfill saves them.")
    if all(plan.cut_off for plan in plans):
        return
    if palace.was_emptied():
        say(f"After `nuke`, the history stays out; `{suggested_command('mine')}` saves it again.")
        return
    with TerminalProgress() as progress:
        report = palace.mine(embed=False, progress=progress, all_agents=False)
    print_mine_report(report)
    if has_model and report.unembedded:
        setup.embed_in_background()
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
        others = [] if project else default.installed()
        agents = (default.agent.name, *others)
    plans = [Palace.setup(named_palace(), project, name).plan_uninstall() for name in agents]
    if dry_run:
        say("".join(plan.diff() for plan in plans).rstrip() or "Nothing to change.")
        return
    palaces: list[str] = []
    for name in agents:
        setup = Palace.setup(named_palace(), project, name)  # with the config as it is now
        plan = setup.plan_uninstall()
        _apply_removal(plan)
        palaces += (palace_in(each) or plan.config.palace for each in plan.edit.commands)
    for scope in plan.record.get("scopes", ()):
        say(f"Still installed for {scope if scope != '*' else 'all projects'}.")
    for name in plan.record.get("agents", ()):
        say(f"Still installed in {name}.")
    say(f"What was saved stays in {' and '.join(dict.fromkeys(palaces)) or plan.config.palace}.")


def _apply_removal(plan: Plan) -> None:
    """Carry out one agent's removal plan, and say what changed."""
    plan.apply()
    say(f"{'Hooks removed from' if plan.edit.changes else 'No hooks of ours in'} {plan.edit.path}.")
    if plan.server and plan.server.changes:
        say(f"MCP server removed from {plan.server.path}.")
    if plan.changes_crontab:
        say(f"The hourly mine is out of your {plan.scheduler}.")


def _describe_edit(edit: Edit) -> str:
    """Say whether our entry was added to a settings file, updated in it, or already there."""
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
