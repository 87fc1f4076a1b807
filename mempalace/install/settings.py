"""Merges our hooks into a Claude Code settings file, and leaves everything else in it alone."""

from __future__ import annotations

import copy
import os
import shlex
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mempalace.core.errors import ConfigError
from mempalace.core.files import encode_json, open_private, read_json_object, write_atomically
from mempalace.core.json_lines import Record
from mempalace.install.command import own_command
from mempalace.install.marks import is_installed, runs_hook

# Event, hook, and timeout in seconds. A checkpoint may take 60; SessionEnd's default is 1.5.
HOOKS = (
    ("SessionStart", "session-start", 10),
    ("Stop", "stop", 120),
    ("StopFailure", "session-end", 10),
    ("PreCompact", "precompact", 120),
    ("SessionEnd", "session-end", 10),
)


@dataclass(frozen=True)
class Edit:
    path: str
    before: Record
    after: Record
    is_update: bool = False  # whether the file had something of ours before

    @property
    def changes(self) -> bool:
        return self.before != self.after

    def apply(self, backup_folder: str) -> str | None:
        """Write the file, and give the path of the copy that was made of it, if there was one."""
        if not self.changes:
            return None
        backup = _back_up(self.path, backup_folder) if os.path.exists(self.path) else None
        write_atomically(self.path, encode_json(self.after))
        return backup


def with_hooks(path: str, palace: str | None) -> Edit:
    before = _read(path)
    after = copy.deepcopy(before)
    after["hooks"] = after.get("hooks") or {}
    for event, name, timeout in HOOKS:
        command = shlex.join(own_command("hook", name, palace=palace))
        groups = after["hooks"].setdefault(event, [])
        ours = [hook for group in groups for hook in _hooks_of(group) if _is_ours(hook)]
        if len(ours) == 1:
            ours[0]["command"] = command  # in place, with whatever the user changed around it
        else:
            entry = {"hooks": [{"type": "command", "command": command, "timeout": timeout}]}
            groups[:] = [*_without_ours(groups), entry]
    return Edit(path, before, after, any(_is_ours(hook) for _, hook in _every_hook(before)))


def without_hooks(path: str) -> Edit:
    before = _read(path)
    after = copy.deepcopy(before)
    for event, groups in (before.get("hooks") or {}).items():
        if isinstance(groups, list) and groups:
            after["hooks"][event] = _without_ours(groups)
            if not after["hooks"][event]:
                del after["hooks"][event]
    if before.get("hooks") and not after["hooks"]:
        del after["hooks"]
    return Edit(path, before, after)


def our_commands(values: Record) -> dict[str, str]:
    """Each event's hook of ours, be it installed or copied from settings.example.json."""
    return {
        event: str(hook["command"])
        for event, hook in _every_hook(values)
        if any(runs_hook(str(hook.get("command")), name) for _, name, _ in HOOKS)
    }


def palace_in(path: str) -> str | None:
    for _, hook in _every_hook(_read(path)):
        if _is_ours(hook):
            with suppress(ValueError, IndexError):
                words = shlex.split(str(hook["command"]))
                return words[words.index("--palace") + 1]
    return None


def other_commands(values: Record) -> list[str]:
    return [str(hook.get("command")) for _, hook in _every_hook(values) if not _is_ours(hook)]


def _every_hook(values: Record) -> list[tuple[str, dict[str, Any]]]:
    hooks = values.get("hooks")
    return [
        (event, hook)
        for event, groups in (hooks.items() if isinstance(hooks, dict) else ())
        for group in (groups if isinstance(groups, list) else ())
        for hook in _hooks_of(group)
        if isinstance(hook, dict)
    ]


def _read(path: str) -> Record:
    settings = read_json_object(path)
    hooks = settings.get("hooks") or {}
    if not isinstance(hooks, dict) or not all(
        isinstance(hooks.get(event, []), list) for event, _, _ in HOOKS
    ):
        raise ConfigError(f'"hooks" in {path} must map each event to a list; fix it and try again.')
    return settings


def _hooks_of(group: object) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and is_installed(str(hook.get("command")))


def _without_ours(groups: list[Any]) -> list[Any]:
    kept = []
    for group in groups:
        others = [hook for hook in _hooks_of(group) if not _is_ours(hook)]
        if len(others) == len(_hooks_of(group)):
            kept.append(group)
        elif others:
            kept.append({**group, "hooks": others})
    return kept


def _back_up(path: str, folder: str) -> str:
    stem = os.path.join(folder, f"{os.path.basename(path)}.{time.strftime('%Y%m%d-%H%M%S')}")
    backup, number = f"{stem}.bak", 1
    while os.path.exists(backup):
        number += 1
        backup = f"{stem}-{number}.bak"
    with open(path, "rb") as original, open(backup, "xb", opener=open_private) as file:
        file.write(original.read())
    return backup
