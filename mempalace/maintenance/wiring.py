"""Checks that Claude Code has our hooks and our server, and that they start."""

from __future__ import annotations

import os
import shlex
import subprocess

from mempalace import projects
from mempalace.config import EVERY_PROJECT, Config
from mempalace.errors import PalaceError
from mempalace.files import read_json_object
from mempalace.install import mcp_entry, settings
from mempalace.maintenance.findings import FAULT, OK, WARNING, Finding

_INSTALL = "mempalace install"


def hooks(config: Config) -> Finding:
    paths = [os.path.join(config.claude_folder, "settings.json")]
    folders = {os.getcwd(), *config.scopes} - {EVERY_PROJECT}
    paths += [os.path.join(folder, ".claude", "settings.local.json") for folder in sorted(folders)]
    try:
        for path in paths:
            values = read_json_object(path)
            if values.get("disableAllHooks"):
                return Finding("hooks", FAULT, f"disableAllHooks is set in {path}")
            if commands := settings.our_commands(values):
                return _installed_hooks(path, commands)
            if _has_plugin(values):
                return Finding("hooks", OK, "from the plugin")
    except PalaceError as error:
        return Finding("hooks", FAULT, str(error))
    return Finding("hooks", FAULT, f"none of ours in {paths[0]}", _INSTALL)


def server(config: Config) -> Finding:
    project = projects.find_project(os.getcwd(), config).root
    try:
        command = mcp_entry.registered(config.claude_state_file, [None, project, *config.scopes])
        if _has_plugin(read_json_object(os.path.join(config.claude_folder, "settings.json"))):
            return Finding("mcp", OK, "from the plugin")
    except PalaceError as error:
        return Finding("mcp", WARNING, str(error))
    if not command:
        return Finding("mcp", WARNING, "not registered, so Claude cannot search", _INSTALL)
    if not _answers(shlex.join(command), b"", b""):
        return Finding("mcp", FAULT, f"this does not run: {shlex.join(command)}", _INSTALL)
    return Finding("mcp", OK, "registered, and it starts")


def _has_plugin(values: dict[str, object]) -> bool:
    plugins = values.get("enabledPlugins")
    return isinstance(plugins, dict) and bool(plugins.get("mempalace@mempalace"))


def _installed_hooks(path: str, commands: dict[str, str]) -> Finding:
    fix = _INSTALL + " --project" * path.endswith(".local.json")
    if absent := [event for event, _, _ in settings.HOOKS if event not in commands]:
        return Finding("hooks", FAULT, f"{', '.join(absent)} missing from {path}", fix)
    # With this payload a hook answers at once and touches nothing.
    for command in commands.values():
        if not _answers(command, b'{"stop_hook_active": true}', b"{}"):
            return Finding("hooks", FAULT, f"this does not run: {command}", fix)
    return Finding("hooks", OK, f"installed in {path}, and they run")


def _answers(command: str, given: bytes, expected: bytes) -> bool:
    try:
        result = subprocess.run(command, shell=True, input=given, capture_output=True, timeout=30)
    except subprocess.TimeoutExpired:
        return False
    return result.returncode == 0 and result.stdout.strip() == expected
