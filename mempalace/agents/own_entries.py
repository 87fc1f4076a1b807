"""Our hooks and our MCP server as entries in an agent's settings, and whether they run."""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Iterable

from mempalace.agents.contract import LiveAgent
from mempalace.agents.settings_edit import Edit, TextEdit, json_edit, settings_in
from mempalace.core import platform
from mempalace.core.commands import FLAGS, own_command, palace_in, spelled, to_type
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError, PalaceError, describe
from mempalace.core.findings import FAULT, OK, WARNING, Finding
from mempalace.core.install_record import EVERY_PROJECT
from mempalace.core.json_lines import Record, member

SERVER = "mempalace"


def hook_command(config: Config, agent: str, name: str) -> list[str]:
    return own_command("hook", name, "--harness", agent, palace=config.pinned_palace)


def hook_line(config: Config, agent: str, name: str) -> str:
    return platform.shell_line(hook_command(config, agent, name))


def server_command(config: Config, earlier: object = None) -> list[str]:
    """It stays read-only if the user made the `earlier` entry so."""
    command = own_command("mcp", palace=config.pinned_palace)
    return command + ["--read-only"] * ("'--read-only'" in str(earlier))


def is_our_server(entry: object) -> bool:
    """However the agent lays the command out. MemPalace 3.x's server has the name too."""
    return str([*FLAGS, "mcp"])[1:-1] in str(entry)


def commands_in(entry: object) -> list[list[str]]:
    """The arguments in a server's entry, however the agent lays it out; none if there is none."""
    if not isinstance(entry, dict):
        return []
    parts = (entry.get("command"), entry.get("args"))
    return [[str(word) for part in parts if isinstance(part, list) for word in part]]


def other_palace(config: Config, commands: Iterable[list[str]], folder: str = "") -> str | None:
    """A palace other than the config's that these commands use in a folder, if there is one.

    The environment does not count, since the agent may have been started without it.
    """
    for command in commands:
        palace = platform.expanduser(palace_in(command) or config.usual_palace(folder))
        if not config.is_palace(palace):
            return palace
    return None


def astray(config: Config, check: str, path: str, palace: str, options: list[str]) -> Finding:
    """The fault for entries that use another palace. With `options`, `install` moves them."""
    fix = to_type("install", *options, palace=config.palace)
    is_for_projects = config.scopes and EVERY_PROJECT not in config.scopes
    is_narrow = is_for_projects and config.is_installed_palace and not config.is_everyday_palace
    if is_narrow and "--project" not in options:  # moving them would widen what it holds
        fix = to_type("doctor", palace=palace)
    return Finding(check, FAULT, f"{path} uses the palace {palace}, not {config.palace}", fix)


def backups(config: Config) -> str:
    """Not beside the file, where an agent may load the copy too."""
    return platform.join(config.home, "backups")


def plain_server(command: list[str]) -> Record:
    return {"command": command[0], "args": command[1:]}


def server_edit(
    config: Config,
    path: str,
    wanted: bool,
    key: str = "mcpServers",
    entry: Callable[[list[str]], Record] = plain_server,
) -> TextEdit | None:
    """For a JSON file that lists servers by name under `key`. `entry` lays our command out."""
    if not isinstance((found := settings_in(path)).get(key, {}), dict):
        raise ConfigError(f'"{key}" in {path} must be an object; fix it and try again.')
    earlier = member(found, key).get(SERVER)
    if not is_our_server(earlier) and (earlier or not wanted):
        return None

    def change(values: Record) -> None:
        servers = values.setdefault(key, {})
        if wanted:
            servers[SERVER] = member(servers, SERVER) | entry(server_command(config, earlier))
        elif servers.pop(SERVER, None) and not servers:
            del values[key]

    edit = json_edit(path, backups(config), change)
    edit.commands = commands_in(earlier)
    return edit


def check(agent: LiveAgent, config: Config) -> list[Finding]:
    """Its settings are right if installing again would leave them as they are."""
    name = agent.name
    try:
        own = Config(agent.installed_palace(config, None), scope=EVERY_PROJECT)
        hooks, server = agent.hooks_edit(own, None, True), agent.server_edit(own, None, True)
        obstacle = agent.obstacle(config)
    except (PalaceError, OSError) as error:
        return [Finding(name, FAULT, describe(error))]
    for edit in filter(None, (hooks, server)):
        if palace := other_palace(config, edit.commands):
            return [astray(config, name, edit.path, palace, ["--agent", name])]
    fix = to_type("install", "--agent", name, palace=own.named_palace)
    if hooks.changes:
        return [Finding(name, FAULT, f"our hooks are {_state(hooks)}", fix)]
    if not _runs(command := hook_command(own, name, "stop")):
        return [Finding(name, FAULT, f"this does not run: {spelled(command)}", fix)]
    if obstacle:
        return [Finding(name, FAULT, obstacle)]
    if server and server.changes:
        return [Finding(name, WARNING, f"the hooks run, but the server is {_state(server)}", fix)]
    return [Finding(name, OK, f"installed in {hooks.path}, and the hooks run")]


def hindrances(agent: LiveAgent, config: Config) -> list[Finding]:
    obstacle = "" if agent.after_install else agent.obstacle(config)  # or it is told as a step
    return [Finding("hooks", FAULT, f"no hook runs: {obstacle}")] * bool(obstacle)


def _state(edit: Edit) -> str:
    return f"{'out of date in' if edit.commands else 'missing from'} {edit.path}"


def _runs(command: list[str]) -> bool:
    try:
        result = subprocess.run([*command, "--check"], input=b"{}", capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return result.returncode == 0 and result.stdout.startswith(b"{")
