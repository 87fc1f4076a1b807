"""Gemini CLI, behind the agent contract."""

import os
from collections.abc import Iterator

from mempalace.agents.contract import History, HookPayload, load_class
from mempalace.agents.gemini.parts import without_hooks
from mempalace.agents.hooked import HookedAgent
from mempalace.agents.reading.followed import Framing, open_log
from mempalace.agents.session_files import find_transcripts, paths_in
from mempalace.core import platform
from mempalace.core.config import Config, folder_from
from mempalace.core.json_lines import Record, member

_HEAD = 1 << 20


class GeminiAgent(HookedAgent):
    # Not SessionStart: headless, its context goes in front of the prompt, and a resume then drops
    # that prompt. Nor PreCompress, which fires before every call of the model.
    hooks = (
        ("BeforeAgent", "prompt", 10_000),
        ("AfterAgent", "stop", 120_000),
        ("SessionEnd", "session-end", 10_000),
    )

    def settings_folder(self, config: Config) -> str:
        """Return Gemini CLI's folder: `.gemini` in `$GEMINI_CLI_HOME` or the home folder."""
        return platform.join(folder_from("GEMINI_CLI_HOME", "~"), ".gemini")

    def history_roots(self, config: Config) -> list[str]:
        """List Gemini CLI's folders, with the one that it uses within the sandbox of macOS."""
        sandboxed = platform.join(folder_from("GEMINI_CLI_HOME", "~"), ".cache", ".gemini")
        roots = super().history_roots(config)
        return [*roots, sandboxed] if os.path.isdir(sandboxed) and sandboxed not in roots else roots

    def find_histories(self, config: Config) -> Iterator[str]:
        """Yield the path of each Gemini CLI chat file, in every project."""
        for root in self.history_roots(config):
            for project in paths_in(platform.join(root, "tmp")):
                yield from find_transcripts(platform.join(project, "chats"), (".jsonl", ".json"))

    def is_named_for(self, path: str, session_id: str) -> bool:
        """True if a chat file's name ends in the first 8 characters of a session's id."""
        return os.path.splitext(path)[0].endswith(f"-{session_id[:8]}")

    def history(self, path: str) -> History:
        """Make the reader for a Gemini CLI chat, which is a growing log or one JSON document."""
        if not path.endswith(".json"):
            return open_log(self.translator, path)
        from mempalace.agents.reading import translated  # loads every translator

        return translated.whole_file(path, load_class(self.translator), Framing.DOCUMENT)

    def read_payload(self, fields: Record) -> HookPayload:
        """Parse the JSON that Gemini CLI gives a hook, and note if a prompt is the first."""
        payload = super().read_payload(fields)
        if payload.event == "BeforeAgent":
            payload.prompt = without_hooks(payload.prompt)
            payload.opens_session = not _has_reply(payload.history_path)
        return payload

    def obstacle(self, config: Config) -> str:
        """Name the setting that turns Gemini CLI's hooks off, or return ""."""
        from mempalace.agents.settings_edit import read_settings

        path = self.hooks_path(config)
        is_off = member(read_settings(path), "hooksConfig").get("enabled") is False
        return f"hooksConfig.enabled is false in {path}" if is_off else ""


def _has_reply(chat: str) -> bool:
    """True if a chat's file has a reply from the model, or is too large to have none."""
    try:
        with open(chat, "rb") as file:
            head = file.read(_HEAD)
    except OSError:
        return False
    return len(head) == _HEAD or b'"type":"gemini"' in head or b'"type": "gemini"' in head
