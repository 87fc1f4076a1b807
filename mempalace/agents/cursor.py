"""Cursor's agent transcripts: PROJECT/agent-transcripts/ID/ID.jsonl, with subagents/ beside it.

A record has no id and no time, so the session and the project come from the file's path, and the
time from a tag in each prompt.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from mempalace.agents.reading.translator import FileContext, Translator, call_block, result_block
from mempalace.agents.records import blocks, text_of
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock, platform
from mempalace.core.json_lines import Record, label, member

_QUERY = r"(?s)(?:\A|\n|>)<user_query>\n?(.*)"
_ONLY_CONTEXT = r"(?s)\s*<([a-z]+_\w+|timestamp|rules)\b.*</\w+>\s*"
_TIME = (
    r"<timestamp>\w+, (\w{3})\w* (\d\d?), (\d{4}), (\d\d?):(\d\d)\s([AP])M "
    r"\(UTC(?:([-+])(\d\d?)(?::(\d\d))?)?\)"
)
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"


class Cursor(Translator):
    client = Client.CURSOR
    grows_by_lines = True

    def __init__(self, state: Record, surroundings: FileContext) -> None:
        is_new = not state
        super().__init__(state, surroundings)
        project, _, inner = surroundings.path.rpartition("/agent-transcripts/")
        if is_new and project:
            names = [label(name) for name in inner.removesuffix(".jsonl").split("/")]
            self.begin_session(
                names[0], _project_folder(os.path.basename(project), surroundings), None
            )
            state.update(agent=names[-1] if "subagents" in names else "", chain=names[-1])

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """True if a record is a turn of a Cursor transcript: a role and content, but no `type`."""
        is_turn = record.get("role") in ("user", "assistant") and "type" not in record
        return is_turn and isinstance(member(record, "message").get("content"), list)

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one line of a Cursor transcript into a record for the archive."""
        if record.get("role") not in ("user", "assistant"):
            kind = record.get("type") or record.get("role")
            yield (
                self.archive_only(record)
                if kind == "turn_ended"
                else self.unknown_record(kind, record)
            )
            return
        found = blocks(member(record, "message").get("content"))
        said = []
        is_prompt = record["role"] == "user"
        self.state["is_dated"] = False
        has_query = is_prompt and any("<user_query>" in text_of(each) for each in found)
        for block in found:
            words = text_of(block)
            if block.get("type") == "tool_use":
                said.append(call_block(block.get("name"), block.get("input"), block.get("id")))
            elif block.get("type") == "tool_result":
                output = "\n".join(map(text_of, blocks(block.get("content"))))
                said.append(result_block(output, block.get("tool_use_id")))
            elif not is_prompt:
                if block.get("type") == "text":
                    said.append(self.text_block(Role.ASSISTANT, words))
            elif typed := self._typed_words(words, has_query):
                said.append(self.text_block(Role.USER, typed))
        yield self.turn("", said, record) if said else self.archive_only(record)

    def _typed_words(self, words: str, has_query: bool) -> str:
        """Extract the user's query from the editor's context around it, and note its time."""
        if time := _parse_time(words.partition("<user_query>")[0]):
            self.set_time(time)
        if query := re.search(_QUERY, words.rpartition("</user_query>")[0]):
            return query[1].removesuffix("\n")
        is_context = has_query and "<user_query>" not in words
        return "" if is_context or re.fullmatch(_ONLY_CONTEXT, words) else words


def _parse_time(words: str) -> int | None:
    """Read the time from a prompt's `<timestamp>` tag."""
    if not (found := re.search(_TIME, words)):
        return None
    month, day, year, hour, minute, half, sign, hours, minutes = found.groups("")
    date = f"{year}-{_MONTHS.find(month) // 3 + 1:02}-{day:0>2}"
    zone = f"{sign or '+'}{hours:0>2}:{minutes:0>2}"
    hour_of_day = int(hour) % 12 + (12 if half == "P" else 0)
    return clock.parse(f"{date}T{hour_of_day:02}:{minute}{zone}")


def _project_folder(name: str, surroundings: FileContext) -> str:
    """Turn Cursor's dashed name for a project back into the project's folder.

    A known or existing folder is preferred. Failing that, each dash becomes a slash.
    """
    known = (folder for folder in surroundings.folders() if _dashed(folder) == _dashed(name))
    found = next(known, None) or next(_matching_folders("/", _dashed(name)), None)
    return label(found or "/" + name.replace("-", "/"))


def _matching_folders(folder: str, rest: str) -> Iterator[str]:
    """Yield the folders below `folder` whose relative path, with dashes, is `rest`."""
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            path, start = platform.join(folder, name), _dashed(name)
            if start == rest and os.path.isdir(path):
                yield path
            elif start and rest.startswith(f"{start}-"):
                yield from _matching_folders(path, rest[len(start) + 1 :])


def _dashed(path: str) -> str:
    """Write a path as Cursor does, with a dash for each run of punctuation."""
    return re.sub("[^A-Za-z0-9]+", "-", path).strip("-")
