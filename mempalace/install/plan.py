"""Works out all that `install` or `uninstall` would change, before anything is changed."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from difflib import unified_diff
from typing import Any

from mempalace.core import clock
from mempalace.core.config import EVERY_PROJECT, Config
from mempalace.core.files import encode_json
from mempalace.core.projects import closest_scope, find_project
from mempalace.install import cron, mcp_entry, settings
from mempalace.install.command import require_runnable


@dataclass(frozen=True)
class Plan:
    config: Config
    edit: settings.Edit
    server: settings.Edit | None  # None if the MCP server is left as it is
    backup_folder: str
    record: dict[str, Any]  # what the config remembers of installations
    crontab: tuple[str, str] = ("", "")  # before and after

    @property
    def changes_crontab(self) -> bool:
        return self.crontab[0] != self.crontab[1]

    def diff(self) -> str:
        texts = {
            self.edit.path: (_json(self.edit.before), _json(self.edit.after)),
            self.config.file: (
                _json(_wrapped(self.config.installed)),
                _json(_wrapped(self.record)),
            ),
            "crontab": self.crontab,
        }
        if self.server:
            texts[self.server.path] = (_json(self.server.before), _json(self.server.after))
        return "".join(
            line
            for name, (before, after) in texts.items()
            for line in unified_diff(before.splitlines(True), after.splitlines(True), name, name)
        )

    def apply(self) -> str | None:
        """Make the changes, and give the path of the settings' backup."""
        # No hook may run without the record of what the user opted out of, even for a moment.
        widens = len(self.record.get("scopes", ())) >= len(self.config.installed.get("scopes", ()))
        if widens:
            self._store_record()
        backup = self.edit.apply(self.backup_folder)
        if self.server:
            self.server.apply(os.path.join(self.config.home, "backups"))
        if self.changes_crontab:
            cron.write(self.crontab[1])
        self._store_record()
        return backup

    def _store_record(self) -> None:
        if self.record != self.config.installed:
            self.config.store("install", self.record)


def installation(
    config: Config,
    *,
    project: str | None,
    backfill: bool | None,
    with_cron: bool,
    with_mcp: bool,
    palace: str | None,
) -> Plan:
    """`palace` is written into the commands; without it they use the configured one.

    With no word on `backfill`, an earlier choice stands, for this project or for a wider scope.
    """
    edit = settings.with_hooks(_settings_path(config, project), palace)
    state_file, key = config.claude_state_file, _project_key(config, project)
    server = mcp_entry.with_server(state_file, key, palace) if with_mcp else None
    require_runnable()
    scope, since = scope_of(project), _cut_off(config, project, backfill)
    folders = dict.fromkeys([*(config.installed.get("claude_folders") or ()), config.claude_folder])
    record = {**_without(config.installed, scope), "claude_folders": list(folders)}
    _enter(record, "scopes", scope, since)
    if palace:
        _enter(record, "palaces", scope, palace)
    if backfill and not project:
        record.pop("uninstalled", None)
    crontab = ("", "")
    if with_cron or record.get("cron"):
        # Cron does not have the user's environment, which may be what names the palace.
        line = cron.line(config.palace if config.palace_is_overridden else None)
        crontab = (table := cron.read(), cron.replaced(table, line))
        record["cron"] = True
    return Plan(config, edit, server, _backup_folder(config, project), record, crontab)


def removal(config: Config, *, project: str | None) -> Plan:
    edit = settings.without_hooks(_settings_path(config, project))
    server = mcp_entry.without_server(config.claude_state_file, _project_key(config, project))
    record, scope = dict(config.installed), scope_of(project)
    scopes, folders = record.get("scopes") or {}, record.get("claude_folders") or []
    others = [folder for folder in folders if folder != config.claude_folder]
    if others and not project:
        record["claude_folders"] = others
    elif scope in scopes:
        record = _without(record, scope)
        if project:
            _enter(record, "uninstalled", scope, scopes[scope])
    record = record if record.get("scopes") else {}
    crontab = ("", "")
    if config.installed.get("cron") and not record:
        crontab = (table := cron.read(), cron.replaced(table, None))
    return Plan(config, edit, server, _backup_folder(config, project), record, crontab)


def installed_palace(config: Config, project: str | None) -> str | None:
    """The one that an earlier `install --palace` wrote into the hooks."""
    return settings.palace_in(_settings_path(config, project))


def scope_of(project: str | None) -> str:
    return os.path.realpath(project) if project else EVERY_PROJECT


def _cut_off(config: Config, project: str | None, backfill: bool | None) -> str | None:
    earlier = config.scopes | config.other_scopes
    scope = closest_scope(scope_of(project), config, earlier) if project else EVERY_PROJECT
    since = earlier.get(scope, 0)
    if backfill is False and (not since or scope != scope_of(project)):
        since = clock.now()
    return clock.to_iso(since) if since and not backfill else None


def _without(record: dict[str, Any], scope: str) -> dict[str, Any]:
    kept = dict(record)
    for key in ("scopes", "palaces", "uninstalled"):
        entries = kept.pop(key, None) or {}
        if others := {name: value for name, value in entries.items() if name != scope}:
            kept[key] = others
    return kept


def _enter(record: dict[str, Any], key: str, scope: str, value: str | None) -> None:
    record[key] = {**record.get(key, {}), scope: value}


def _project_key(config: Config, project: str | None) -> str | None:
    """The client files a project's servers under its repository."""
    return find_project(os.path.realpath(project), config).root if project else None


def _settings_path(config: Config, project: str | None) -> str:
    if project:
        return os.path.join(os.path.realpath(project), ".claude", "settings.local.json")
    return os.path.join(config.claude_folder, "settings.json")


def _backup_folder(config: Config, project: str | None) -> str:
    # A backup inside a project would show up in its `git status`.
    return os.path.join(config.home, "backups") if project else config.claude_folder


def _wrapped(record: dict[str, Any]) -> dict[str, Any]:
    return {"install": json.loads(json.dumps(record, sort_keys=True))} if record else {}


def _json(value: dict[str, Any]) -> str:
    return encode_json(value).decode() if value else ""
