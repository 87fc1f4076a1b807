"""Checks that Claude Code has our hooks and our server, and that they start."""

import os
import subprocess
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mempalace.agents import own_entries
from mempalace.agents.claude_code import hook_settings, mcp_settings
from mempalace.agents.claude_code.levels import Levels, plugin_installations, plugin_projects
from mempalace.agents.hook_table import split_command
from mempalace.core import platform, project_folders
from mempalace.core.commands import shell_join, to_type
from mempalace.core.config import Config, child_environment
from mempalace.core.errors import PalaceError
from mempalace.core.files import is_within, read_json_object
from mempalace.core.findings import FAULT, OK, WARNING, Finding
from mempalace.core.install_record import EVERY_PROJECT

_REPEAT = b'{"stop_hook_active": true}'  # a hook answers this at once, and touches nothing
_Command = str | list[str]


class _Entries(NamedTuple):
    """Our hooks, or our server, in one settings file."""

    path: str
    commands: list[list[str]]
    scope: str


def check_hooks(config: Config) -> Finding:
    """Check our hooks in the current folder and each installed project. Report the worst."""
    if astray := _find_wrong_palace(config, "hooks", _hook_commands):
        return astray
    found = [
        each for folder in _folders_to_check(config) if (each := _check_hooks_in(config, folder))
    ]
    if found:
        return min(found, key=lambda each: (FAULT, WARNING, OK).index(each.state))
    if palace := _palace_instead(config):
        detail = f"installed for the palace {palace}, not {config.palace}"
        return Finding("hooks", FAULT, detail, to_type("doctor", palace=palace))
    scope = _scope_to_advise(config)
    path = hook_settings.settings_path(config, None if scope == EVERY_PROJECT else scope)
    return Finding("hooks", FAULT, f"none of ours in {path}", _install_command(scope))


def check_server(config: Config) -> Finding:
    """Check that our MCP server is registered, allowed and for this palace, and that it starts."""
    fix = None if _palace_instead(config) else _install_command(_scope_to_advise(config))
    found = []
    try:
        if astray := _find_wrong_palace(config, "mcp", _server_commands):
            return astray
        for folder in _folders_to_check(config):
            levels, command = Levels(config, folder), _server_command(config, folder)
            ways: list[list[str] | None] = [command] if command else []
            if levels.has_plugin:
                ways.append(None)  # the plugin's server has no command of ours
            if ways and all(reasons := [levels.why_no_server(way) for way in ways]):
                return _server_off_warning(str(reasons[0]))
            found += ways
    except PalaceError as error:
        return Finding("mcp", WARNING, str(error))
    if not found:
        return Finding("mcp", WARNING, "not registered, so Claude cannot search", fix)
    if not (command := found[0]):
        return Finding("mcp", OK, "from the plugin")
    if not _answers(command, b"", b""):
        return Finding("mcp", FAULT, f"this does not run: {shell_join(command)}", fix)
    return Finding("mcp", OK, "registered, and it starts")


def blocking_settings(config: Config, project: str | None) -> list[Finding]:
    """Report the settings that turn our hooks or our server off in a project."""
    folder = platform.realpath(project or platform.getcwd())
    levels, command = Levels(config, folder), _server_command(config, folder)
    found = [_hooks_off_fault(why)] if (why := levels.why_no_hooks(from_plugin=False)) else []
    if command and (why := levels.why_no_server(command)):
        found.append(_server_off_warning(why))
    return found


def _folders_to_check(config: Config) -> list[str]:
    """List the current folder, and each project that has our hooks or our plugin by itself."""
    folders = [platform.realpath(platform.getcwd()), *config.scopes, *plugin_projects(config)]
    return [folder for folder in dict.fromkeys(folders) if folder != EVERY_PROJECT]


def _palace_instead(config: Config) -> str | None:
    """Return another palace that `install` was run for, if it was never run for this one."""
    scopes = () if config.scopes else config.installed.get("scopes") or ()
    return next((config.recorded_palace(s) or config.usual_palace(s) for s in scopes), None)


def _find_wrong_palace(
    config: Config, check: str, entries_in: Callable[[Config, str], Iterator[_Entries]]
) -> Finding | None:
    """Return a fault if our hooks or server use another palace where this one should be used."""
    scopes = config.scopes
    for folder in _folders_to_check(config):
        if not scopes or project_folders.closest_scope(folder, config, scopes) in scopes:
            for path, commands, scope in entries_in(config, folder):
                if palace := own_entries.other_palace(config, commands, folder):
                    return own_entries.wrong_palace_fault(
                        config, check, path, palace, _install_options(scope)
                    )
    return None


