"""Works out all that `install` or `uninstall` would change, before anything is changed."""

import json
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from difflib import unified_diff

from mempalace.agents import setups
from mempalace.agents.contract import LiveAgent
from mempalace.agents.settings_edit import Edit
from mempalace.core import clock, platform
from mempalace.core.commands import own_command, shell_join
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
    """The changes that one `install` or `uninstall` makes, ready to be shown or applied."""

    config: Config
    edit: Edit  # to the agent's hooks
    server: Edit | None  # None if the MCP server is left as it is
    scope: str
    record: Record  # the config's `install` object, as it will be
    jobs: schedule.Change | None = None
    cut_off: int | None = None  # after an installation, the time before which sessions stay out
    is_installation: bool = False

    @property
    def crontab(self) -> tuple[str, str]:
        """The text of the crontab, or of the list of Windows tasks, before and after the change."""
        return (self.jobs.before, self.jobs.after) if self.jobs else ("", "")

    @property
    def scheduler(self) -> str:
        """The name of the scheduler that runs the hourly mine, or "" if the plan has no job."""
        return self.jobs.scheduler.name if self.jobs else ""

    @property
    def changes_crontab(self) -> bool:
        before, after = self.crontab
        return before != after

    def diff(self) -> str:
        """Show every planned change as a unified diff."""
        texts = [
            (self.edit.path, self.edit.texts()),
            (self.config.file, (_as_text(self.config.installed), _as_text(self.record))),
            (self.scheduler, self.crontab),
        ]
        if self.server:
            texts.append((self.server.path, self.server.texts()))
        return "".join(
            line
            for name, (before, after) in texts
            for line in unified_diff(before.splitlines(True), after.splitlines(True), name, name)
        )

    def apply(self) -> str | None:
        """Carry out the install or uninstall, and return the path of any backup of the settings."""
        if self.is_installation:
            _inherit_deletions(self.config)
        # No hook may run without the record of what the user opted out of, even for a moment.
        if _count_installations(self.record) >= _count_installations(self.config.installed):
            self._store_record()
        backup = self.edit.apply()
        if self.server:
            is_backed_up = self.edit.changes and self.edit.path == self.server.path
            self.server.apply(back_up=not is_backed_up)
        if self.jobs:
            self.jobs.apply()
        self._store_record()
        return backup

    def _store_record(self) -> None:
        """Write the config's `install` section as planned, if that differs from what it was."""
        if self.record != self.config.installed:
            self.config.store("install", self.record)


def _inherit_deletions(config: Config) -> None:
    """Copy tombstones from the other installed palaces, so that forgotten text stays out."""
    for palace in {*config.installed_palaces, platform.join(config.home, "palace")}:
        if config.is_palace(palace):
            continue
        found = []
        with suppress(PalaceError), open_for_reading(palace) as ledger:
            found = tombstones.portable_tombstones(ledger)
        if found:
            with open_for_writing(config) as ledger, ledger.writing():
                for kind, key in found:
                    if not tombstones.is_still_here(ledger, kind, key):
                        tombstones.add(ledger, kind, [key], is_imported=True)


def plan_install(
    config: Config,
    agent: LiveAgent,
    project: str | None,
    backfill: bool | None,
    with_cron: bool,
    with_mcp: bool,
) -> Plan:
    """Plan to add our hooks to an agent, and the MCP server and hourly mine if wanted.

    A palace that was named is written into the commands; otherwise they use the usual one. If
    `backfill` is None, an earlier choice for this project or a wider scope stands.
    """
    edit = agent.hooks_edit(config, project, wanted=True)
    server = agent.server_edit(config, project, wanted=True) if with_mcp else None
    require_runnable()
    if agent.folders_key:
        since = _cut_off_for_scope(config, project, backfill)
        record = _with_scope(config, agent, project, since)
        if backfill and not project:
            record.pop("uninstalled", None)
    else:
        since = _cut_off_for_agent(config, agent, backfill)
        record = _with_agent(config, agent, since)
    _update_variables(record, config)
    jobs = None
    if with_cron or record.get("cron"):
        unused = _palaces_in_use(config.installed) - _palaces_in_use(record)
        jobs = schedule.plan_addition(config, unused)
        record["cron"] = True
    scope = scope_of(project)
    return Plan(config, edit, server, scope, record, jobs, clock.parse(since), is_installation=True)


def _update_variables(record: Record, config: Config) -> None:
    """Replace the environment variables that the config's `install` section keeps for a palace."""
    earlier = record.pop(_VARIABLES, None) or {}
    variables = {palace: earlier[palace] for palace in earlier if not config.is_palace(palace)}
    variables[config.palace] = config.variables_to_record()
    for palace, values in variables.items():
        if values:
            _set_entry(record, _VARIABLES, palace, values)


