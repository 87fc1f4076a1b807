"""Checks that Claude Code has our hooks and our server, and that they start."""

from __future__ import annotations

import subprocess

from mempalace.agents.claude_code import hook_settings, mcp_settings
from mempalace.core import platform, projects
from mempalace.core.commands import spelled, to_type
from mempalace.core.config import EVERY_PROJECT, Config, child_environment
from mempalace.core.errors import PalaceError
from mempalace.core.files import is_within, read_json_object
from mempalace.core.results.maintenance import FAULT, OK, WARNING, Finding

_Command = str | list[str]


def hooks(config: Config) -> Finding:
    paths = {EVERY_PROJECT: hook_settings.settings_path(config, None)}
    for folder in sorted({platform.getcwd(), *config.scopes} - {EVERY_PROJECT}):
        paths[folder] = hook_settings.settings_path(config, folder)
    try:
        for scope, path in paths.items():
            values = read_json_object(path)
            if values.get("disableAllHooks"):
                return Finding("hooks", FAULT, f"disableAllHooks is set in {path}")
            if commands := hook_settings.our_commands(values):
                return _installed_hooks(config, path, commands, _install(scope))
            if _has_plugin(values):
                return Finding("hooks", OK, "from the plugin")
    except PalaceError as error:
        return Finding("hooks", FAULT, str(error))
    scope = _chosen_scope(config)
    return Finding("hooks", FAULT, f"none of ours in {paths[scope]}", _install(scope))


def server(config: Config) -> Finding:
    project = projects.find_project(platform.getcwd(), config).root
    try:
        command = mcp_settings.registered(config.claude_state_file, [None, project, *config.scopes])
        if _has_plugin(read_json_object(hook_settings.settings_path(config, None))):
            return Finding("mcp", OK, "from the plugin")
    except PalaceError as error:
        return Finding("mcp", WARNING, str(error))
    fix = _install(_chosen_scope(config))
    if not command:
        return Finding("mcp", WARNING, "not registered, so Claude cannot search", fix)
    if not _answers(command, b"", b""):
        return Finding("mcp", FAULT, f"this does not run: {spelled(command)}", fix)
    return Finding("mcp", OK, "registered, and it starts")


def _chosen_scope(config: Config) -> str:
    """Advice must not widen what is saved."""
    if not config.scopes or EVERY_PROJECT in config.scopes:
        return EVERY_PROJECT
    return next((s for s in config.scopes if is_within(platform.getcwd(), s)), min(config.scopes))


def _install(scope: str) -> str:
    return to_type("install", *["--project", scope] * (scope != EVERY_PROJECT))


def _has_plugin(values: dict[str, object]) -> bool:
    plugins = values.get("enabledPlugins")
    return isinstance(plugins, dict) and bool(plugins.get("mempalace@mempalace"))


def _installed_hooks(config: Config, path: str, commands: dict[str, _Command], fix: str) -> Finding:
    if absent := [event for event, _, _ in hook_settings.SAVING_HOOKS if event not in commands]:
        return Finding("hooks", FAULT, f"{', '.join(absent)} missing from {path}", fix)
    # With this payload a hook answers at once and touches nothing.
    for command in {str(each): each for each in commands.values()}.values():
        if not _answers(command, b'{"stop_hook_active": true}', b"{}"):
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
