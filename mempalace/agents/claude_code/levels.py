"""Claude Code's settings at every level, as they hold in a project, and what they turn off."""

import os
from contextlib import suppress
from glob import escape, glob

from mempalace.core import platform
from mempalace.core.config import Config, folder_from
from mempalace.core.errors import ConfigError
from mempalace.core.files import read_json_object
from mempalace.core.json_lines import Record, member, objects, text
from mempalace.core.project_folders import find_project

PLUGIN = "mempalace@mempalace"

_Level = tuple[str, Record]  # a file, and what it holds


def managed_folder() -> str:
    """Return the folder in which an administrator sets policy for Claude Code."""
    usual = "/Library/Application Support/ClaudeCode" if platform.IS_MACOS else "/etc/claude-code"
    return folder_from(
        "MEMPALACE_CLAUDE_POLICY", "C:/Program Files/ClaudeCode" if platform.IS_WINDOWS else usual
    )


class Levels:
    """The user's, a project's and the managed settings, the strongest last.

    With no project, only the files that hold everywhere are read. A file that does not parse counts
    as empty, as it does for the client.
    """

    def __init__(self, config: Config, project: str | None) -> None:
        self._config, self._project = config, project
        folder = managed_folder()
        self._managed = _read_levels(
            f"{folder}/managed-settings.json",
            *sorted(map(platform.slashed, glob(f"{escape(folder)}/managed-settings.d/*.json"))),
            f"{config.claude_folder}/remote-settings.json",
        )
        names = ("settings.json", "settings.local.json") if project else ()
        own = (f"{project}/.claude/{name}" for name in names)
        self.all = [*_read_levels(f"{config.claude_folder}/settings.json", *own), *self._managed]

    @property
    def has_plugin(self) -> bool:
        """True if the settings enable the mempalace plugin."""
        return bool(_winning_value(self.all, "enabledPlugins", PLUGIN)[1])

    def is_managed(self, path: str) -> bool:
        """True if a settings file is an administrator's."""
        return path in dict(self._managed)

    def why_no_hooks(self, from_plugin: bool, is_managed: bool = False) -> str | None:
        """Name the setting that turns off our hooks, or our plugin's, or return None."""
        is_forced = is_managed or (
            from_plugin and _winning_value(self._managed, "enabledPlugins", PLUGIN)[1]
        )
        path, is_off = _winning_value(self._managed if is_forced else self.all, "disableAllHooks")
        if is_off:
            return f"disableAllHooks is set in {path}"
        path, is_limited = _winning_value(self._managed, "allowManagedHooksOnly")
        if is_limited and not is_forced:
            return f"allowManagedHooksOnly is set in {path}"
        return None if from_plugin or is_managed else self._why_plugins_only("hooks")

    def why_no_server(self, command: list[str] | None) -> str | None:
        """Name the setting that turns off our server, if any. The plugin's has no `command`."""
        name = "mempalace" if command else "plugin:mempalace:mempalace"
        if os.path.isfile(path := f"{managed_folder()}/managed-mcp.json"):
            is_listed = name in member(_read_levels(path)[0][1], "mcpServers")
            return None if is_listed else f"only the servers in {path} are allowed"
        prefix = "mcp__" + name.replace(":", "_")
        all_tools = {prefix, f"{prefix}__*", "mcp__*"}
        for path, values in self.all:
            if any(
                _matches_server(each, name, command)
                for each in objects(values.get("deniedMcpServers"))
            ):
                return f"deniedMcpServers in {path} has it"
            denied = member(values, "permissions").get("deny")
            if isinstance(denied, list) and all_tools.intersection(map(str, denied)):
                return f"permissions.deny in {path} has all of its tools"
        return (
            self._why_not_allowed(name, command)
            or (command and self._why_plugins_only("mcp"))
            or self._why_switched_off(name)
        )

    def _why_not_allowed(self, name: str, command: list[str] | None) -> str | None:
        """Name the `allowedMcpServers` setting that leaves our server out, or return None."""
        is_limited = _winning_value(self._managed, "allowManagedMcpServersOnly")[1]
        levels = self._managed if is_limited else self.all
        path, listed = _winning_value(levels, "allowedMcpServers")
        allowed = [
            each for _, values in levels for each in objects(values.get("allowedMcpServers"))
        ]
        by_command = [each for each in allowed if "serverCommand" in each]  # then no name counts
        if listed is None or any(
            _matches_server(each, name, command) for each in by_command or allowed
        ):
            return None
        return f"allowedMcpServers in {path} lacks it"

    def _why_plugins_only(self, kind: str) -> str | None:
        """Name the policy that allows this kind of extension only from plugins, if any."""
        path, kinds = _winning_value(self._managed, "strictPluginOnlyCustomization")
        is_set = kinds is True or (isinstance(kinds, list) and kind in kinds)
        return f"strictPluginOnlyCustomization is set in {path}" if is_set else None

    def _why_switched_off(self, name: str) -> str | None:
        """Say where the user has disabled our MCP server for this project, or return None."""
        if not self._project:
            return None
        ((path, state),) = _read_levels(self._config.claude_state_file)
        root = find_project(self._project, self._config).root
        disabled = member(member(state, "projects"), root).get("disabledMcpServers")
        is_off = isinstance(disabled, list) and name in disabled
        return f"it is disabled for {root} in {path}, and /mcp enables it" if is_off else None


def plugin_installations(config: Config) -> list[Record]:
    """List Claude Code's records of where our plugin is installed."""
    ((_, noted),) = _read_levels(f"{config.claude_folder}/plugins/installed_plugins.json")
    return objects(member(noted, "plugins").get(PLUGIN))


def plugin_projects(config: Config) -> list[str]:
    """List the projects in which our plugin is on, or none if it is on everywhere."""
    if Levels(config, None).has_plugin:
        return []
    folders = [text(each.get("projectPath")) for each in plugin_installations(config)]
    found = map(platform.realpath, filter(None, [*folders, config.project_folder]))
    return [folder for folder in dict.fromkeys(found) if Levels(config, folder).has_plugin]


def _read_levels(*paths: str) -> list[_Level]:
    """Read each file's settings, as empty if it is missing or invalid."""
    levels = dict.fromkeys(paths, Record())
    for path in paths:
        with suppress(ConfigError, OSError):
            levels[path] = read_json_object(path)
    return list(levels.items())


def _winning_value(levels: list[_Level], key: str, inner: str = "") -> tuple[str, object]:
    """Return the strongest settings file that sets a key, and the value, or ("", None)."""
    for path, values in reversed(levels):
        if (value := member(values, key).get(inner) if inner else values.get(key)) is not None:
            return path, value
    return "", None


def _matches_server(entry: Record, name: str, command: list[str] | None) -> bool:
    """True if an entry in a list of allowed or denied servers has this name or command."""
    return entry.get("serverName") == name or entry.get("serverCommand", False) == command
