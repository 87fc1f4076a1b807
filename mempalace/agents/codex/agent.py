"""Codex CLI, behind the agent contract."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from mempalace.agents.codex import threads
from mempalace.agents.codex.speakers import request_in
from mempalace.agents.contract import History, HookPayload, load_class
from mempalace.agents.hooked import HookedAgent
from mempalace.agents.reading.followed import Framing, open_log
from mempalace.agents.session_files import COMPRESSED, find_transcripts
from mempalace.core import platform
from mempalace.core.config import Config, folder_from
from mempalace.core.files import resolved
from mempalace.core.json_lines import Record, member, text

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import Edit

_TRUSTED = "trusted"


class CodexAgent(HookedAgent):
    hooks_file = "hooks.json"
    hooks = (
        ("SessionStart", "session-start", 10),
        ("UserPromptSubmit", "prompt", 5),
        ("Stop", "stop", 120),
        ("SubagentStop", "stop", 120),
        ("PreCompact", "precompact", 120),
        ("SessionEnd", "session-end", 3),
    )
    after_install = (
        "start `codex` and trust the mempalace hooks when it asks, or under /hooks. "
        "Until then it does not run them, and `codex exec` skips them without a word."
    )

    def settings_folder(self, config: Config) -> str:
        """Return Codex's folder: `$CODEX_HOME`, or else `~/.codex`."""
        return folder_from("CODEX_HOME", "~/.codex")

    def find_histories(self, config: Config) -> Iterator[str]:
        """Yield the path of each Codex transcript, archived and compressed ones included."""
        for root in self.history_roots(config):
            for name in threads.FOLDERS:
                yield from find_transcripts(platform.join(root, name), (".jsonl", COMPRESSED))

    def history(self, path: str) -> History:
        """Make the reader for the Codex transcript at a path, which may be compressed."""
        if not path.endswith(COMPRESSED):
            return open_log(self.translator, path)
        from mempalace.agents.reading import translated  # loads every translator

        return translated.whole_file(path, load_class(self.translator), Framing.ZSTD)

    def read_payload(self, fields: Record) -> HookPayload:
        """Parse the JSON that Codex gives a hook, keeping only the user's words as the prompt."""
        payload = super().read_payload(fields)
        if own := text(fields.get("agent_transcript_path")):
            payload.history_path = resolved(own)
        if payload.subagent:
            payload.prompt = ""  # a task, which the agent wrote with what it had been given
        elif payload.prompt:
            payload.prompt = request_in(payload.prompt)
        return payload

    def server_edit(self, config: Config, project: str | None, wanted: bool) -> Edit | None:
        """Plan the edit that adds or removes our MCP server in Codex's `config.toml`."""
        from mempalace.agents.codex import settings

        return settings.server_edit(config, self._config_path(config), wanted)

    def obstacle(self, config: Config) -> str:
        """Say why Codex would skip our hooks (off, untrusted or changed), or return ""."""
        from mempalace.agents.codex import trust

        paths = self._config_path(config), self.hooks_path(config)
        return trust.obstacle(*paths, self._trusted_commands(config), self.after_install)

    def extra_install_fields(self, config: Config) -> Record:
        """Return, for our config, the hook command behind each hash that Codex trusts."""
        from mempalace.agents.codex import trust

        found = trust.commands_by_hash(self._config_path(config), self.hooks_path(config))
        return {_TRUSTED: found | self._trusted_commands(config)} if found else {}

    def _trusted_commands(self, config: Config) -> Record:
        """Map each hook hash that Codex trusted to the command it had at an earlier `install`."""
        from mempalace.agents import setups

        return member(setups.entry(config, self.name), _TRUSTED)

    def _config_path(self, config: Config) -> str:
        """Return the path of Codex's `config.toml`."""
        return platform.join(self.settings_folder(config), "config.toml")
