"""pi, behind the agent contract."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mempalace.agents.contract import History, HookPayload
from mempalace.agents.movable import MovableAgent, settings_in
from mempalace.agents.pi.session import parse_prompt
from mempalace.agents.reading.followed import open_log
from mempalace.agents.scripted import ScriptedAgent
from mempalace.agents.session_files import find_transcripts, paths_in, why_unreadable
from mempalace.core import platform
from mempalace.core.config import Config, folder_from
from mempalace.core.json_lines import Record, text

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import Edit


class PiAgent(MovableAgent, ScriptedAgent):
    hooks_with_notices = ("stop", "session-start")
    script = "extensions/mempalace.js"

    def settings_folder(self, config: Config) -> str:
        """Return pi's settings folder: `$PI_CODING_AGENT_DIR`, or else `~/.pi/agent`."""
        return folder_from("PI_CODING_AGENT_DIR", "~/.pi/agent")

    def history_root(self, config: Config) -> str:
        """Return the folder in which pi keeps its sessions."""
        usual = platform.join(self.settings_folder(config), "sessions")
        return folder_from("PI_CODING_AGENT_SESSION_DIR", usual)

    def users_folders(self, config: Config) -> list[str]:
        """List the `sessionDir` in pi's settings for all projects."""
        return [_session_dir(self.settings_folder(config))]

    def projects_folder(self, config: Config, project: str) -> str:
        """Read a project's `sessionDir`, which pi uses even if the project is not trusted."""
        return _session_dir(platform.join(project, ".pi"))

    def histories_under(self, root: str) -> Iterator[str]:
        """Yield pi's session files: in a folder for each project, or side by side if moved."""
        if why_unreadable(root):
            yield root  # whoever opens it reports why
        for path in paths_in(root):
            if path.endswith(".jsonl"):
                yield path
            elif os.path.basename(path).startswith("--"):
                yield from find_transcripts(path)

    def history(self, path: str) -> History:
        """Make the reader for the pi session file at a path."""
        return open_log(self.translator, path)

    def read_payload(self, fields: Record) -> HookPayload:
        """Parse the JSON that pi gives a hook, less the skill or files put before the prompt."""
        payload = super().read_payload(fields)
        payload.prompt = parse_prompt(payload.prompt)[1]
        return payload

    def server_edit(self, config: Config, project: str | None, wanted: bool) -> Edit | None:
        """Plan the edit that adds or removes our MCP server in pi's `mcp.json`."""
        from mempalace.agents import own_entries

        def entry(command: list[str]) -> Record:
            """Build our MCP server's entry in pi's layout."""
            # Without `exposure`, the tools are not listed to the model.
            return own_entries.plain_server_entry(command) | {"exposure": "direct"}

        path = platform.join(self.settings_folder(config), "mcp.json")
        return own_entries.server_edit(config, path, wanted, entry=entry)


def _session_dir(folder: str) -> str:
    """Read `sessionDir` from the settings file in a folder, or return ""."""
    return text(settings_in(platform.join(folder, "settings.json")).get("sessionDir"))
