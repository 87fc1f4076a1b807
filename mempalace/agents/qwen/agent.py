"""Qwen Code, behind the agent contract."""

from collections.abc import Iterator

from mempalace.agents.contract import History, HookPayload
from mempalace.agents.hooked import HookedAgent
from mempalace.agents.reading.followed import open_log
from mempalace.agents.session_files import find_transcripts, paths_in
from mempalace.core import platform
from mempalace.core.config import Config, folder_from
from mempalace.core.json_lines import Record, text


class QwenAgent(HookedAgent):
    hooks = (
        ("SessionStart", "session-start", 10),
        ("UserPromptSubmit", "prompt", 5),
        ("Stop", "stop", 120),
        ("PreCompact", "precompact", 120),
        ("SessionEnd", "session-end", 10),
    )

    def settings_folder(self, config: Config) -> str:
        """Return Qwen Code's folder: `$QWEN_HOME`, or else `~/.qwen`."""
        return folder_from("QWEN_HOME", "~/.qwen")

    def history_root(self, config: Config) -> str:
        """Return the folder with Qwen Code's chats: `$QWEN_RUNTIME_DIR`, or its settings folder."""
        return folder_from("QWEN_RUNTIME_DIR", self.settings_folder(config))

    def find_histories(self, config: Config) -> Iterator[str]:
        """Yield the path of each Qwen Code chat and subagent transcript, in every project."""
        for root in self.history_roots(config):
            for project in paths_in(platform.join(root, "projects")):
                for name in ("chats", "subagents"):
                    yield from find_transcripts(platform.join(project, name))

    def history(self, path: str) -> History:
        """Make the reader for the Qwen Code chat at a path."""
        return open_log(self.translator, path)

    def read_payload(self, fields: Record) -> HookPayload:
        """Parse the JSON that Qwen Code gives a hook, with a prompt only if one was submitted."""
        payload = super().read_payload(fields)
        payload.prompt = text(fields.get("submitted_prompt"))  # it fires after each result too
        return payload

    def obstacle(self, config: Config) -> str:
        """Name the setting that turns Qwen Code's hooks off, or return ""."""
        from mempalace.agents.settings_edit import read_settings

        path = self.hooks_path(config)
        is_off = read_settings(path).get("disableAllHooks")
        return f"disableAllHooks is set in {path}" if is_off else ""
