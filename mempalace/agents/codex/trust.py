"""The user's trust in our hooks, without which Codex skips them. We only ever read it.

Codex notes a hash for each hook that it may run. To tell when that is for an earlier command of
ours, `install` remembers which command each hash was found with.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from mempalace.agents import hook_table
from mempalace.agents.codex.settings import values_in
from mempalace.agents.settings_edit import read_text, settings_in
from mempalace.core import platform
from mempalace.core.json_lines import Record, member, text


def commands_by_hash(path: str, hooks_path: str) -> Record:
    hooks = _our_hooks(values_in(path, read_text(path)), hooks_path)
    return {given: command for _, command, given in hooks if given}


def obstacle(path: str, hooks_path: str, remembered: Record, trust_step: str) -> str:
    values = values_in(path, read_text(path))
    if member(values, "features").get("hooks") is False:
        return f"features.hooks is false in {path}"
    for event, command, given in _our_hooks(values, hooks_path):
        if not given:
            return f"our {event} hook is not trusted or is off; {trust_step}"
        if remembered.get(given, command) != command:
            return f"our {event} hook has changed since it was trusted; {trust_step}"
    return ""


def _our_hooks(values: Record, hooks_path: str) -> Iterator[tuple[str, str, str]]:
    """The event and command of each, and its hash if it is trusted and on."""
    noted = member(member(values, "hooks"), "state")
    for event, groups in member(settings_in(hooks_path), "hooks").items():
        for number, group in enumerate(groups if isinstance(groups, list) else ()):
            for index, hook in enumerate(hook_table.hooks_of(group)):
                place = f"{re.sub(r'(?<=.)(?=[A-Z])', '_', event).lower()}:{number}:{index}"
                state = member(noted, f"{hooks_path}:{place}")
                state = state or member(noted, f"{platform.realpath(hooks_path)}:{place}")
                given = "" if state.get("enabled") is False else text(state.get("trusted_hash"))
                if hook_table.is_ours(hook):
                    yield event, hook_table.as_text(hook), given
