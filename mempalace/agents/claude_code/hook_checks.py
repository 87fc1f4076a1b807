"""Checks that Claude Code has our hooks and our server, and that they start."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable, Iterator

from mempalace.agents import own_entries
from mempalace.agents.claude_code import hook_settings, mcp_settings
from mempalace.agents.claude_code.levels import Levels, plugin_installations, plugin_projects
from mempalace.agents.hook_table import split_command
from mempalace.core import platform, project_folders
from mempalace.core.commands import spelled, to_type
from mempalace.core.config import Config, child_environment
from mempalace.core.errors import PalaceError
from mempalace.core.files import is_within, read_json_object
from mempalace.core.findings import FAULT, OK, WARNING, Finding
from mempalace.core.install_record import EVERY_PROJECT

_REPEAT = b'{"stop_hook_active": true}'  # a hook answers this at once, and touches nothing
_Command = str | list[str]
_Entries = tuple[str, list[list[str]], str]  # where they are, their commands, and their scope


def hooks(config: Config) -> Finding:
    """As they are in the current folder, and in each project that was set up by itself."""
    if astray := _astray(config, "hooks", _hook_commands):
        return astray
    found = [each for folder in _folders(config) if (each := _hooks_in(config, folder))]
    if found:
        return min(found, key=lambda each: (FAULT, WARNING, OK).index(each.state))
    if palace := _palace_instead(config):
        detail = f"installed for the palace {palace}, not {config.palace}"
        return Finding("hooks", FAULT, detail, to_type("doctor", palace=palace))
    scope = _chosen_scope(config)
    path = hook_settings.settings_path(config, None if scope == EVERY_PROJECT else scope)
    return Finding("hooks", FAULT, f"none of ours in {path}", _install(scope))


def server(config: Config) -> Finding:
    fix, found = None if _palace_instead(config) else _install(_chosen_scope(config)), []
    try:
        if astray := _astray(config, "mcp", _server_commands):
            return astray
        for folder in _folders(config):
            levels, command = Levels(config, folder), _server_in(config, folder)
            ways = [*[command] * bool(command), *[None] * levels.has_plugin]
            if ways and all(reasons := [levels.why_no_server(way) for way in ways]):
                return _without_server(str(reasons[0]))
            found += ways
    except PalaceError as error:
        return Finding("mcp", WARNING, str(error))
    if not found:
        return Finding("mcp", WARNING, "not registered, so Claude cannot search", fix)
    if not (command := found[0]):
        return Finding("mcp", OK, "from the plugin")
    if not _answers(command, b"", b""):
        return Finding("mcp", FAULT, f"this does not run: {spelled(command)}", fix)
    return Finding("mcp", OK, "registered, and it starts")


def hindrances(config: Config, project: str | None) -> list[Finding]:
    folder = platform.realpath(project or platform.getcwd())
    levels, command = Levels(config, folder), _server_in(config, folder)
    found = [_without_hooks(why)] if (why := levels.why_no_hooks(from_plugin=False)) else []
    return found + (
        [_without_server(why)] if command and (why := levels.why_no_server(command)) else []
    )


def _folders(config: Config) -> list[str]:
    folders = [platform.realpath(platform.getcwd()), *config.scopes, *plugin_projects(config)]
    return [folder for folder in dict.fromkeys(folders) if folder != EVERY_PROJECT]


def _palace_instead(config: Config) -> str | None:
    """If every `install` was for another palace, one of those."""
    scopes = () if config.scopes else config.installed.get("scopes") or ()
    return next((config.recorded_palace(s) or config.usual_palace(s) for s in scopes), None)


def _astray(
    config: Config, check: str, entries_in: Callable[[Config, str], Iterator[_Entries]]
) -> Finding | None:
    """A fault if entries of ours use another palace, in a folder that this one is for."""
    scopes = config.scopes
    for folder in _folders(config):
        if not scopes or project_folders.closest_scope(folder, config, scopes) in scopes:
            for path, commands, scope in entries_in(config, folder):
                if palace := own_entries.other_palace(config, commands, folder):
                    return own_entries.astray(config, check, path, palace, _options(scope))
    return None


def _hook_commands(config: Config, folder: str) -> Iterator[_Entries]:
    """The plugin's hooks name no palace, and give way to any others."""
    levels, everywhere = Levels(config, folder), hook_settings.settings_path(config, None)
    found = {path: hook_settings.our_commands(values).values() for path, values in levels.all}
    for path, commands in found.items():
        yield path, [*map(split_command, commands)], EVERY_PROJECT if path == everywhere else folder
    if levels.has_plugin and not any(found.values()):
        yield "the plugin", [[]], EVERY_PROJECT if Levels(config, None).has_plugin else folder


