"""opencode, behind the agent contract."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from mempalace.agents.contract import HookPayload
from mempalace.agents.opencode import database
from mempalace.agents.opencode.messages import unquoted
from mempalace.agents.scripted import ScriptedAgent
from mempalace.agents.session_files import containing_file
from mempalace.core import platform
from mempalace.core.config import Config, folder_from
from mempalace.core.errors import UnreadableError
from mempalace.core.json_lines import Record

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import Edit


class OpencodeAgent(ScriptedAgent):
    script = "plugins/mempalace.js"

    def settings_folder(self, config: Config) -> str:
        """Return opencode's settings folder, usually `~/.config/opencode`."""
        return platform.join(folder_from("XDG_CONFIG_HOME", "~/.config"), "opencode")

    def history_root(self, config: Config) -> str:
        """Return opencode's data folder, or the database file that `$OPENCODE_DB` names."""
        folder = platform.join(folder_from("XDG_DATA_HOME", "~/.local/share"), "opencode")
        return folder_from("OPENCODE_DB", folder, within=folder)

    def find_histories(self, config: Config) -> Iterator[str]:
        """Yield the path, as DATABASE/SESSION, of each top-level opencode session."""
        for root in self.history_roots(config):
            yield from self.histories_in(root)

    def histories_in(self, path: str) -> list[str]:
        """List a DATABASE/SESSION path for each top-level opencode session at or in a path."""
        if containing_file(path) != path:
            return [path]
        found = []
        for file in _databases(path):
            try:
                found += database.sessions_in(file)
            except UnreadableError:
                found.append(platform.join(file, "sessions"))  # whoever opens it reports why
        return found

    def find_history(self, config: Config, session_id: str) -> str | None:
        """Find the DATABASE/SESSION path for a session's id, or for a subagent's top session."""
        files = (file for root in self.history_roots(config) for file in _databases(root))
        return next(filter(None, (database.root_of(file, session_id) for file in files)), None)

    def history(self, path: str) -> database.StoredSession:
        """Make the reader for one opencode session, given its DATABASE/SESSION path."""
        return database.StoredSession(path)

    def read_payload(self, fields: Record) -> HookPayload:
        """Parse the JSON that opencode gives a hook, less the quotes `opencode run` adds."""
        payload = super().read_payload(fields)
        payload.prompt = unquoted(payload.prompt)
        return payload

    def server_edit(self, config: Config, project: str | None, wanted: bool) -> Edit | None:
        """Plan the edit that adds or removes our MCP server in `opencode.json` or `.jsonc`."""
        from mempalace.agents import own_entries

        def entry(command: list[str]) -> Record:
            """Build our MCP server's entry in opencode's layout."""
            return {"type": "local", "command": command}

        plain = platform.join(self.settings_folder(config), "opencode.json")
        paths = list(filter(os.path.isfile, (plain, f"{plain}c"))) or [plain]
        ours = [path for path in paths if own_entries.server_edit(config, path, False, "mcp")]
        return own_entries.server_edit(config, (ours or paths)[-1], wanted, "mcp", entry)


def _databases(path: str) -> list[str]:
    """List the opencode database that a path names, or each `opencode*.db` in that folder."""
    files = [path]
    with suppress(OSError):
        names = sorted(name for name in os.listdir(path) if name.startswith("opencode"))
        files = [platform.join(path, name) for name in names if name.endswith(".db")]
    with suppress(OSError):
        return [platform.realpath(file) for file in files if database.is_database(file)]
    return [file for file in files if file.endswith(".db")]