def _hook_commands(config: Config, folder: str) -> Iterator[_Entries]:
    """Yield our hook commands in each settings file for a folder, or else the plugin's entry.

    The plugin's hooks name no palace, so its entry has an empty command.
    """
    levels, everywhere = Levels(config, folder), hook_settings.settings_path(config, None)
    found = {path: hook_settings.our_commands(values).values() for path, values in levels.all}
    for path, commands in found.items():
        scope = EVERY_PROJECT if path == everywhere else folder
        yield _Entries(path, list(map(split_command, commands)), scope)
    if levels.has_plugin and not any(found.values()):
        scope = EVERY_PROJECT if Levels(config, None).has_plugin else folder
        yield _Entries("the plugin", [[]], scope)


def _server_commands(config: Config, folder: str) -> Iterator[_Entries]:
    """Yield our server's entry for a folder, if it has one."""
    if command := _server_command(config, folder):
        is_wide = command == mcp_settings.registered(config.claude_state_file, [None])
        yield _Entries(config.claude_state_file, [command], EVERY_PROJECT if is_wide else folder)


def _check_hooks_in(config: Config, folder: str) -> Finding | None:
    """Check that our hooks are enabled and run in one folder. None if it has none of ours."""
    levels, everywhere = Levels(config, folder), hook_settings.settings_path(config, None)
    try:
        for path in (everywhere, hook_settings.settings_path(config, folder)):
            read_json_object(path)
    except PalaceError as error:
        return Finding("hooks", FAULT, str(error))
    for path, values in levels.all:
        if commands := hook_settings.our_commands(values):
            if why := levels.why_no_hooks(from_plugin=False, is_managed=levels.is_managed(path)):
                return _hooks_off_fault(why)
            fix = _install_command(EVERY_PROJECT if path == everywhere else folder)
            return _check_commands(config, path, commands, fix)
    if not levels.has_plugin:
        return None
    why = levels.why_no_hooks(from_plugin=True)
    return _hooks_off_fault(why) if why else _check_plugin(config)


def _check_plugin(config: Config) -> Finding:
    """Check that the plugin's launcher finds an installation of mempalace."""
    # The launcher is a shell script, which only the client knows how to run on Windows.
    installations = [] if platform.IS_WINDOWS else plugin_installations(config)
    for each in installations:
        command = [f"{each.get('installPath')}/hooks/run", "hook", "session-start"]
        if os.path.isfile(command[0]) and not _answers(command, _REPEAT, b"{}"):
            return Finding("hooks", FAULT, "the plugin finds no installation", "pipx install .")
    return Finding("hooks", OK, "from the plugin")


def _server_command(config: Config, folder: str) -> list[str] | None:
    """Return the command that our server is registered with for a folder, if any."""
    root = project_folders.find_project(folder, config).root
    return mcp_settings.registered(config.claude_state_file, [root, None])


def _hooks_off_fault(reason: str) -> Finding:
    """Build the `doctor` fault that says why none of our hooks runs."""
    return Finding("hooks", FAULT, f"no hook runs, so only `mine` saves: {reason}")


def _server_off_warning(reason: str) -> Finding:
    """Build the `doctor` warning that says why our MCP server is turned off."""
    return Finding("mcp", WARNING, f"the server is off, so Claude cannot search: {reason}")


def _scope_to_advise(config: Config) -> str:
    """Choose the project, or all, for a suggested `install`, so it won't widen what is saved."""
    if not config.scopes or EVERY_PROJECT in config.scopes:
        return EVERY_PROJECT
    return next((s for s in config.scopes if is_within(platform.getcwd(), s)), min(config.scopes))


def _install_command(scope: str) -> str:
    """Return the `mempalace install` command line for one project, or for all."""
    return to_type("install", *_install_options(scope))


def _install_options(scope: str) -> list[str]:
    """Return the options of `install` for a scope: `--project DIR`, or none for all projects."""
    return [] if scope == EVERY_PROJECT else ["--project", scope]


def _check_commands(config: Config, path: str, commands: dict[str, _Command], fix: str) -> Finding:
    """Check that a settings file has a hook for each event, and that each runs."""
    if absent := [event for event, _, _ in hook_settings.SAVING_HOOKS if event not in commands]:
        return Finding("hooks", FAULT, f"{', '.join(absent)} missing from {path}", fix)
    for command in {str(each): each for each in commands.values()}.values():
        if not _answers(command, _REPEAT, b"{}"):
            line = command if isinstance(command, str) else shell_join(command)
            return Finding("hooks", FAULT, f"this does not run: {line}", fix)
    absent = [event for event, _, _ in hook_settings.RECALL_HOOKS if event not in commands]
    if absent and config.recall_moments:
        lacks = f"saving works, but unasked recall lacks {', '.join(absent)} in {path}"
        return Finding("hooks", WARNING, lacks, fix)
    return Finding("hooks", OK, f"installed in {path}, and they run")


def _answers(command: _Command, given: bytes, expected: bytes) -> bool:
    """True if a command, `given` this input, succeeds and prints what is `expected`."""
    try:
        result = subprocess.run(
            command,
            shell=isinstance(command, str),
            input=given,
            env=child_environment() | {"MEMPAL_RECALL": "0"},  # or the server makes a socket
            capture_output=True,
            timeout=30,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return result.returncode == 0 and result.stdout.strip() == expected
