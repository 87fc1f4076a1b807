"""Writes an export's sessions as Markdown, a file each, in a folder for each wing."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from mempalace.agents import registry
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock, disk, platform
from mempalace.core.config import Config
from mempalace.core.export_files import EXPORT_MARK, is_replaceable
from mempalace.core.files import open_private
from mempalace.core.hashing import digest
from mempalace.core.json_lines import Record
from mempalace.core.wording import encodable
from mempalace.transfer.export_scope import ExportScope, covers, fuller_export_error
from mempalace.transfer.markdown_text import escape_inline, escape_prose, fenced

_HEADINGS = {
    Role.COMMAND: "Command",
    Role.SHELL: "Shell",
    Role.TOOL_CALL: "Tool call",
    Role.TOOL_RESULT: "Tool result",
    Role.NOTIFICATION: "Notice",
    Role.PLAN: "Plan",
    Role.PEER: "From another agent",
    Role.IMAGE: "Image",
    Role.INTERRUPTION: "Interrupted",
    Role.ERROR: "API error",
    Role.PULL_REQUEST: "Pull request",
    Role.SUMMARY: "Summary",
    Role.SUBAGENT_PROMPT: "Task for a subagent",
    Role.SUBAGENT_REPLY: "Subagent",
    Role.IMPORTED: "From MemPalace 3.x",
}
_LONGEST_NAME = 50
_NAME_PREFIX = r"(mempalace-)*\d{4}-\d\d-\d\d-"  # of the name of a session's file
_SUFFIX_LENGTH = len("12345678-123456.md")
_FILTERS = "<!-- Filters: "
_MESSAGE_HEADING = (
    r"(?m)^## .* \(\d{4}-\d\d-\d\d \d\d:\d\d\)$|^### (?:" + "|".join(_HEADINGS.values()) + ")$"
)


def write_markdown(
    records: Callable[[], Iterable[Record]], scope: ExportScope, folder: str, config: Config
) -> list[str]:
    """Write a file for each session and a `notes.md` for each wing, and return the paths.

    Diaries count as notes, and project files are left out.
    """
    wider = (
        _check_earlier_files(records(), scope, folder) if scope and os.path.isdir(folder) else {}
    )
    written: dict[str, None] = {}
    for path, texts in _render_files(records(), folder):
        disk.require_free_space(config, path=path)
        mode = "a" if path in written else "w"
        written[path] = None
        with open(
            path, mode, encoding="utf-8", errors="replace", newline="", opener=open_private
        ) as file:
            if mode == "w":
                print(_first_line(wider.get(path, scope)), file=file, flush=True)
            file.writelines(texts)
    for path, _ in list(_renamed_files(written)):
        os.unlink(path)
    return list(written)


def _render_files(records: Iterable[Record], folder: str) -> Iterator[tuple[str, Iterator[str]]]:
    """Yield each Markdown file's path and text. A wing's notes file may come more than once."""
    for (wing, name), pieces in groupby(_render_records(records), key=lambda piece: piece[0]):
        # A wing is named after its project, so the folder may well be the user's own.
        while not is_replaceable(path := platform.join(folder, _slug(wing) or "wing", name)):
            name = f"mempalace-{name}"
        yield path, (text for _, text in pieces)


def _render_records(records: Iterable[Record]) -> Iterator[tuple[tuple[str, str], str]]:
    """Yield the Markdown of each session, message and note, with its wing and file name."""
    for record in records:
        if record["type"] == "session":
            place, client = (record["wing"], _file_name(record)), record["client"]
            yield place, _render_header(record)
        elif record["type"] == "message":
            if record["agent"] != Client.LEGACY or client == Client.LEGACY:
                yield place, _render_message(record, client)
        elif record["type"] == "note" and record["role"] != Role.FILE and not record["superseded"]:
            about = " · ".join(filter(None, map(record.get, ("room", "topic", "author"))))
            heading = f"## {escape_inline(about)} ({_local_time(record)})"
            yield (record["wing"], "notes.md"), f"{heading}\n\n{escape_prose(record['text'])}\n\n"


def _check_earlier_files(
    records: Iterable[Record], scope: ExportScope, folder: str
) -> dict[str, ExportScope]:
    """Raise if a Markdown export would lose messages by overwriting an earlier export's file.

    Otherwise it returns, by path, the filters of files that these filters do not cover, to be kept.
    """
    planned: dict[str, Counter[str]] = {}
    for path, texts in _render_files(records, folder):
        planned.setdefault(path, Counter()).update(_count_headings("".join(texts)))
    wider = {}
    same_name = ((path, path) for path in planned if os.path.isfile(path))
    for old, new in (*same_name, *_renamed_files(planned)):
        with open(old, encoding="utf-8", errors="replace", newline="") as file:
            first_line = file.readline()
            filters = _parse_scope(first_line)
            if first_line and not covers(scope, filters):
                if _count_headings(file.read()) - planned[new]:
                    raise fuller_export_error(old)
                wider[new] = filters
    return wider


def _count_headings(markdown: str) -> Counter[str]:
    """Count the headings of messages in a Markdown export."""
    return Counter(re.findall(_MESSAGE_HEADING, markdown))


def _first_line(scope: ExportScope) -> str:
    """Build the comment that marks a file as an export and records its filters."""
    filters = json.dumps(scope).replace(">", "\\u003e").replace("<", "\\u003c")
    return f"{EXPORT_MARK}{_FILTERS}{filters} -->" if scope else EXPORT_MARK


def _parse_scope(first_line: str) -> ExportScope:
    """Read the filters from the first line of a Markdown export."""
    with suppress(ValueError, TypeError):
        return dict(json.loads(first_line.partition(_FILTERS)[2].rpartition("-->")[0]))
    return {}


def _renamed_files(paths: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield the old and new path of each exported session whose title, and so file name, changed.

    The old file may hold forgotten text.
    """
    by_ending = {path[-_SUFFIX_LENGTH:]: path for path in paths}
    for folder in filter(os.path.isdir, set(map(os.path.dirname, paths))):
        for entry in os.scandir(folder):
            path = platform.slashed(entry.path)
            is_renamed = entry.name[-_SUFFIX_LENGTH:] in by_ending and path not in paths
            if is_renamed and re.match(_NAME_PREFIX, entry.name) and is_replaceable(path):
                yield path, by_ending[entry.name[-_SUFFIX_LENGTH:]]


