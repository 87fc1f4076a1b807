"""The base of each agent's translator, which gives its records the shape of agents/records.py.

A translated record carries the agent's own as `original`. Some translators have a second pass,
which decides whose words a turn holds. A turn's id comes from the first pass and never changes, so
the second also serves for records archived earlier, and a file read again gives no message twice.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar

from mempalace.agents.reading.json_line import UnreadableRecord
from mempalace.agents.records import (
    OUTCOME,
    RETRACTS,
    TRANSLATED,
    WORKING_FOLDER,
    WRITTEN_BY,
    is_claude_code_record,
)
from mempalace.conversation.messages import CallOutcome, Client, Role
from mempalace.core import clock
from mempalace.core.hashing import digest
from mempalace.core.json_lines import Record, label, text
from mempalace.core.skipping import SkippedOnError

CORRECTED = "corrected"  # on a record that has been through the second pass
_TYPED = {Role.USER, Role.SHELL}
IN_SUBAGENT: dict[str, str] = {Role.USER: Role.SUBAGENT_PROMPT, Role.ASSISTANT: Role.SUBAGENT_REPLY}


class FileContext:
    """What a translator is told about a file, beyond its content."""

    def __init__(
        self,
        path: str,
        modified: int = 0,
        folders: Callable[[], Iterable[str]] = tuple,
        earlier: Callable[[str], list[Record]] = lambda opening: [],
    ) -> None:
        self.path = path
        self.modified = modified
        self.folders = folders  # lists the folders of known projects
        self.earlier = earlier  # finds the states of the files that had a given opening


class Translator:
    """Turns one agent's records, in order, into records for the archive.

    All that it must know of earlier records is in `state`, which never holds their words.
    """

    client: ClassVar[str]
    grows_by_lines: ClassVar[bool] = False

    def __init__(self, state: Record, surroundings: FileContext) -> None:
        self.skipped: Counter[str] = Counter()
        self.state = state
        self.surroundings = surroundings
        self.written_by = surroundings.modified
        if not state:
            self.begin_session(derived_id(surroundings.path), self.client, None)

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """True if a record has a shape that only this translator's agent writes."""
        return False

    @classmethod
    def retranslate(cls, record: Record, reader_state: Record) -> Record:
        """Return an archived record as today's code would translate it; by default unchanged."""
        return record

    @classmethod
    def subagent_files(cls, path: str) -> Iterable[str]:
        """List the files of the subagents of the session in a file."""
        return ()

    @classmethod
    def outside_signature(cls, path: str) -> str:
        """Fingerprint what the translator reads from other files, so a change is noticed."""
        return ""

    @classmethod
    def is_turn_unwritten(cls, path: str) -> bool:
        """True if the agent has yet to write the end of a finished turn to this log."""
        return False

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        """Translate a file's values into records, and count those that must be skipped."""
        for value in values:
            if isinstance(value, dict):
                yield from self._read_or_archive(value)
            elif isinstance(value, UnreadableRecord):
                self.skipped[value.reason] += 1
                if value.text:
                    yield self.archive_only(value.text)
            else:
                self.skipped["not a JSON object"] += 1

    def _read_or_archive(self, record: Record) -> list[Record]:
        """Translate one record. If that fails, keep it as a record of unknown type."""
        with SkippedOnError(f"a record of session {self.state['session']}"):
            return list(self.read(record))
        return [self.unknown_record("(unreadable)", record)]

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one of the agent's own records into any number of records for the archive."""
        raise NotImplementedError

    def begin_session(self, session: str, folder: str, time: int | None) -> None:
        """Reset the state for a new session. With no time, the file's is taken."""
        self.state.clear()
        time = self.surroundings.modified if time is None else time
        self.state.update(session=session, folder=folder, time=time, chain=session)

    def set_time(self, time: int | None) -> None:
        """Set the time of the next records. With None, they keep the time before."""
        self.state.update(time=time or self.state["time"], is_dated=bool(time))

    def move_to(self, folder: object) -> None:
        """Set the working folder of the next records. The session keeps its first folder."""
        if label(folder) and (folder != self.state["folder"] or "working_folder" in self.state):
            self.state["working_folder"] = label(folder)

    def message_id(self, name: object) -> str:
        """Return a vendor's message id as it is if it is a uuid, or else a uuid made from it."""
        text = label(name)
        if text and not is_uuid(text):
            return derived_id(self.state["session"], text)
        return text

    def turn(self, uuid: str, blocks: list[Record], original: object = None) -> Record:
        """Build a message's record. With no `uuid`, one is derived from all said so far."""
        state = self.state
        if not uuid:
            uuid = state["chain"] = derived_id(state["chain"], *map(block_fingerprint, blocks))
        roles = {block.get("role") for block in blocks}
        other_type = "tool" if roles == {None} else "assistant"
        record = self.archive_only(original) | {
            "type": "user" if roles & _TYPED else other_type,
            "uuid": uuid,
            "timestamp": clock.to_iso(state["time"]),
            "cwd": state["folder"],
            "message": {"content": blocks},
        }
        if not state.get("is_dated"):
            record[WRITTEN_BY] = self.written_by
        if state.get("branch"):
            record["gitBranch"] = state["branch"]
        if state.get("repository"):
            record["gitRemote"], record["gitCommit"] = state["repository"]
        if state.get("is_headless"):
            record["entrypoint"] = "sdk"  # which is what Claude Code calls a run by a program
        if state.get("agent"):
            record |= {"isSidechain": True, "agentId": state["agent"]}
        return record | ({"isCompactSummary": True} if Role.SUMMARY in roles else {})

    def archive_only(self, original: object) -> Record:
        """Build a record that keeps the agent's `original` in the archive, but has no message.

        It may repeat what was said, so it goes when that is forgotten.
        """
        record = {TRANSLATED: self.client, "type": "system", "sessionId": self.state["session"]}
        if self.state.get("working_folder"):
            record[WORKING_FOLDER] = self.state["working_folder"]
        return record if original is None else record | {"original": original}

    def unknown_record(self, kind: object, original: object) -> Record:
        """Build a record, with no message, that archives an agent's record of an unknown type."""
        return self.archive_only(original) | {
            "type": f"{self.client}:{label(kind)[:60] or '(no type)'}"
        }

    def title_records(self, text: object, is_chosen: bool = False) -> Iterator[Record]:
        """Yield a record that gives the session a title, unless the text is blank."""
        kind, key = ("custom-title", "customTitle") if is_chosen else ("ai-title", "aiTitle")
        if isinstance(text, str) and text.strip():
            yield self.archive_only(None) | {"type": kind, key: text}

    def text_block(self, role: str, text: str) -> Record:
        """Build a block of speech. Within a subagent, the role becomes the subagent's."""
        role = IN_SUBAGENT.get(role, role) if self.state.get("agent") else role
        return {"type": "text", "role": role, "text": text}


