"""Claude Code, behind the agent contract. What only some hooks need is imported on use."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from mempalace.agents.contract import History, HookAnswer, HookPayload, LiveAgent, MovedMemory
from mempalace.agents.session_files import find_transcripts, folder_name, paths_in
from mempalace.conversation.messages import Client
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.files import resolved
from mempalace.core.install_record import EVERY_PROJECT
from mempalace.core.json_lines import Record, member, text

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import SettingsEdit
    from mempalace.core.findings import Finding


# For a payload that does not name its event.
_EVENT_FIELDS = {
    "prompt": "UserPromptSubmit",
    "error": "PostToolUseFailure",
    "tool_name": "PostToolUse",
    "agent_id": "SubagentStart",
}


class ClaudeCode(LiveAgent):
    hooks_with_notices = ("stop", "session-start")
    folders_key = "claude_folders"
    is_restorable = True

    def __init__(self) -> None:
        translator = "reading.translator:Untranslated"
        super().__init__(Client.CLAUDE_CODE, "Claude", translator, "claude --resume", "Claude Code")

    def find_histories(self, config: Config) -> Iterator[str]:
        """Yield the path of each transcript in Claude Code's `projects` folders."""
        from mempalace.agents.claude_code import transcripts

        for folder in config.transcript_folders:
            yield from transcripts.find_in_projects(folder)

    def history_folders(self, config: Config) -> list[str]:
        """List the folders in which Claude Code keeps transcripts, one for each project."""
        return [path for each in config.transcript_folders for path in paths_in(each)]

    def find_history(self, config: Config, session_id: str) -> str | None:
        """Find the newest transcript that is named after a session's id, or return None."""
        if not session_id or os.path.basename(session_id) != session_id:
            return None
        paths = (
            platform.join(each, f"{session_id}.jsonl") for each in self.history_folders(config)
        )
        found = max(filter(os.path.isfile, paths), key=os.path.getmtime, default=None)
        return found and platform.realpath(found)

    def memory_files(self, history_folder: str) -> list[str]:
        """List the notes that Claude Code keeps in a project's `memory` folder, except links."""
        from mempalace.agents.claude_code import memory

        return memory.notes_in(platform.join(history_folder, "memory"))

    def moved_memories(self, config: Config, known: list[str]) -> Iterator[MovedMemory]:
        """Yield the notes in each folder that `autoMemoryDirectory` names."""
        from mempalace.agents.claude_code import memory

        named = {folder_name(folder): folder for folder in known}
        projects = (
            named.get(os.path.basename(home)) or self.project_of(home, [])
            for home in self.history_folders(config)
        )
        return memory.find_moved(config, filter(None, projects))

    def project_of(self, history_folder: str, known: list[str]) -> str | None:
        """Find which project a folder of transcripts is for, by its name or by a transcript."""
        name = os.path.basename(history_folder)
        if named := [folder for folder in known if folder_name(folder) == name]:
            return min(named)
        for path in filter(os.path.isfile, find_transcripts(history_folder)):
            with suppress(OSError):
                if folder := self.history(path).starting_folder():
                    return folder
        return None

    def history(self, path: str) -> History:
        """Make the reader for the Claude Code transcript at a path."""
        from mempalace.agents.claude_code import transcripts

        return transcripts.Transcript(path, path)

    def read_payload(self, fields: Record) -> HookPayload:
        """Parse the JSON that Claude Code gives a hook, with any command that was run."""
        payload = super().read_payload(fields)
        payload.is_repeat = fields.get("stop_hook_active") in (True, "true")
        payload.last_reply = text(fields.get("last_assistant_message"))
        telling = (event for field, event in _EVENT_FIELDS.items() if field in fields)
        payload.event = payload.event or next(telling, "SessionStart")
        if isinstance(roots := fields.get("workspace_roots"), list) and roots:  # Cursor's
            payload.folder = payload.folder or resolved(text(roots[0]))
        payload.starts_subagent = payload.event == "SubagentStart"
        given, result = member(fields, "tool_input"), member(fields, "tool_response")
        payload.has_failed = "error" in fields
        if fields.get("tool_name") in ("Bash", "PowerShell") and not fields.get("is_interrupt"):
            parts = (fields.get("error"), result.get("stdout"), result.get("stderr"))
            payload.command = text(given.get("command"))
            payload.output = "\n".join(filter(None, map(text, parts)))
        return payload

    def format_answer(self, answer: HookAnswer) -> Record:
        """Turn a hook's answer into the JSON that Claude Code expects."""
        output: Record = {"decision": "block", "reason": answer.request} if answer.request else {}
        if answer.context:
            context = {"hookEventName": answer.event, "additionalContext": answer.context}
            output["hookSpecificOutput"] = context
        return output | ({"systemMessage": f"mempalace: {answer.notice}"} if answer.notice else {})

    def settings_folder(self, config: Config) -> str:
        """Return Claude Code's settings folder, usually `~/.claude`."""
        return config.claude_folder

    def runs_hook_named(self, config: Config, name: str) -> bool:
        """True if Claude Code's user or project settings run our hook of this name."""
        from mempalace.agents.claude_code import hook_settings

        return hook_settings.runs_hook_named(config, name)

    def is_set_up(self, config: Config) -> bool:
        """True if background mines may save Claude Code's transcripts.

        They may unless `install` set up only other agents, and no hook or plugin of ours is on.
        """
        from mempalace.agents.claude_code import levels

        # The plugin, and hooks that were copied by hand, leave no note in our config.
        is_noted = config.installed.get("scopes") or not config.installed.get("agents")
        if is_noted or self.runs_hook_named(config, "stop"):
            return True
        return levels.Levels(config, None).has_plugin or bool(levels.plugin_projects(config))

    def with_plugin_scopes(self, config: Config) -> Config:
        """Return the config, with any projects that only our plugin set up added to its scopes."""
        from mempalace.agents.claude_code import hook_settings, levels

        projects = levels.plugin_projects(config)
        if not projects or EVERY_PROJECT in config.scopes:
            return config
        if config.installed.get("scopes") and not config.is_everyday_palace:  # the plugin's
            return config
        if any(hook_settings.our_commands(each) for _, each in levels.Levels(config, None).all):
            return config
        from copy import copy  # only a mine gets here, and every hook loads this module

        limited = copy(config)
        plugin_scopes = {each: config.other_scopes.get(each, 0) for each in projects}
        limited.scopes = plugin_scopes | config.scopes
        return limited

    def hooks_edit(self, config: Config, project: str | None, wanted: bool) -> SettingsEdit:
        """Plan the edit that adds or removes our hooks in Claude Code's settings."""
        from mempalace.agents.claude_code import hook_settings

        return hook_settings.edit(config, project, wanted)

    def server_edit(self, config: Config, project: str | None, wanted: bool) -> SettingsEdit | None:
        """Plan the edit that adds or removes our MCP server in Claude Code, or return None."""
        from mempalace.agents.claude_code import mcp_settings

        return mcp_settings.edit(config, project, wanted)

    def check(self, config: Config) -> list[Finding]:
        """Check, for `doctor`, that Claude Code has our hooks and server, and that they run."""
        from mempalace.agents.claude_code import hook_checks

        return [hook_checks.check_hooks(config), hook_checks.check_server(config)]

    def blocking_settings(self, config: Config, project: str | None) -> list[Finding]:
        """Report the Claude Code settings that turn our hooks or our server off in a project."""
        from mempalace.agents.claude_code import hook_checks

        return hook_checks.blocking_settings(config, project)

    def restore_path(self, config: Config, original: str, name: str, folder: str) -> str:
        """Choose the path to restore a transcript to, so that Claude Code can resume it.

        That is its old folder if Claude Code reads there, or else its project's usual folder.
        """
        home = os.path.dirname(original)
        if os.path.dirname(home) not in map(platform.realpath, config.transcript_folders):
            home = platform.join(config.claude_folder, "projects", folder_name(folder))
        return platform.join(home, name)

    def mend_for_resume(self, lines: Iterable[bytes], has_gaps: bool) -> Iterator[bytes]:
        """Repair a transcript's archived lines so that Claude Code can resume the session."""
        from mempalace.agents.claude_code import transcripts

        return transcripts.mend_for_resume(lines, has_gaps)