def _file_name(session: Record) -> str:
    """Build a session's unique file name from its date, title and id."""
    name = session["session_id"]
    suffix = f"{_slug(name)[:8]}-{digest(name.encode(), 3).hex()}"
    parts = (session["started"][:10], _slug(session["title"]), suffix)
    return "-".join(filter(None, parts)) + ".md"


def _slug(text: str) -> str:
    """Turn text into a few lower-case words joined by hyphens, for a file's name."""
    return "-".join(re.findall(r"\w+", encodable(text).lower()))[:_LONGEST_NAME].rstrip("-")


def _render_header(session: Record) -> str:
    """Render a session's title and list of details as Markdown."""
    facts = {"Session": "session_id", "Wing": "wing", "Folder": "folder", "Client": "client"}
    listed = "".join(
        f"- {name}: {escape_inline(session[key])}\n" for name, key in facts.items() if session[key]
    )
    return f"# {escape_inline(session['title']) or 'Untitled'}\n\n{listed}"


def _render_message(message: Record, client: str) -> str:
    """Render a message under a heading: speech as prose, and all else in a code fence."""
    if message["role"] in (Role.USER, Role.ASSISTANT):
        speaker = "User" if message["role"] == Role.USER else registry.agent_named(client).assistant
        return f"\n## {speaker} ({_local_time(message)})\n\n{escape_prose(message['text'])}\n"
    return f"\n### {_HEADINGS.get(message['role'], 'Other')}\n\n{fenced(message['text'])}\n"


def _local_time(record: Record) -> str:
    """Format a record's timestamp as a local date and time."""
    return clock.to_local(clock.parse(record["timestamp"]) or 0)
