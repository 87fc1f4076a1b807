"""Merges our hooks into a Claude Code settings file, and leaves everything else in it alone."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from mempalace.agents.settings_edit import SettingsEdit
from mempalace.core.commands import FLAGS, own_command
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError, PalaceError
from mempalace.core.files import read_json_object
from mempalace.core.json_lines import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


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
_MATCHERS = {"PostToolUse": "Read|Bash|PowerShell", "PostToolUseFailure": "Bash|PowerShell"}


def settings_path(config: Config, project: str | None) -> str:
    if project:
        return os.path.join(os.path.realpath(project), ".claude", "settings.local.json")
    return os.path.join(config.claude_folder, "settings.json")


def settings_in_force(config: Config) -> Iterator[tuple[str, Record]]:
    """Each readable file from which the client takes its hooks here, and what it holds."""
    folders = (config.claude_folder, os.path.join(config.project_folder, ".claude"))
    for folder in folders:
        for name in ("settings.json", "settings.local.json"):
            with suppress(PalaceError, OSError):
                yield (path := os.path.join(folder, name)), read_json_object(path)


def has_hook(config: Config, name: str) -> bool:
    return any(_runs_hook(str(each.get("hooks")), name) for _, each in settings_in_force(config))


def edit(config: Config, project: str | None, wanted: bool) -> SettingsEdit:
    # A backup inside a project would show up in its `git status`.
    backups = os.path.join(config.home, "backups") if project else config.claude_folder
    change = SettingsEdit(path := settings_path(config, project), backups)
    hooks = change.before.get("hooks") or {}
    if not isinstance(hooks, dict) or not all(
        isinstance(hooks.get(event, []), list) for event, _, _ in HOOKS
    ):
        raise ConfigError(f'"hooks" in {path} must map each event to a list; fix it and try again.')
    change.is_update = any(_is_ours(hook) for _, hook in _every_hook(change.before))
    if wanted:
        _add_hooks(change.after, config.palace if config.named_palace else None)
    else:
        _remove_hooks(change.after)
    return change


def installed_palace(config: Config, project: str | None) -> str | None:
    for _, hook in _every_hook(read_json_object(settings_path(config, project))):
        if _is_ours(hook):
            with suppress(ValueError, IndexError):
                words = shlex.split(str(hook["command"]))
                return words[words.index("--palace") + 1]
    return None


def _add_hooks(settings: Record, palace: str | None) -> None:
    settings["hooks"] = settings.get("hooks") or {}
    for event, name, timeout in HOOKS:
        command = shlex.join(own_command("hook", name, palace=palace))
        groups = settings["hooks"].setdefault(event, [])
        ours = [hook for group in groups for hook in _hooks_of(group) if _is_ours(hook)]
        if len(ours) == 1:
            ours[0]["command"] = command  # in place, with whatever the user changed around it
        else:
            entry: Record = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
            entry |= {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
            groups[:] = [*_without_ours(groups), entry]


def _remove_hooks(settings: Record) -> None:
    if not (hooks := settings.get("hooks")):
        return
    for event, groups in [*hooks.items()]:
        if isinstance(groups, list) and groups:
            hooks[event] = _without_ours(groups)
            if not hooks[event]:
                del hooks[event]
    if not hooks:
        del settings["hooks"]


def our_commands(values: Record) -> dict[str, str]:
    """Each event's hook of ours, be it installed or copied from settings.example.json."""
    return {
        event: str(hook["command"])
        for event, hook in _every_hook(values)
        if any(_runs_hook(str(hook.get("command")), name) for _, name, _ in HOOKS)
    }


def other_commands(values: Record) -> list[str]:
    return [str(hook.get("command")) for _, hook in _every_hook(values) if not _is_ours(hook)]


def _every_hook(values: Record) -> list[tuple[str, Record]]:
    hooks = values.get("hooks")
    return [
        (event, hook)
        for event, groups in (hooks.items() if isinstance(hooks, dict) else ())
        for group in (groups if isinstance(groups, list) else ())
        for hook in _hooks_of(group)
        if isinstance(hook, dict)
    ]


def _hooks_of(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and _is_installed(str(hook.get("command")))


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        others = [hook for hook in _hooks_of(group) if not _is_ours(hook)]
        if len(others) == len(_hooks_of(group)):
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept


def _is_installed(command: str, name: str = "") -> bool:
    """Whether `install` wrote it. MemPalace 3.x's hooks have the same words, but not our flags."""
    return f" {' '.join(FLAGS)} hook {name}" in command


def _runs_hook(command: str, name: str) -> bool:
    """That, or whether it was copied from settings.example.json."""
    script = rf"mempalace[\w.-]*/hooks/{name.replace('-', '_')}\.py"
    return _is_installed(command, name) or bool(re.search(script, command))
