"""Codex's config.toml: our server's table, and the user's trust in our hooks, which we only read.

A TOML library would take the comments after our table for part of it, and remove them with it.
"""

from __future__ import annotations

import json
import re
import tomllib

from mempalace.agents import hook_table, own_entries
from mempalace.agents.own_entries import SERVER
from mempalace.agents.settings_edit import TextEdit, read_text, settings_in
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError
from mempalace.core.json_lines import Record, member, without

_SERVERS = "mcp_servers"
_OUR_HEADING = rf"""\s*\[\s*{_SERVERS}\s*\.\s*["']?{SERVER}["']?\s*[\].]"""


def server_edit(config: Config, path: str, wanted: bool) -> TextEdit | None:
    earlier = member(_values(path, read_text(path)), _SERVERS).get(SERVER)
    if not own_entries.is_our_server(earlier) and (earlier or not wanted):
        return None
    entry = own_entries.plain_server(own_entries.server_command(config, earlier)) if wanted else {}

    def rewrite(text: str) -> str:
        before = _values(path, text)
        servers = member(before, _SERVERS)
        ours = member(servers, SERVER) | entry if wanted else None
        if ours == servers.get(SERVER):
            return text
        changed = _with_entry(text, entry) if SERVER in servers else _appended(text, entry)
        if _parts(changed) != (without(before, _SERVERS), without(servers, SERVER), ours):
            raise ConfigError(
                f"The servers in {path} cannot be changed safely; "
                f"give each a [{_SERVERS}.NAME] table of its own and try again."
            )
        return changed

    edit = TextEdit(path, own_entries.backups(config), rewrite)
    edit.is_update = bool(earlier)
    return edit


def obstacle(path: str, hooks_path: str, trust_step: str) -> str:
    values = _values(path, read_text(path))
    if member(values, "features").get("hooks") is False:
        return f"features.hooks is false in {path}"
    noted = member(member(values, "hooks"), "state")
    for event, groups in member(settings_in(hooks_path), "hooks").items():
        for number, group in enumerate(groups if isinstance(groups, list) else ()):
            for index, hook in enumerate(hook_table.hooks_of(group)):
                place = f"{re.sub(r'(?<=.)(?=[A-Z])', '_', event).lower()}:{number}:{index}"
                state = member(noted, f"{hooks_path}:{place}")
                state = state or member(noted, f"{platform.realpath(hooks_path)}:{place}")
                is_on = state.get("trusted_hash") and state.get("enabled") is not False
                if hook_table.is_ours(hook) and not is_on:
                    return f"our {event} hook is not trusted or is off; {trust_step}"
    return ""


def _values(path: str, text: str) -> Record:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML ({error}); fix it and try again.") from None


def _parts(text: str) -> tuple[Record, Record, object] | None:
    try:
        servers = member(values := _values("", text), _SERVERS)
    except ConfigError:
        return None
    return without(values, _SERVERS), without(servers, SERVER), servers.get(SERVER)


def _appended(text: str, entry: Record) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    gap = newline * (bool(text) + (bool(text) and not text.endswith("\n")))
    return f"{text}{gap}[{_SERVERS}.{SERVER}]{newline}{_lines(entry, newline)}"


def _with_entry(text: str, entry: Record) -> str:
    """With an empty `entry`, our tables go. The user's comments in them stay either way."""
    kept, statement, is_ours, is_main = list[str](), "", False, False
    for line in re.findall(r".*\n|.+", text):
        statement += line
        if not _is_whole(statement):
            continue
        if is_heading := statement.lstrip().startswith("["):
            heading = re.match(_OUR_HEADING, statement)
            is_ours, is_main = bool(heading), bool(heading and heading[0].endswith("]"))
        keys = _values("", statement).keys()
        if is_heading and is_main and entry:
            kept += [statement, _lines(entry, "\r\n" if "\r\n" in text else "\n")]
        elif not (is_main and keys & entry.keys() if entry else is_ours and keys):
            kept.append(statement)
        elif is_heading and kept and not kept[-1].strip():
            kept.pop()
        statement = ""
    return "".join(kept) + statement


def _is_whole(statement: str) -> bool:
    """A value may take several lines."""
    return _parts(statement) is not None


def _lines(entry: Record, newline: str) -> str:
    return "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}{newline}" for k, v in entry.items())
