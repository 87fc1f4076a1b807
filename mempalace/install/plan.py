"""Works out all that `install` or `uninstall` would change, before anything is changed."""

from __future__ import annotations

import json
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from difflib import unified_diff

from mempalace.agents import setups
from mempalace.agents.contract import LiveAgent
from mempalace.agents.settings_edit import Edit
from mempalace.core import clock, platform
from mempalace.core.commands import own_command, spelled
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.files import encode_json
from mempalace.core.install_record import EVERY_PROJECT
from mempalace.core.json_lines import Record, member, without
from mempalace.core.project_folders import closest_scope
from mempalace.install import schedule
from mempalace.store import tombstones
from mempalace.store.connection import require_sqlite
from mempalace.store.opening import open_for_reading, open_for_writing

_VARIABLES = "variables"
_SHARED = ("cron", _VARIABLES)  # the keys of the record that are for every agent


@dataclass(frozen=True)
class Plan:
    config: Config
    edit: Edit
    server: Edit | None  # None if the MCP server is left as it is
    scope: str
    record: Record  # what the config remembers of installations
    jobs: schedule.Change | None = None
    cut_off: int | None = None  # after an installation, the time before which sessions stay out
    is_installation: bool = False

    @property
    def crontab(self) -> tuple[str, str]:
        """The scheduler's table, before and after."""
        return (self.jobs.before, self.jobs.after) if self.jobs else ("", "")

    @property
    def scheduler(self) -> str:
        return self.jobs.scheduler.name if self.jobs else ""

    @property
    def changes_crontab(self) -> bool:
        return self.crontab[0] != self.crontab[1]

    def diff(self) -> str:
        texts = [
            (self.edit.path, self.edit.texts()),
            (
                self.config.file,
                (_json(_wrapped(self.config.installed)), _json(_wrapped(self.record))),
            ),
            (self.scheduler, self.crontab),
            *([(self.server.path, self.server.texts())] if self.server else ()),
        ]
        return "".join(
            line
            for name, (before, after) in texts
            for line in unified_diff(before.splitlines(True), after.splitlines(True), name, name)
        )

    def apply(self) -> str | None:
        """Make the changes, and give the path of the settings' backup."""
        if self.is_installation:
            _inherit_deletions(self.config)
        # No hook may run without the record of what the user opted out of, even for a moment.
        if _extent(self.record) >= _extent(self.config.installed):
            self._store_record()
        backup = self.edit.apply()
        if self.server:
            self.server.apply(
                back_up=not (self.edit.changes and self.edit.path == self.server.path)
            )
        if self.jobs:
            self.jobs.apply()
        self._store_record()
        return backup

    def _store_record(self) -> None:
        if self.record != self.config.installed:
            self.config.store("install", self.record)


def _inherit_deletions(config: Config) -> None:
    """Keep out of this palace what was forgotten in one that the hooks have saved into."""
    for palace in {*config.installed_palaces, platform.join(config.home, "palace")}:
        if config.is_palace(palace):
            continue
        found = []
        with suppress(PalaceError), open_for_reading(palace) as ledger:
            found = tombstones.every(ledger)
        if found:
            with open_for_writing(config) as ledger, ledger.writing():
                for kind, key in found:
                    if not tombstones.is_still_here(ledger, kind, key):
                        tombstones.add(ledger, kind, [key], is_imported=True)


def installation(
    config: Config,
    agent: LiveAgent,
    project: str | None,
    backfill: bool | None,
    with_cron: bool,
    with_mcp: bool,
) -> Plan:
    """A palace that was named is written into the commands; else they use the usual one.

    With no word on `backfill`, an earlier choice stands, for this project or for a wider scope.
    """
    edit = agent.hooks_edit(config, project, wanted=True)
    server = agent.server_edit(config, project, wanted=True) if with_mcp else None
    require_runnable()
    if agent.folders_key:
        since = _cut_off(config, project, backfill)
        record = _with_scope(config, agent, project, since)
        if backfill and not project:
            record.pop("uninstalled", None)
    else:
        since = _agents_cut_off(config, agent, backfill)
        record = _with_agent(config, agent, since)
    earlier = record.pop(_VARIABLES, None) or {}
    variables = {palace: earlier[palace] for palace in earlier if not config.is_palace(palace)}
    for palace, values in (variables | {config.palace: config.variables_to_record()}).items():
        if values:
            _enter(record, _VARIABLES, palace, values)
    jobs = None
    if with_cron or record.get("cron"):
        jobs = schedule.adding(config, _palaces(config.installed) - _palaces(record))
        record["cron"] = True
    return Plan(
        config,
        edit,
        server,
        scope_of(project),
        record,
        jobs,
        clock.parse(since),
        is_installation=True,
    )