def _server_commands(config: Config, folder: str) -> Iterator[_Entries]:
    if command := _server_in(config, folder):
        is_wide = command == mcp_settings.registered(config.claude_state_file, [None])
        yield config.claude_state_file, [command], EVERY_PROJECT if is_wide else folder


def _hooks_in(config: Config, folder: str) -> Finding | None:
    levels, everywhere = Levels(config, folder), hook_settings.settings_path(config, None)
    try:
        for path in (everywhere, hook_settings.settings_path(config, folder)):
            read_json_object(path)
    except PalaceError as error:
        return Finding("hooks", FAULT, str(error))
    for path, values in levels.all:
        if commands := hook_settings.our_commands(values):
            if why := levels.why_no_hooks(from_plugin=False, is_managed=levels.is_managed(path)):
                return _without_hooks(why)
            fix = _install(EVERY_PROJECT if path == everywhere else folder)
            return _installed_hooks(config, path, commands, fix)
    if not levels.has_plugin:
        return None
    why = levels.why_no_hooks(from_plugin=True)
    return _without_hooks(why) if why else _plugin_hooks(config)


def _plugin_hooks(config: Config) -> Finding:
    """Its launcher is a shell script, which only the client knows how to run on Windows."""
    for each in () if platform.IS_WINDOWS else plugin_installations(config):
        command = [f"{each.get('installPath')}/hooks/run", "hook", "session-start"]
        if os.path.isfile(command[0]) and not _answers(command, _REPEAT, b"{}"):
            return Finding("hooks", FAULT, "the plugin finds no installation", "pipx install .")
    return Finding("hooks", OK, "from the plugin")


def _server_in(config: Config, folder: str) -> list[str] | None:
    root = project_folders.find_project(folder, config).root
    return mcp_settings.registered(config.claude_state_file, [root, None])


def _without_hooks(reason: str) -> Finding:
    return Finding("hooks", FAULT, f"no hook runs, so only `mine` saves: {reason}")


def _without_server(reason: str) -> Finding:
    return Finding("mcp", WARNING, f"the server is off, so Claude cannot search: {reason}")


def _chosen_scope(config: Config) -> str:
    """Advice must not widen what is saved."""
    if not config.scopes or EVERY_PROJECT in config.scopes:
        return EVERY_PROJECT
    return next((s for s in config.scopes if is_within(platform.getcwd(), s)), min(config.scopes))


def _install(scope: str) -> str:
    return to_type("install", *_options(scope))


def _options(scope: str) -> list[str]:
    return [] if scope == EVERY_PROJECT else ["--project", scope]


def _installed_hooks(config: Config, path: str, commands: dict[str, _Command], fix: str) -> Finding:
    if absent := [event for event, _, _ in hook_settings.SAVING_HOOKS if event not in commands]:
        return Finding("hooks", FAULT, f"{', '.join(absent)} missing from {path}", fix)
    for command in {str(each): each for each in commands.values()}.values():
        if not _answers(command, _REPEAT, b"{}"):
            line = command if isinstance(command, str) else spelled(command)
            return Finding("hooks", FAULT, f"this does not run: {line}", fix)
    absent = [event for event, _, _ in hook_settings.RECALL_HOOKS if event not in commands]
    if absent and config.recall_moments:
        lacks = f"saving works, but unasked recall lacks {', '.join(absent)} in {path}"
        return Finding("hooks", WARNING, lacks, fix)
    return Finding("hooks", OK, f"installed in {path}, and they run")


def _answers(command: _Command, given: bytes, expected: bytes) -> bool:
    """With recall off, or the server would make a socket for it."""
    try:
        result = subprocess.run(
            command,
            shell=isinstance(command, str),
            input=given,
            env=child_environment() | {"MEMPAL_RECALL": "0"},
            capture_output=True,
            timeout=30,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return result.returncode == 0 and result.stdout.strip() == expected