class TwoPassTranslator(Translator):
    """A translator whose second pass serves new and archived records alike.

    That pass must change nothing in a record that has been through it before.
    """

    @staticmethod
    def second_pass(record: Record, state: Record) -> Record:
        """Return a record as the second pass leaves it. `state` is that pass's own."""
        raise NotImplementedError

    @classmethod
    def retranslate(cls, record: Record, reader_state: Record) -> Record:
        """Return an archived record as today's second pass leaves it."""
        return cls.second_pass(record, reader_state.setdefault("second_pass", {}))

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        """Translate a file's values into records, through both passes."""
        for record in super().translate(values):
            yield self.retranslate(record, self.state)


class Untranslated(Translator):
    """Passes on Claude Code's own records, as from a file that an editor has saved again."""

    client = Client.CLAUDE_CODE
    grows_by_lines = True

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """True if only Claude Code would write this record."""
        return is_claude_code_record(record)

    def read(self, record: Record) -> Iterator[Record]:
        """Yield a Claude Code record unchanged, as it needs no translation."""
        yield record


def call_block(name: object, arguments: object, call_id: object = None) -> Record:
    """Build the content block of a tool call."""
    return {"type": "tool_use", "id": label(call_id), "name": label(name), "input": arguments}


def result_block(text: str, call_id: object = None) -> Record:
    """Build the content block of a tool's result."""
    return {"type": "tool_result", "tool_use_id": label(call_id), "content": text}


def outcome_field(
    state: str, exit_code: object = None, diff: object = "", subagent: object = ""
) -> Record:
    """Build the `outcome` field for a tool's result: its state, exit code, patch and subagent."""
    start = f"\n{text(diff)}".find("\n@@")
    patch = text(diff)[start:] if start >= 0 else ""
    told = {"state": state, "exit_code": exit_code, "patch": patch, "subagent": label(subagent)}
    return {OUTCOME: {key: value for key, value in told.items() if value not in (None, "")}}


def exit_code_field(code: object) -> Record:
    """Build the `outcome` field for a command with this exit code, or with None if it has none."""
    if code is None:
        return outcome_field(CallOutcome.UNKNOWN)
    return outcome_field(CallOutcome.FAILED if code else CallOutcome.PASSED, code)


def remember(known: dict[str, Any], key: str, value: object, most: int) -> None:
    """Store a value in a dict of a reader's state, and drop the oldest entries beyond `most`."""
    known[key] = value
    while len(known) > most:
        del known[next(iter(known))]


def is_uuid(name: str) -> bool:
    """True if a name is a lower-case uuid. A pattern would cost each hook its compiling."""
    pieces = name.split("-")
    return list(map(len, pieces)) == [8, 4, 4, 4, 12] and not "".join(pieces).strip(
        "0123456789abcdef"
    )


def derived_id(*parts: str) -> str:
    """Hash some strings into an id in the form of a uuid."""
    code = digest("\0".join(parts).encode("utf-8", "surrogatepass"), 16).hex()
    return "-".join((code[:8], code[8:12], code[12:16], code[16:20], code[20:]))


def text_crc(*texts: str) -> int:
    """Compute a CRC of some texts, by which they are recognised when they come again."""
    return zlib.crc32("\0".join(texts).encode("utf-8", "surrogatepass"))


def block_fingerprint(block: Record) -> str:
    """Fingerprint a block: enough to tell turns apart, too little to reveal a masked secret."""
    content = text(block.get("text") or block.get("content"))
    call_id = block.get("id") or block.get("tool_use_id")
    short_crc = text_crc(content) >> 16
    return f"{block.get('role')} {block.get('name')} {call_id} {len(content)} {short_crc}"


def retracted(record: Record) -> Record:
    """Copy a record without its message or title, marked so that any stored one is withdrawn."""
    kept = {key: record[key] for key in (TRANSLATED, "sessionId", "original") if key in record}
    return kept | {"type": "system", RETRACTS: record.get("uuid") or record.get("aiTitle")}


def with_blocks(record: Record, blocks: list[Record]) -> Record:
    """Copy a record with these content blocks as its message."""
    return record | {"message": {"content": blocks}}


def enclosing_tag(words: str) -> str:
    """Return the name of the tag that opens a text and closes at its end, or ""."""
    words = words.strip()
    name = words[1:80].partition(">")[0].partition(" ")[0] if words.startswith("<") else ""
    _, closes, rest = words.rpartition(f"</{name}")
    return name if name and closes and rest.endswith(">") and rest.count(">") == 1 else ""
