"""Registers the MCP server where `claude mcp add` would, without needing `claude` on the PATH."""

from __future__ import annotations

import copy
from typing import Any

from mempalace.core.errors import ConfigError
from mempalace.core.files import read_json_object
from mempalace.install.command import own_command
from mempalace.install.marks import FLAGS
from mempalace.install.settings import Edit

NAME = "mempalace"


def with_server(path: str, project: str | None, palace: str | None) -> Edit | None:
    """None if another program's server has our name."""
    before = read_json_object(path)
    after = copy.deepcopy(before)
    servers = _servers(after, path, project)
    if NAME in servers and not _is_ours(servers[NAME]):
        return None
    command, *arguments = own_command("mcp", palace=palace)
    is_update = NAME in servers
    entry = servers.setdefault(NAME, {"type": "stdio"})
    if "--read-only" in entry.get("args", ()):
        arguments.append("--read-only")
    entry.update(command=command, args=arguments)
    return Edit(path, before, after, is_update)


def without_server(path: str, project: str | None) -> Edit:
    before = read_json_object(path)
    after = copy.deepcopy(before)
    servers = _servers(after, path, project)
    if not _is_ours(servers.get(NAME)):
        return Edit(path, before, before)
    del servers[NAME]
    if not servers and not project:
        del after["mcpServers"]
    return Edit(path, before, after)


def registered(path: str, projects: list[str | None]) -> list[str] | None:
    """The command of our server, as the first of these scopes that has it gives it."""
    state = read_json_object(path)
    entry = next(
        filter(_is_ours, (_servers(state, path, each).get(NAME) for each in projects)), None
    )
    return [str(entry.get("command")), *map(str, entry["args"])] if entry else None


def _servers(state: dict[str, Any], path: str, project: str | None) -> dict[str, Any]:
    for key in ("projects", project, "mcpServers") if project else ("mcpServers",):
        state = state.setdefault(key, {})
        if not isinstance(state, dict):
            raise ConfigError(f'"{key}" in {path} must be an object; fix it and try again.')
    return state


def _is_ours(entry: object) -> bool:
    arguments = entry.get("args") if isinstance(entry, dict) else None
    return isinstance(arguments, list) and arguments[: len(FLAGS) + 1] == [*FLAGS, "mcp"]
