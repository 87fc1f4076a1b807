"""The base of the agents that have no command hooks, but load JavaScript.

Our script runs the hooks. It is `script.js` in the agent's folder, after a preamble that gives it
`hook`.
"""

from __future__ import annotations

import json
import os
import re
from abc import ABC
from contextlib import suppress
from typing import TYPE_CHECKING

from mempalace.agents.contract import HookAnswer, LiveAgent
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.json_lines import Record

if TYPE_CHECKING:
    from mempalace.agents.settings_edit import Edit

_HEADER = (
    "// Written by `mempalace install`, which replaces it; `mempalace uninstall` removes it.\n"
)
_HOOKS = ("session-start", "prompt", "stop", "session-end")


class ScriptedAgent(LiveAgent, ABC):
    """An agent for which `install` writes a script that runs our hooks."""

    script: str  # where it goes, within the settings folder

    def format_answer(self, answer: HookAnswer) -> Record:
        """Turn a hook's answer into the JSON that our script reads: its context and notice."""
        output = {"context": answer.context, "notice": answer.notice}
        return {key: value for key, value in output.items() if value}

    def hooks_edit(self, config: Config, project: str | None, wanted: bool) -> Edit:
        """Plan the edit that writes or removes the JavaScript file which runs our hooks."""
        from mempalace.agents import own_entries
        from mempalace.agents.settings_edit import TextEdit, read_text

        path = platform.join(self.settings_folder(config), self.script)
        commands = {name: own_entries.hook_command(config, self.name, name) for name in _HOOKS}
        here = os.path.dirname(__file__)
        own = f"{here}/{self.name}/script.js"
        preamble = read_text(f"{here}/scripted.js").replace(
            "{/* commands */}", json.dumps(commands)
        )

        def rewrite(before: str) -> str:
            """Return our script's new text, or "" to remove it. Another's file is never changed."""
            if not before or before.startswith(_HEADER):
                return f"{_HEADER}{preamble}\n{read_text(own)}" if wanted else ""
            if wanted:
                raise PalaceError(f"{path} is not ours; move it away, and install again.")
            return before

        edit = TextEdit(path, own_entries.backup_folder(config), rewrite)
        if written := re.search(r"(?m)^const COMMANDS = (.*);", edit.texts()[0]):
            with suppress(ValueError, AttributeError):  # it was changed by hand
                edit.commands = list(json.loads(written[1]).values())
        return edit
