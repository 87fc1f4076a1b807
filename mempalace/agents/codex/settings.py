"""Codex's config.toml: our server's table.

A TOML library would take the comments after our table for part of it, and remove them with it.
"""

from __future__ import annotations

import json
import re
import tomllib

from mempalace.agents import own_entries
from mempalace.agents.own_entries import SERVER
from mempalace.agents.settings_edit import TextEdit, read_text
from mempalace.core.config import SERVER_VARIABLES, Config
from mempalace.core.errors import ConfigError
from mempalace.core.json_lines import Record, member, without

_SERVERS = "mcp_servers"
_OUR_HEADING = rf"""\s*\[\s*{_SERVERS}\s*\.\s*["']?{SERVER}["']?\s*[\].]"""
_STRING_OR_COMMENT = (
    r'(?s)"""(?:[^\\]|\\.)*?"{3,5}|"(?:[^"\\]|\\.)*"' r"|'''.*?'{3,5}|'[^']*'|(#[^\r\n]*)"
)


def server_edit(config: Config, path: str, wanted: bool) -> TextEdit | None:
    earlier = member(values_in(path, read_text(path)), _SERVERS).get(SERVER)
    if not own_entries.is_our_server(earlier) and (earlier or not wanted):
        return None
    entry = own_entries.plain_server(own_entries.server_command(config, earlier)) if wanted else {}
    if wanted and not (isinstance(earlier, dict) and "env_vars" in earlier):
        entry["env_vars"] = [*SERVER_VARIABLES]  # Codex withholds all that are not named

    def rewrite(text: str) -> str:
        before = values_in(path, text)
        servers = member(before, _SERVERS)
        ours = member(servers, SERVER) | entry if wanted else None
        if ours == servers.get(SERVER):
            return text
        body, known = text.removeprefix("\ufeff"), member(servers, SERVER)
        news = {key: value for key, value in entry.items() if known.get(key) != value}
        changed = _with_entry(body, news) if SERVER in servers else _appended(body, news)
        changed = text.removesuffix(body) + changed
        if _parts(changed) != (without(before, _SERVERS), without(servers, SERVER), ours):
            raise ConfigError(
                f"The servers in {path} cannot be changed safely; "
                f"give each a [{_SERVERS}.NAME] table of its own and try again."
            )
        return changed

    edit = TextEdit(path, own_entries.backups(config), rewrite)
    edit.commands = own_entries.commands_in(earlier)
    return edit


def values_in(path: str, text: str) -> Record:
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML ({error}); fix it and try again.") from None


def _parts(text: str) -> tuple[Record, Record, object] | None:
    try:
        servers = member(values := values_in("", text), _SERVERS)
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
    newline = "\r\n" if "\r\n" in text else "\n"
    for line in re.findall(r".*\n|.+", text):
        statement += line
        if not _is_whole(statement):
            continue
        if is_heading := statement.lstrip().startswith("["):
            heading = re.match(_OUR_HEADING, statement)
            is_ours, is_main = bool(heading), bool(heading and heading[0].endswith("]"))
        keys = values_in("", statement).keys()
        if is_heading and is_main and entry:
            kept += [statement, _lines(entry, newline)]
        elif not (is_main and keys & entry.keys() if entry else is_ours and keys):
            kept.append(statement)
        elif comments := [*filter(None, re.findall(_STRING_OR_COMMENT, statement))]:
            kept += [comment + newline for comment in comments]
        elif is_heading and kept and not kept[-1].strip():
            kept.pop()
        statement = ""
    return "".join(kept) + statement


def _is_whole(statement: str) -> bool:
    """A value may take several lines."""
    return _parts(statement) is not None


def _lines(entry: Record, newline: str) -> str:
    return "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}{newline}" for k, v in entry.items())
