"""Copilot CLI, behind the agent contract."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from mempalace.agents.contract import History, HookAnswer, LiveAgent
from mempalace.agents.reading.followed import open_log
from mempalace.core import platform
from mempalace.core.config import Config, folder_from
from mempalace.core.json_lines import Record, member, objects, text

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import Edit

_SHELL = "powershell" if platform.IS_WINDOWS else "bash"
# Each event with our hook, and its timeout in seconds.
_HOOKS = {
    "sessionStart": ("session-start", 10),
    "userPromptSubmitted": ("prompt", 10),
    "agentStop": ("stop", 90),
    "preCompact": ("precompact", 90),
    "sessionEnd": ("session-end", 10),
}


class CopilotAgent(LiveAgent):
    def settings_folder(self, config: Config) -> str:
        """Return Copilot CLI's folder: `$COPILOT_HOME`, or else `~/.copilot`."""
        return folder_from("COPILOT_HOME", "~/.copilot")

    def find_histories(self, config: Config) -> Iterator[str]:
        """Yield the path of the event log of each Copilot CLI session."""
        for root in self.history_roots(config):
            with suppress(FileNotFoundError, NotADirectoryError):
                names = os.listdir(platform.join(root, "session-state"))
                for session_id in sorted({name.removesuffix(".jsonl") for name in names}):
                    yield _log_path(root, session_id)

    def find_history(self, config: Config, session_id: str) -> str | None:
        """Find a session's log by its id. Only the `agentStop` hook is told the path."""
        if os.path.basename(session_id) != session_id:
            return None
        paths = (_log_path(root, session_id) for root in self.history_roots(config))
        return next(map(platform.realpath, filter(os.path.isfile, paths)), None)

    def history(self, path: str) -> History:
        """Make the reader for the Copilot CLI event log at a path."""
        return open_log(self.translator, path)

    def format_answer(self, answer: HookAnswer) -> Record:
        """Turn a hook's answer into Copilot's flat JSON, which carries only the model's context."""
        return {"additionalContext": answer.context} if answer.context else {}

    def hooks_edit(self, config: Config, project: str | None, wanted: bool) -> Edit:
        """Plan the edit that adds or removes our hooks in Copilot's `hooks/mempalace.json`."""
        from mempalace.agents import hook_table, own_entries
        from mempalace.agents.settings_edit import json_edit, read_settings

        def is_ours(hook: object) -> bool:
            """True if `install` wrote this hook entry."""
            return isinstance(hook, dict) and hook_table.is_installed(text(hook.get(_SHELL)))

        def change(values: Record) -> None:
            """Add our hooks to the file's parsed settings, or remove them, in place."""
            table = member(values, "hooks")
            for event, (name, seconds) in _HOOKS.items():
                hooks = objects(table.get(event))
                if wanted:
                    if not any(map(is_ours, hooks)):
                        table[event] = hooks = [*hooks, {"type": "command", "timeoutSec": seconds}]
                    ours = next(filter(is_ours, hooks), hooks[-1])
                    ours[_SHELL] = own_entries.hook_line(config, self.name, name)
                elif any(map(is_ours, hooks)):
                    table[event] = [hook for hook in hooks if not is_ours(hook)]
                    if not table[event]:
                        del table[event]
            if wanted:
                values.update(version=values.get("version", 1), hooks=table)
            elif not table and values.keys() <= {"version", "hooks"}:
                values.clear()

        path = platform.join(self.settings_folder(config), "hooks", "mempalace.json")
        edit = json_edit(path, own_entries.backup_folder(config), change)
        lists = member(read_settings(path), "hooks").values()
        ours = filter(is_ours, (hook for hooks in lists for hook in objects(hooks)))
        edit.commands = [hook_table.split_command(hook[_SHELL]) for hook in ours]
        return edit

    def server_edit(self, config: Config, project: str | None, wanted: bool) -> Edit | None:
        """Plan the edit that adds or removes our MCP server in Copilot's `mcp-config.json`."""
        from mempalace.agents import own_entries

        def entry(command: list[str]) -> Record:
            """Build our MCP server's entry in Copilot's layout, with all its tools enabled."""
            return {"type": "local", **own_entries.plain_server_entry(command), "tools": ["*"]}

        path = platform.join(self.settings_folder(config), "mcp-config.json")
        return own_entries.server_edit(config, path, wanted, entry=entry)


def _log_path(root: str, session_id: str) -> str:
    """Return the path of a session's log: `ID/events.jsonl`, or an older release's `ID.jsonl`."""
    folder = platform.join(root, "session-state", session_id)
    current, older = platform.join(folder, "events.jsonl"), f"{folder}.jsonl"
    return older if not os.path.exists(current) and os.path.isfile(older) else current
