"""Merges our hooks into a Claude Code settings file, and leaves everything else in it alone."""

import re
from collections.abc import Iterator
from contextlib import suppress

from mempalace.agents import hook_table
from mempalace.agents.hook_table import as_text, command_of, every_hook, is_installed, is_ours
from mempalace.agents.settings_edit import SettingsEdit
from mempalace.core import platform
from mempalace.core.commands import own_command
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.files import read_json_object
from mempalace.core.json_lines import Record

# Event, hook, and timeout in seconds. A checkpoint may take 60; SessionEnd's default is 1.5.
SAVING_HOOKS = (
    ("SessionStart", "session-start", 10),
    ("Stop", "stop", 120),
    ("StopFailure", "session-end", 10),
    ("PreCompact", "precompact", 120),
    ("SessionEnd", "session-end", 10),
)
# These give up by themselves after 2 seconds.
RECALL_HOOKS = (
    ("UserPromptSubmit", "prompt", 5),
    ("PostToolUse", "tool", 5),
    ("PostToolUseFailure", "tool", 5),
    ("SubagentStart", "subagent", 5),
)
HOOKS = SAVING_HOOKS + RECALL_HOOKS
_MATCHERS = {"PostToolUse": "Bash|PowerShell", "PostToolUseFailure": "Bash|PowerShell"}


def settings_path(config: Config, project: str | None) -> str:
    """Return the file that `install` puts hooks in, for one project or for all."""
    if project:
        return platform.join(platform.realpath(project), ".claude", "settings.local.json")
    return platform.join(config.claude_folder, "settings.json")


def settings_in_force(config: Config) -> Iterator[tuple[str, Record]]:
    """Yield the path and content of each readable settings file of the user and this project."""
    folders = (config.claude_folder, platform.join(config.project_folder, ".claude"))
    for folder in folders:
        for name in ("settings.json", "settings.local.json"):
            path = platform.join(folder, name)
            with suppress(PalaceError, OSError):
                yield path, read_json_object(path)


def runs_hook_named(config: Config, name: str) -> bool:
    """True if the user's or this project's Claude Code settings run our hook of this name."""
    hooks = (hook for _, values in settings_in_force(config) for _, hook in every_hook(values))
    return any(_runs_hook(as_text(hook), name) for hook in hooks)


def edit(config: Config, project: str | None, wanted: bool) -> SettingsEdit:
    """Plan the edit that adds or removes our hooks, for one project or for all."""
    # A backup inside a project would show up in its `git status`.
    backups = platform.join(config.home, "backups") if project else config.claude_folder
    change = SettingsEdit(settings_path(config, project), backups)
    hook_table.require_valid(change.before, change.path, [event for event, _, _ in HOOKS])
    change.commands = hook_table.installed_commands(change.before)
    if not wanted:
        hook_table.remove(change.after)
        return change
    for event, name, timeout in HOOKS:
        command = own_command("hook", name, palace=config.pinned_palace)
        # On Windows its shell is Git Bash or PowerShell, which quote differently, so none is used.
        run = command if platform.IS_WINDOWS else platform.shell_line(command)
        hook_table.add(change.after, event, run, timeout, _MATCHERS.get(event, ""))
    return change


def our_commands(values: Record) -> dict[str, str | list[str]]:
    """Map each event to our hook's command, installed or copied from settings.example.json."""
    return {
        event: command_of(hook)
        for event, hook in every_hook(values)
        if any(_runs_hook(as_text(hook), name) for _, name, _ in HOOKS)
    }


def other_commands(values: Record) -> list[str]:
    """List the commands of all hooks that `install` did not write."""
    return [as_text(hook) for _, hook in every_hook(values) if not is_ours(hook)]


def _runs_hook(command: str, name: str) -> bool:
    """True if a command runs this hook, as installed or as in settings.example.json."""
    script = rf"mempalace[\w.-]*/hooks/{name.replace('-', '_')}\.py"
    return is_installed(command, name) or bool(re.search(script, platform.slashed(command)))
