"""Our entries in a table of hooks as Claude Code has it, and the agents that follow it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mempalace.core import platform
from mempalace.core.commands import FLAGS
from mempalace.core.errors import ConfigError
from mempalace.core.json_lines import Record


def require_sound(settings: Record, path: str, events: Iterable[str]) -> None:
    hooks = settings.get("hooks") or {}
    if not isinstance(hooks, dict) or not all(isinstance(hooks.get(e, []), list) for e in events):
        raise ConfigError(f'"hooks" in {path} must map each event to a list; fix it and try again.')


def add(
    settings: Record, event: str, command: str | list[str], timeout: int, matcher: str = ""
) -> None:
    """`command` is a line for a shell, or else a program and its arguments."""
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
    if not installed_commands(settings):
        return
    for event, groups in [*(hooks := settings["hooks"]).items()]:
        if isinstance(groups, list) and groups:
            hooks[event] = _without_ours(groups)
            if not hooks[event]:
                del hooks[event]
    if not hooks:
        del settings["hooks"]


def installed_commands(settings: Record) -> list[list[str]]:
    return [split_command(command_of(hook)) for _, hook in every_hook(settings) if is_ours(hook)]


def split_command(command: str | list[str]) -> list[str]:
    try:
        return platform.split(command) if isinstance(command, str) else command
    except ValueError:  # a quote is not closed
        return []


def every_hook(settings: Record) -> list[tuple[str, Record]]:
    hooks = settings.get("hooks")
    return [
        (event, hook)
        for event, groups in (hooks.items() if isinstance(hooks, dict) else ())
        for group in (groups if isinstance(groups, list) else ())
        for hook in hooks_of(group)
        if isinstance(hook, dict)
    ]


def hooks_of(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def command_of(hook: Record) -> str | list[str]:
    command, arguments = str(hook.get("command")), hook.get("args")
    return [command, *map(str, arguments)] if isinstance(arguments, list) else command


def as_text(hook: Record) -> str:
    return command if isinstance(command := command_of(hook), str) else " ".join(command)


def is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and is_installed(as_text(hook))


def is_installed(command: str, name: str = "") -> bool:
    """Whether `install` wrote it. MemPalace 3.x's hooks have the same words, but not our flags."""
    return f" {' '.join(FLAGS)} hook {name}" in command


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        others = [hook for hook in hooks_of(group) if not is_ours(hook)]
        if len(others) == len(hooks_of(group)):
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept
