"""Qwen Code, behind the agent contract."""

import os
from collections.abc import Iterator

from mempalace.agents.contract import History, HookPayload
from mempalace.agents.hooked import HookedAgent
from mempalace.agents.movable import MovableAgent, settings_in
from mempalace.agents.reading.followed import open_log
from mempalace.agents.session_files import find_transcripts, paths_in
from mempalace.core import platform
from mempalace.core.config import Config, folder_from
from mempalace.core.files import is_within, resolved
from mempalace.core.json_lines import Record, member, text

if platform.IS_WINDOWS:
    _SYSTEM_FOLDER = "C:/ProgramData/qwen-code"
elif platform.IS_MACOS:
    _SYSTEM_FOLDER = "/Library/Application Support/QwenCode"
else:
    _SYSTEM_FOLDER = "/etc/qwen-code"


class QwenAgent(MovableAgent, HookedAgent):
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

    def users_folders(self, config: Config) -> list[str]:
        """List each `advanced.runtimeOutputDir` in the user's and the system's settings."""
        return list(map(_output_dir, self._common_settings(config)))

    def projects_folder(self, config: Config, project: str) -> str:
        """Read a project's `advanced.runtimeOutputDir`, unless Qwen Code distrusts the project."""
        folder = _output_dir(settings_in(platform.join(project, ".qwen", "settings.json")))
        return folder if folder and self._trusts(config, project) else ""

    def _common_settings(self, config: Config) -> list[Record]:
        """Parse the settings files that hold in all projects, the strongest last."""
        system = folder_from("QWEN_CODE_SYSTEM_SETTINGS_PATH", f"{_SYSTEM_FOLDER}/settings.json")
        usual = platform.join(os.path.dirname(system), "system-defaults.json")
        defaults = folder_from("QWEN_CODE_SYSTEM_DEFAULTS_PATH", usual)
        return list(map(settings_in, (defaults, self.hooks_path(config), system)))

    def _trusts(self, config: Config, project: str) -> bool:
        """True if Qwen Code uses a project's settings: it asks for no trust, or has it."""
        trust: Record = {}
        for settings in self._common_settings(config):
            trust |= member(member(settings, "security"), "folderTrust")
        if not trust.get("enabled"):
            return True
        usual = platform.join(self.settings_folder(config), "trustedFolders.json")
        rules = settings_in(folder_from("QWEN_CODE_TRUSTED_FOLDERS_PATH", usual))
        levels = {}
        for path, level in rules.items():
            folder = os.path.dirname(resolved(path)) if level == "TRUST_PARENT" else resolved(path)
            if folder and is_within(project, folder):
                levels[folder] = level
        return bool(levels) and levels[max(levels, key=len)] in ("TRUST_FOLDER", "TRUST_PARENT")

    def histories_under(self, root: str) -> Iterator[str]:
        """Yield the path of each chat and subagent transcript in a folder of Qwen Code's output."""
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


def _output_dir(settings: Record) -> str:
    """Read `advanced.runtimeOutputDir`, with its environment variables filled in, or return ""."""
    return os.path.expandvars(text(member(settings, "advanced").get("runtimeOutputDir")))
