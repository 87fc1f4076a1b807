"""The base of the agents whose hooks have the settings, payloads and answers of Claude Code's."""

from __future__ import annotations

import os
from abc import ABC
from typing import TYPE_CHECKING

from mempalace.agents.contract import HookAnswer, LiveAgent
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.json_lines import Record

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import Edit


class HookedAgent(LiveAgent, ABC):
    """An agent that runs shell commands as hooks, set up in the way of Claude Code's."""

    hooks_with_notices: tuple[str, ...] = ("stop", "session-start")
    hooks_file = "settings.json"
    hooks: tuple[tuple[str, str, int], ...]  # event, our hook, and timeout in the agent's unit

    def find_history(self, config: Config, session_id: str) -> str | None:
        """Find the largest transcript that is named after a session's id, or return None."""
        paths = (p for p in self.find_histories(config) if self.is_named_for(p, session_id))
        found = max(paths, key=os.path.getsize, default=None) if session_id else None
        return found and platform.realpath(found)

    def is_named_for(self, path: str, session_id: str) -> bool:
        """True if a history's file name says that it holds this session."""
        return path.endswith(f"{session_id}.jsonl")

    def format_answer(self, answer: HookAnswer) -> Record:
        """Turn a hook's answer into JSON, with a notice for the user and context for the model.

        A request that the model go on is left out, as some agents would record it as a prompt.
        """
        output: Record = {"systemMessage": f"mempalace: {answer.notice}"} if answer.notice else {}
        context = {"hookEventName": answer.event, "additionalContext": answer.context}
        return output | ({"hookSpecificOutput": context} if answer.context else {})

    def hooks_path(self, config: Config) -> str:
        """Return the path of the settings file that holds the agent's hooks."""
        return platform.join(self.settings_folder(config), self.hooks_file)

    def hooks_edit(self, config: Config, project: str | None, wanted: bool) -> Edit:
        """Plan the edit that adds or removes our hooks in the agent's settings for all projects."""
        from mempalace.agents import hook_table, own_entries
        from mempalace.agents.settings_edit import json_edit, read_settings

        def change(values: Record) -> None:
            """Add our hooks to the file's parsed settings, or remove them, in place."""
            if not wanted:
                hook_table.remove(values)
                return
            for event, name, timeout in self.hooks:
                command = own_entries.hook_line(config, self.name, name)
                hook_table.add(values, event, command, timeout)

        path = self.hooks_path(config)
        found = read_settings(path)
        hook_table.require_valid(found, path, [event for event, _, _ in self.hooks])
        edit = json_edit(path, own_entries.backup_folder(config), change)
        edit.commands = hook_table.installed_commands(found)
        return edit

    def server_edit(self, config: Config, project: str | None, wanted: bool) -> Edit | None:
        """Plan the edit that adds or removes our MCP server in the agent's settings file."""
        from mempalace.agents import own_entries

        return own_entries.server_edit(config, self.hooks_path(config), wanted)
