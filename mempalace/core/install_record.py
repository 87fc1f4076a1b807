"""Reads what `install` recorded in `config.json`: the projects that it covers, and their palaces.

A scope is a project's folder, or `EVERY_PROJECT`. Its cut-off is the time before which its sessions
are left out, or 0.
"""

from collections.abc import Callable
from typing import Any

from mempalace.core import clock
from mempalace.core.config_file import ConfigFile

EVERY_PROJECT = "*"


class InstallRecord:
    """The `install` object of `config.json`, checked and parsed."""

    def __init__(self, file: ConfigFile) -> None:
        self._file = file
        self.values: dict[str, Any] = file.get("install", {})
        self.cut_offs = self._read_cut_offs("scopes")
        self.uninstalled_cut_offs = self._read_cut_offs("uninstalled")
        self.scope_palaces = {scope: str(path) for scope, path in self._object("palaces").items()}
        agents = self._object("agents")
        # An agent that was given no palace has "".
        self.agent_palaces = [file.get("palace", "", file.get(name, {}, agents)) for name in agents]

    @property
    def palace_for_all_projects(self) -> str | None:
        """The palace that `install` recorded for all projects, or None.

        It is Claude Code's, or else the first other agent's if every agent was given one.
        """
        if EVERY_PROJECT in self.cut_offs:
            return self.scope_palaces.get(EVERY_PROJECT)
        return self.agent_palaces[0] if self.agent_palaces and all(self.agent_palaces) else None

    def variables(self, is_palace: Callable[[str], bool]) -> dict[str, str]:
        """Return the environment variables recorded for the palace that `is_palace` accepts."""
        by_palace = self._object("variables")
        for palace in filter(is_palace, by_palace):
            variables: dict[str, Any] = self._file.get(palace, {}, by_palace)
            return {name: str(value) for name, value in variables.items()}
        return {}

    def _read_cut_offs(self, key: str) -> dict[str, int]:
        """Parse a map of project folders to the times before which their sessions are left out."""
        times = self._object(key)
        if any(since is not None and clock.parse(since) is None for since in times.values()):
            raise self._file.invalid(key, "an object that maps folders to an ISO time or null")
        return {scope: clock.parse(since) or 0 for scope, since in times.items()}

    def _object(self, key: str) -> dict[str, Any]:
        """Read the JSON object under a key of the `install` record, or an empty one."""
        return self._file.get(key, {}, self.values)
