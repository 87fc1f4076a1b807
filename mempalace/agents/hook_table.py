"""Edits our entries in a table of hooks, in the layout of Claude Code and those that copy it."""

from collections.abc import Iterable
from typing import Any

from mempalace.core import platform
from mempalace.core.commands import FLAGS
from mempalace.core.errors import ConfigError
from mempalace.core.json_lines import Record


def require_valid(settings: Record, path: str, events: Iterable[str]) -> None:
    """Raise ConfigError unless the settings' hooks map each of these events to a list."""
    hooks = settings.get("hooks") or {}
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(e, []), list) for e in events):
        raise ConfigError(f'"hooks" in {path} must map each event to a list; fix it and try again.')


def add(
    settings: Record, event: str, command: str | list[str], timeout: int, matcher: str = ""
) -> None:
    """Add or update our hook for an event. `command` is a shell line, or a list of arguments."""
    run: Record = {"command": command}
    if isinstance(command, list):
        run = {"command": command[0], "args": command[1:]}
    settings["hooks"] = settings.get("hooks") or {}
    groups = settings["hooks"].setdefault(event, [])
    ours = [hook for group in groups for hook in hooks_of(group) if is_ours(hook)]
    if len(ours) == 1:
        ours[0].pop("args", None)
        ours[0].update(run)  # in place, with whatever the user changed around it
    else:
        entry: Record = {"matcher": matcher} if matcher else {}
        entry["hooks"] = [{"type": "command", **run, "timeout": timeout}]
        groups[:] = [*_without_ours(groups), entry]


def remove(settings: Record) -> None:
    """Remove all our hooks from the settings, and any list or table that this leaves empty."""
    if not installed_commands(settings):
        return
    hooks = settings["hooks"]
    for event, groups in list(hooks.items()):
        if isinstance(groups, list) and groups:
            hooks[event] = _without_ours(groups)
            if not hooks[event]:
                del hooks[event]
    if not hooks:
        del settings["hooks"]


def installed_commands(settings: Record) -> list[list[str]]:
    """List the arguments of each hook that `install` wrote into the settings."""
    return [split_command(command_of(hook)) for _, hook in every_hook(settings) if is_ours(hook)]


def split_command(command: str | list[str]) -> list[str]:
    """Split a shell line into arguments, or give [] if it is malformed. A list stays as it is."""
    try:
        return platform.split(command) if isinstance(command, str) else command
    except ValueError:  # a quote is not closed
        return []


def every_hook(settings: Record) -> list[tuple[str, Record]]:
    """List each hook in the settings, with its event."""
    hooks = settings.get("hooks")
    return [
        (event, hook)
        for event, groups in (hooks.items() if isinstance(hooks, dict) else ())
        for group in (groups if isinstance(groups, list) else ())
        for hook in hooks_of(group)
        if isinstance(hook, dict)
    ]


def hooks_of(group: object) -> list[Any]:
    """List the hooks in one matcher group, or none if the group is malformed."""
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def command_of(hook: Record) -> str | list[str]:
    """Return a hook's command: a shell line, or a list if it has separate arguments."""
    command, arguments = str(hook.get("command")), hook.get("args")
    return [command, *map(str, arguments)] if isinstance(arguments, list) else command


def as_text(hook: Record) -> str:
    """Return a hook's command and arguments as one string."""
    return command if isinstance(command := command_of(hook), str) else " ".join(command)


def is_ours(hook: object) -> bool:
    """True if `install` wrote this hook entry."""
    return isinstance(hook, dict) and is_installed(as_text(hook))


def is_installed(command: str, name: str = "") -> bool:
    """True if a hook command is one that `install` wrote, and not MemPalace 3.x's similar one."""
    return f" {' '.join(FLAGS)} hook {name}" in command


def _without_ours(groups: list[Any]) -> list[Any]:
    """Copy matcher groups without our hooks, dropping the groups that had only ours."""
    kept = []
    for group in groups:
        others = [hook for hook in hooks_of(group) if not is_ours(hook)]
        if len(others) == len(hooks_of(group)):
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept
