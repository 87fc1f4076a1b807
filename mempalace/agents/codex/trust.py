"""The user's trust in our hooks, without which Codex skips them. We only ever read it.

Codex notes a hash for each hook that it may run. To tell when that is for an earlier command of
ours, `install` remembers which command each hash was found with.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.agents import hook_table
from mempalace.agents.codex.settings import parse_toml
from mempalace.agents.settings_edit import read_settings, read_text
from mempalace.core import platform
from mempalace.core.json_lines import Record, member, text


class _Hook(NamedTuple):
    event: str
    command: str
    trusted_hash: str  # empty if the hook is not trusted, or is off


def commands_by_hash(path: str, hooks_path: str) -> Record:
    """Map the hash under which Codex trusts each of our hooks to that hook's present command."""
    hooks = _our_hooks(parse_toml(path, read_text(path)), hooks_path)
    return {trusted_hash: command for _, command, trusted_hash in hooks if trusted_hash}


def obstacle(path: str, hooks_path: str, remembered: Record, trust_step: str) -> str:
    """Say why Codex would skip our hooks: they are off, untrusted or changed. Else return ""."""
    values = parse_toml(path, read_text(path))
    if member(values, "features").get("hooks") is False:
        return f"features.hooks is false in {path}"
    for event, command, trusted_hash in _our_hooks(values, hooks_path):
        if not trusted_hash:
            return f"our {event} hook is not trusted or is off; {trust_step}"
        if remembered.get(trusted_hash, command) != command:
            return f"our {event} hook has changed since it was trusted; {trust_step}"
    return ""


def _our_hooks(values: Record, hooks_path: str) -> Iterator[_Hook]:
    """Yield each of our hooks, with the hash under which Codex trusts it."""
    noted = member(member(values, "hooks"), "state")
    for event, groups in member(read_settings(hooks_path), "hooks").items():
        for number, group in enumerate(groups if isinstance(groups, list) else ()):
            for index, hook in enumerate(hook_table.hooks_of(group)):
                place = f"{re.sub(r'(?<=.)(?=[A-Z])', '_', event).lower()}:{number}:{index}"
                state = member(noted, f"{hooks_path}:{place}")
                state = state or member(noted, f"{platform.realpath(hooks_path)}:{place}")
                is_off = state.get("enabled") is False
                trusted_hash = "" if is_off else text(state.get("trusted_hash"))
                if hook_table.is_ours(hook):
                    yield _Hook(event, hook_table.as_text(hook), trusted_hash)
