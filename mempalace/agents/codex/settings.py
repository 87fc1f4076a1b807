"""Edits our server's table in Codex's config.toml.

A TOML library would take the comments after our table for part of it, and remove them with it.
"""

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
    """Plan adding or removing our MCP server in Codex's `config.toml`.

    Return None if another server has our name, or if there is nothing to remove.
    """
    earlier = member(parse_toml(path, read_text(path)), _SERVERS).get(SERVER)
    if not own_entries.is_our_server(earlier) and (earlier or not wanted):
        return None
    entry = (
        own_entries.plain_server_entry(own_entries.server_command(config, earlier))
        if wanted
        else {}
    )
    if wanted and not (isinstance(earlier, dict) and "env_vars" in earlier):
        entry["env_vars"] = list(SERVER_VARIABLES)  # Codex withholds all that are not named

    def rewrite(text: str) -> str:
        """Return the TOML text with our server set or removed. Raise if more would change."""
        before = parse_toml(path, text)
        servers = member(before, _SERVERS)
        ours = member(servers, SERVER) | entry if wanted else None
        if ours == servers.get(SERVER):
            return text
        body, known = text.removeprefix("\ufeff"), member(servers, SERVER)
        updates = {key: value for key, value in entry.items() if known.get(key) != value}
        changed = (
            _update_table(body, updates) if SERVER in servers else _append_table(body, updates)
        )
        changed = text.removesuffix(body) + changed
        if _split_settings(changed) != (without(before, _SERVERS), without(servers, SERVER), ours):
            raise ConfigError(
                f"The servers in {path} cannot be changed safely; "
                f"give each a [{_SERVERS}.NAME] table of its own and try again."
            )
        return changed

    edit = TextEdit(path, own_entries.backup_folder(config), rewrite)
    edit.commands = own_entries.commands_in(earlier)
    return edit


def parse_toml(path: str, text: str) -> Record:
    """Parse a TOML text, or raise a ConfigError that names its `path`."""
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML ({error}); fix it and try again.") from None


def _split_settings(text: str) -> tuple[Record, Record, object] | None:
    """Parse TOML into other settings, other servers and our server. None if it is invalid."""
    try:
        values = parse_toml("", text)
    except ConfigError:
        return None
    servers = member(values, _SERVERS)
    return without(values, _SERVERS), without(servers, SERVER), servers.get(SERVER)


def _append_table(text: str, entry: Record) -> str:
    """Return the text with a new table for our server at its end."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if text and not text.endswith("\n"):
        text += newline
    gap = newline if text else ""
    return f"{text}{gap}[{_SERVERS}.{SERVER}]{newline}{_toml_lines(entry, newline)}"


def _update_table(text: str, entry: Record) -> str:
    """Set keys in our server's TOML table, or remove it if none are given. Comments stay."""
    kept: list[str] = []
    statement = ""
    is_ours = is_main = False  # within any table of ours, and within the server's own
    newline = "\r\n" if "\r\n" in text else "\n"
    for line in re.findall(r".*\n|.+", text):
        statement += line
        if _split_settings(statement) is None:  # a value may take several lines
            continue
        if is_heading := statement.lstrip().startswith("["):
            heading = re.match(_OUR_HEADING, statement)
            is_ours, is_main = bool(heading), bool(heading and heading[0].endswith("]"))
        keys = parse_toml("", statement).keys()
        is_dropped = (is_main and keys & entry.keys()) if entry else (is_ours and keys)
        if is_heading and is_main and entry:
            kept += [statement, _toml_lines(entry, newline)]
        elif not is_dropped:
            kept.append(statement)
        elif comments := list(filter(None, re.findall(_STRING_OR_COMMENT, statement))):
            kept += [comment + newline for comment in comments]
        elif is_heading and kept and not kept[-1].strip():
            kept.pop()
        statement = ""
    return "".join(kept) + statement


def _toml_lines(entry: Record, newline: str) -> str:
    """Write each key and value as a line of TOML."""
    return "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}{newline}" for k, v in entry.items())