def _with_scope(config: Config, agent: LiveAgent, project: str | None, since: str | None) -> Record:
    """Copy the config's `install` section, adding an install for one project or for all."""
    scope = scope_of(project)
    folders = dict.fromkeys(
        [*(config.installed.get(agent.folders_key) or ()), agent.settings_folder(config)]
    )
    record = {**_without_scope(config.installed, scope), agent.folders_key: list(folders)}
    _set_entry(record, "scopes", scope, since)
    if config.pinned_palace:
        _set_entry(record, "palaces", scope, config.palace)
    return record


def _with_agent(config: Config, agent: LiveAgent, since: str | None) -> Record:
    """Copy the config's `install` section, adding an agent that has no per-project setup."""
    record = dict(config.installed)
    entry = {"folders": sorted(agent.history_roots(config)), "since": since}
    if config.pinned_palace:
        entry["palace"] = config.palace
    _set_entry(record, setups.KEY, agent.name, entry | agent.extra_install_fields(config))
    return record


def _cut_off_for_agent(config: Config, agent: LiveAgent, backfill: bool | None) -> str | None:
    """Choose the time before which an agent's sessions are not saved, or None to save them all.

    A new agent takes on a --no-backfill that holds for all of Claude Code's projects.
    """
    covered = setups.config_for_agent(config, agent.name)
    since = (covered.scopes | covered.other_scopes).get(EVERY_PROJECT, 0)
    if backfill is False and not (since and setups.entry(config, agent.name)):
        since = clock.now()
    return clock.to_iso(since) if since and not backfill else None


def plan_uninstall(config: Config, agent: LiveAgent, project: str | None) -> Plan:
    """Plan to take our hooks and MCP server out of an agent, and drop unused hourly mines."""
    edit = agent.hooks_edit(config, project, wanted=False)
    server = agent.server_edit(config, project, wanted=False)
    record = dict(config.installed)
    scope = scope_of(project)
    scopes = record.get("scopes") or {}
    folders = record.get(agent.folders_key) or []
    others = [folder for folder in folders if folder != agent.settings_folder(config)]
    agents = without(member(record, setups.KEY), agent.name)
    if not agent.folders_key:
        record = without(record, setups.KEY)
    elif others and not project:
        record[agent.folders_key] = others
    elif scope in scopes:
        record = _without_scope(record, scope)
        if project:
            _set_entry(record, "uninstalled", scope, scopes[scope])
    if not record.get("scopes"):
        record = {}
    if agents:
        shared = {key: config.installed[key] for key in _SHARED if key in config.installed}
        record |= {setups.KEY: agents} | shared
    jobs = None
    unused = _palaces_in_use(config.installed) - _palaces_in_use(record)
    if config.installed.get("cron") and (unused or not record):
        jobs = schedule.plan_removal(config, unused if record else None)
    return Plan(config, edit, server, scope, record, jobs)


def _palaces_in_use(record: Record) -> set[str | None]:
    """Collect the palaces that the installed hooks save into. None stands for the usual one."""
    named = [member(record, "palaces").get(scope) for scope in member(record, "scopes")]
    agents = member(record, setups.KEY)
    return {*named, *(member(agents, name).get("palace") for name in agents)}


def scope_of(project: str | None) -> str:
    """Return a project's resolved folder, or `EVERY_PROJECT` if none is given."""
    return platform.realpath(project) if project else EVERY_PROJECT


def _cut_off_for_scope(config: Config, project: str | None, backfill: bool | None) -> str | None:
    """Choose the time before which an install saves no sessions, or None to save them all."""
    earlier = config.scopes | config.other_scopes
    scope = closest_scope(scope_of(project), config, earlier) if project else EVERY_PROJECT
    since = earlier.get(scope, 0)
    if backfill is False and (not since or scope != scope_of(project)):
        since = clock.now()
    return clock.to_iso(since) if since and not backfill else None


def _without_scope(record: Record, scope: str) -> Record:
    """Copy the config's `install` section, dropping one project's install or the global one."""
    kept = dict(record)
    for key in ("scopes", "palaces", "uninstalled"):
        entries = kept.pop(key, None) or {}
        if others := {name: value for name, value in entries.items() if name != scope}:
            kept[key] = others
    return kept


def _set_entry(record: Record, key: str, name: str, value: object) -> None:
    """Set a value in a nested dict, first copying the inner dict, which the config may share."""
    record[key] = {**record.get(key, {}), name: value}


def _count_installations(record: Record) -> int:
    """Count the scopes and other agents that the config's `install` section lists as set up."""
    return len(member(record, "scopes")) + len(member(record, setups.KEY))


def _as_text(record: Record) -> str:
    """Format the config's `install` section as JSON, with sorted keys so that a diff is short."""
    if not record:
        return ""
    return encode_json({"install": json.loads(json.dumps(record, sort_keys=True))}).decode()


def require_runnable() -> None:
    """Raise an error unless SQLite is fit for use and hooks will be able to start mempalace."""
    require_sqlite()
    command = own_command("--version", palace=None)
    if subprocess.run(command, capture_output=True, check=False).returncode:
        raise PalaceError(
            f"Hooks would not find mempalace, because `{shell_join(command)}` fails; "
            "install the package with `pip install .` and try again."
        )
