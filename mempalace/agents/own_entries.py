"""Builds our hook and MCP server entries for an agent's settings, and checks that they run."""

import subprocess
from collections.abc import Callable, Iterable

from mempalace.agents.contract import LiveAgent
from mempalace.agents.settings_edit import Edit, TextEdit, json_edit, read_settings
from mempalace.core import platform
from mempalace.core.commands import FLAGS, own_command, palace_in, shell_join, to_type
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError, PalaceError, describe
from mempalace.core.findings import FAULT, OK, WARNING, Finding
from mempalace.core.install_record import EVERY_PROJECT
from mempalace.core.json_lines import Record, member

SERVER = "mempalace"


def hook_command(config: Config, agent: str, name: str) -> list[str]:
    """Build the arguments that run one of our hooks for an agent."""
    return own_command("hook", name, "--harness", agent, palace=config.pinned_palace)


def hook_line(config: Config, agent: str, name: str) -> str:
    """Build the shell command line that runs one of our hooks for an agent."""
    return platform.shell_line(hook_command(config, agent, name))


def server_command(config: Config, earlier: object = None) -> list[str]:
    """Build the arguments that start our MCP server, read-only if the `earlier` entry was."""
    command = own_command("mcp", palace=config.pinned_palace)
    return [*command, "--read-only"] if "'--read-only'" in str(earlier) else command


def is_our_server(entry: object) -> bool:
    """True if a server's entry, in any layout, is ours and not MemPalace 3.x's namesake."""
    return str([*FLAGS, "mcp"])[1:-1] in str(entry)


def commands_in(entry: object) -> list[list[str]]:
    """Return a list of the one command in an MCP server's entry, or [] if there is no entry."""
    if not isinstance(entry, dict):
        return []
    parts = (entry.get("command"), entry.get("args"))
    return [[str(word) for part in parts if isinstance(part, list) for word in part]]


def other_palace(config: Config, commands: Iterable[list[str]], folder: str = "") -> str | None:
    """Find a palace other than the config's that these commands would use in a folder.

    The environment does not count, since the agent may have been started without it.
    """
    for command in commands:
        palace = platform.expanduser(palace_in(command) or config.usual_palace(folder))
        if not config.is_palace(palace):
            return palace
    return None


def wrong_palace_fault(
    config: Config, check: str, path: str, palace: str, options: list[str]
) -> Finding:
    """Build the `doctor` fault, and its fix, for a settings file that uses another palace."""
    fix = to_type("install", *options, palace=config.palace)
    is_for_projects = config.scopes and EVERY_PROJECT not in config.scopes
    is_narrow = is_for_projects and config.is_installed_palace and not config.is_everyday_palace
    if is_narrow and "--project" not in options:  # moving them would widen what it holds
        fix = to_type("doctor", palace=palace)
    return Finding(check, FAULT, f"{path} uses the palace {palace}, not {config.palace}", fix)


def backup_folder(config: Config) -> str:
    """Return the folder for copies of settings. Beside the file, an agent might load them."""
    return platform.join(config.home, "backups")


def plain_server_entry(command: list[str]) -> Record:
    """Lay out a server's command in the usual way, as `command` and `args`."""
    return {"command": command[0], "args": command[1:]}


def server_edit(
    config: Config,
    path: str,
    wanted: bool,
    key: str = "mcpServers",
    entry: Callable[[list[str]], Record] = plain_server_entry,
) -> TextEdit | None:
    """Plan adding or removing our server in a JSON file that lists servers under `key`.

    `entry` lays our command out. The result is None if the name is taken, or nothing is to remove.
    """
    found = read_settings(path)
    if not isinstance(found.get(key, {}), dict):
        raise ConfigError(f'"{key}" in {path} must be an object; fix it and try again.')
    earlier = member(found, key).get(SERVER)
    if not is_our_server(earlier) and (earlier or not wanted):
        return None

    def change(values: Record) -> None:
        """Add our MCP server to the file's parsed settings, or remove it, in place."""
        servers = values.setdefault(key, {})
        if wanted:
            servers[SERVER] = member(servers, SERVER) | entry(server_command(config, earlier))
        elif servers.pop(SERVER, None) and not servers:
            del values[key]

    edit = json_edit(path, backup_folder(config), change)
    edit.commands = commands_in(earlier)
    return edit


def check(agent: LiveAgent, config: Config) -> list[Finding]:
    """Check an agent's hooks and server: they run, and installing again would change nothing."""
    name = agent.name
    try:
        own = Config(agent.installed_palace(config, None), scope=EVERY_PROJECT)
        hooks, server = agent.hooks_edit(own, None, True), agent.server_edit(own, None, True)
        obstacle = agent.obstacle(config)
    except (PalaceError, OSError) as error:
        return [Finding(name, FAULT, describe(error))]
    for edit in filter(None, (hooks, server)):
        if palace := other_palace(config, edit.commands):
            return [wrong_palace_fault(config, name, edit.path, palace, ["--agent", name])]
    fix = to_type("install", "--agent", name, palace=own.named_palace)
    if hooks.changes:
        return [Finding(name, FAULT, f"our hooks are {_describe_problem(hooks)}", fix)]
    if not _hook_runs(command := hook_command(own, name, "stop")):
        return [Finding(name, FAULT, f"this does not run: {shell_join(command)}", fix)]
    if obstacle:
        return [Finding(name, FAULT, obstacle)]
    if server and server.changes:
        return [
            Finding(
                name, WARNING, f"the hooks run, but the server is {_describe_problem(server)}", fix
            )
        ]
    return [Finding(name, OK, f"installed in {hooks.path}, and the hooks run")]


def blocking_settings(agent: LiveAgent, config: Config) -> list[Finding]:
    """Report a fault if something stops the agent running our hooks.

    Nothing is reported for an agent whose `install` already shows the user a step to take.
    """
    obstacle = "" if agent.after_install else agent.obstacle(config)  # else it is shown as a step
    return [Finding("hooks", FAULT, f"no hook runs: {obstacle}")] if obstacle else []


def _describe_problem(edit: Edit) -> str:
    """Say whether our entries are out of date in an edit's file, or missing from it."""
    return f"{'out of date in' if edit.commands else 'missing from'} {edit.path}"


def _hook_runs(command: list[str]) -> bool:
    """True if a hook command starts and answers `--check` with JSON."""
    try:
        result = subprocess.run([*command, "--check"], input=b"{}", capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return result.returncode == 0 and result.stdout.startswith(b"{")