def _with_scope(config: Config, agent: LiveAgent, project: str | None, since: str | None) -> Record:
    scope = scope_of(project)
    folders = dict.fromkeys(
        [*(config.installed.get(agent.folders_key) or ()), agent.settings_folder(config)]
    )
    record = {**_without(config.installed, scope), agent.folders_key: list(folders)}
    _enter(record, "scopes", scope, since)
    if config.pinned_palace:
        _enter(record, "palaces", scope, config.palace)
    return record


def _with_agent(config: Config, agent: LiveAgent, since: str | None) -> Record:
    record = dict(config.installed)
    entry = {"folders": sorted(agent.history_roots(config)), "since": since}
    entry |= {"palace": config.palace} if config.pinned_palace else {}
    _enter(record, setups.KEY, agent.name, entry | agent.to_remember(config))
    return record


def _agents_cut_off(config: Config, agent: LiveAgent, backfill: bool | None) -> str | None:
    """A new agent takes on a --no-backfill that holds for all of Claude Code's projects."""
    covered = setups.coverage(config, agent.name)
    since = (covered.scopes | covered.other_scopes).get(EVERY_PROJECT, 0)
    if backfill is False and not (since and setups.entry(config, agent.name)):
        since = clock.now()
    return clock.to_iso(since) if since and not backfill else None


def removal(config: Config, agent: LiveAgent, project: str | None) -> Plan:
    edit = agent.hooks_edit(config, project, wanted=False)
    server = agent.server_edit(config, project, wanted=False)
    record, scope = dict(config.installed), scope_of(project)
    scopes, folders = record.get("scopes") or {}, record.get(agent.folders_key) or []
    others = [folder for folder in folders if folder != agent.settings_folder(config)]
    agents = without(member(record, setups.KEY), agent.name)
    if not agent.folders_key:
        record = without(record, setups.KEY)
    elif others and not project:
        record[agent.folders_key] = others
    elif scope in scopes:
        record = _without(record, scope)
        if project:
            _enter(record, "uninstalled", scope, scopes[scope])
    record = record if record.get("scopes") else {}
    if agents:
        shared = {key: config.installed[key] for key in _SHARED if key in config.installed}
        record |= {setups.KEY: agents} | shared
    jobs, unused = None, _palaces(config.installed) - _palaces(record)
    if config.installed.get("cron") and (unused or not record):
        jobs = schedule.removing(config, unused if record else None)
    return Plan(config, edit, server, scope, record, jobs)


def _palaces(record: Record) -> set[str | None]:
    """Those that are saved into. None stands for the usual one."""
    named = [member(record, "palaces").get(scope) for scope in member(record, "scopes")]
    agents = member(record, setups.KEY)
    return {*named, *(member(agents, name).get("palace") for name in agents)}


def scope_of(project: str | None) -> str:
    return platform.realpath(project) if project else EVERY_PROJECT


def _cut_off(config: Config, project: str | None, backfill: bool | None) -> str | None:
    earlier = config.scopes | config.other_scopes
    scope = closest_scope(scope_of(project), config, earlier) if project else EVERY_PROJECT
    since = earlier.get(scope, 0)
    if backfill is False and (not since or scope != scope_of(project)):
        since = clock.now()
    return clock.to_iso(since) if since and not backfill else None


def _without(record: Record, scope: str) -> Record:
    kept = dict(record)
    for key in ("scopes", "palaces", "uninstalled"):
        entries = kept.pop(key, None) or {}
        if others := {name: value for name, value in entries.items() if name != scope}:
            kept[key] = others
    return kept


def _enter(record: Record, key: str, scope: str, value: object) -> None:
    record[key] = {**record.get(key, {}), scope: value}


def _extent(record: Record) -> int:
    return len(member(record, "scopes")) + len(member(record, setups.KEY))


def _wrapped(record: Record) -> Record:
    return {"install": json.loads(json.dumps(record, sort_keys=True))} if record else {}


def _json(value: Record) -> str:
    return encode_json(value).decode() if value else ""


def require_runnable() -> None:
    require_sqlite()
    command = own_command("--version", palace=None)
    if subprocess.run(command, capture_output=True, check=False).returncode:
        raise PalaceError(
            f"Hooks would not find mempalace, because `{spelled(command)}` fails; "
            "install the package with `pip install .` and try again."
        )
