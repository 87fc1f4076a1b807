"""Registers the MCP server where `claude mcp add` would, without needing `claude` on the PATH."""

from mempalace.agents.hook_table import command_of, split_command
from mempalace.agents.settings_edit import SettingsEdit
from mempalace.core import platform
from mempalace.core.commands import FLAGS, own_command
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError
from mempalace.core.files import read_json_object
from mempalace.core.json_lines import Record
from mempalace.core.project_folders import find_project

NAME = "mempalace"


def edit(config: Config, project: str | None, wanted: bool) -> SettingsEdit | None:
    """Plan adding or removing our MCP server in Claude Code's settings.

    Return None if another server has our name, or if there is nothing to remove.
    """
    change = SettingsEdit(config.claude_state_file, platform.join(config.home, "backups"))
    # The client files a project's servers under its repository.
    root = find_project(platform.realpath(project), config).root if project else None
    servers = _servers(change.after, change.path, root)
    if _is_ours(servers.get(NAME)):
        change.commands = [split_command(command_of(servers[NAME]))]
    if not change.commands and (NAME in servers or not wanted):
        return None
    if wanted:
        command, *arguments = own_command("mcp", palace=config.pinned_palace)
        entry = servers.setdefault(NAME, {"type": "stdio"})
        if "--read-only" in entry.get("args", ()):
            arguments.append("--read-only")
        entry.update(command=command, args=arguments)
    else:
        del servers[NAME]
        if not servers and not project:
            del change.after["mcpServers"]
    return change


def registered(path: str, projects: list[str | None]) -> list[str] | None:
    """Return our server's command from the first of these projects with one. None is global."""
    state = read_json_object(path)
    entries = (_servers(state, path, each).get(NAME) for each in projects)
    entry = next(filter(_is_ours, entries), None)
    return [str(entry.get("command")), *map(str, entry["args"])] if entry else None


def _servers(state: Record, path: str, project: str | None) -> Record:
    """Return a project's table of servers, or the global one, making it if it is missing."""
    for key in ("projects", project, "mcpServers") if project else ("mcpServers",):
        state = state.setdefault(key, {})
        if not isinstance(state, dict):
            raise ConfigError(f'"{key}" in {path} must be an object; fix it and try again.')
    return state


def _is_ours(entry: object) -> bool:
    """True if an MCP server's entry has the arguments that `install` writes."""
    arguments = entry.get("args") if isinstance(entry, dict) else None
    return isinstance(arguments, list) and arguments[: len(FLAGS) + 1] == [*FLAGS, "mcp"]
