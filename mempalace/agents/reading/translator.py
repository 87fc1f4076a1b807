"""The base of each agent's translator, which gives its records the outline of agents/records.py.

A translated record carries the agent's own as `original`.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

from mempalace.agents.reading.json_line import Unread
from mempalace.agents.records import OUTCOME, TRANSLATED, WORKING_FOLDER, WRITTEN_BY, is_record
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock
from mempalace.core.hashing import digest
from mempalace.core.json_lines import Record, label, text
from mempalace.core.skipping import SkippedOnError

_TYPED = (Role.USER, Role.SHELL)
IN_SUBAGENT: dict[str, str] = {Role.USER: Role.SUBAGENT_PROMPT, Role.ASSISTANT: Role.SUBAGENT_REPLY}


class Surroundings:
    """What is known of a file beyond its content. `folders` lists those of known projects.

    `earlier` gives the states in which a translator left the files that have some opening.
    """

    def __init__(
        self,
        path: str,
        modified: int = 0,
        folders: Callable[[], Iterable[str]] = tuple,
        earlier: Callable[[str], list[Record]] = lambda opening: [],
    ) -> None:
        self.path = path
        self.modified = modified
        self.folders = folders
        self.earlier = earlier


class Translator:
    """All that it must know of earlier records is in `state`, which never holds their words."""

    client: ClassVar[str]
    grows_by_lines: ClassVar[bool] = False

    def __init__(self, state: Record, surroundings: Surroundings) -> None:
        self.skipped: Counter[str] = Counter()
        self.state = state
        self.surroundings = surroundings
        self.written_by = surroundings.modified
        if not state:
            self.begin(derived_id(surroundings.path), self.client, None)

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """Whether only this client would write such a record."""
        return False

    @classmethod
    def retranslate(cls, record: Record, reader_state: Record) -> Record:
        """For a record in the archive, of whose `original` an earlier version made less."""
        return record

    @classmethod
    def subagent_files(cls, path: str) -> Iterable[str]:
        return ()

    @classmethod
    def facts_beside(cls, path: str) -> str:
        """A mark of what it reads from other files, so that a change there is news too."""
        return ""

    @classmethod
    def is_behind(cls, path: str) -> bool:
        """For a log whose turn has ended: whether that is still to be written."""
        return False

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        for value in values:
            if isinstance(value, dict):
                yield from self._read_or_archive(value)
            elif isinstance(value, Unread):
                self.skipped[value.reason] += 1
                if value.text:
                    yield self.aside(value.text)
            else:
                self.skipped["not a JSON object"] += 1

    def _read_or_archive(self, record: Record) -> list[Record]:
        with SkippedOnError(f"a record of session {self.state['session']}"):
            return [*self.read(record)]
        return [self.unknown("(unreadable)", record)]

    def read(self, record: Record) -> Iterator[Record]:
        raise NotImplementedError

    def begin(self, session: str, folder: str, time: int | None) -> None:
        self.state.clear()
        time = self.surroundings.modified if time is None else time
        self.state.update(session=session, folder=folder, time=time, chain=session)

    def at(self, time: int | None) -> None:
        """A record with no time has that of the one before it."""
        self.state.update(time=time or self.state["time"], is_dated=bool(time))

    def move_to(self, folder: object) -> None:
        """Note where the records from here on are written. The session stays where it began."""
        if label(folder) and (folder != self.state["folder"] or "working_folder" in self.state):
            self.state["working_folder"] = label(folder)

    def own_id(self, name: object) -> str:
        """A message's id as its vendor gives it, made unique if it is no uuid."""
        text = label(name)
        if text and not is_uuid(text):
            return derived_id(self.state["session"], text)
        return text

    def turn(self, uuid: str, blocks: list[Record], original: object = None) -> Record:
        """With no `uuid`, the turn is identified by all that was said up to and in it."""
        state = self.state
        if not uuid:
            uuid = state["chain"] = derived_id(state["chain"], *map(outline, blocks))
        roles = {block.get("role") for block in blocks}
        record = self.aside(original) | {
            "type": "user" if roles & {*_TYPED} else "tool" if roles == {None} else "assistant",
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

    def aside(self, original: object) -> Record:
        """For the archive only. It may repeat what was said, so it goes when any of that does."""
        record = {TRANSLATED: self.client, "type": "system", "sessionId": self.state["session"]}
        if self.state.get("working_folder"):
            record[WORKING_FOLDER] = self.state["working_folder"]
        return record if original is None else record | {"original": original}

    def unknown(self, kind: object, original: object) -> Record:
        return self.aside(original) | {"type": f"{self.client}:{label(kind)[:60] or '(no type)'}"}

    def title(self, text: object, is_chosen: bool = False) -> Iterator[Record]:
        kind, key = ("custom-title", "customTitle") if is_chosen else ("ai-title", "aiTitle")
        if isinstance(text, str) and text.strip():
            yield self.aside(None) | {"type": kind, key: text}

    def said(self, role: str, text: str) -> Record:
        role = IN_SUBAGENT.get(role, role) if self.state.get("agent") else role
        return {"type": "text", "role": role, "text": text}


class Untranslated(Translator):
    """For records that have our outline already, in a file that an editor has saved again."""

    client = Client.CLAUDE_CODE
    grows_by_lines = True

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return is_record(record)

    def read(self, record: Record) -> Iterator[Record]:
        yield record


def call(name: object, arguments: object, call_id: object = None) -> Record:
    return {"type": "tool_use", "id": label(call_id), "name": label(name), "input": arguments}


def result(text: str, call_id: object = None) -> Record:
    return {"type": "tool_result", "tool_use_id": label(call_id), "content": text}


def outcome(
    state: str, exit_code: object = None, diff: object = "", subagent: object = ""
) -> Record:
    """To join to a `result`, if the agent says how it came out. `state` is a `CallOutcome`."""
    start = f"\n{text(diff)}".find("\n@@")
    patch = text(diff)[start:] if start >= 0 else ""
    told = {"state": state, "exit_code": exit_code, "patch": patch, "subagent": label(subagent)}
    return {OUTCOME: {key: value for key, value in told.items() if value not in (None, "")}}


def is_uuid(name: str) -> bool:
    """With no pattern, which each hook would have to compile."""
    pieces = name.split("-")
    return [*map(len, pieces)] == [8, 4, 4, 4, 12] and not "".join(pieces).strip("0123456789abcdef")


def derived_id(*parts: str) -> str:
    code = digest("\0".join(parts).encode("utf-8", "surrogatepass"), 16).hex()
    return "-".join((code[:8], code[8:12], code[12:16], code[16:20], code[20:]))


def mark(*texts: str) -> int:
    """By which a text is recognised when it comes again."""
    return zlib.crc32("\0".join(texts).encode("utf-8", "surrogatepass"))


def outline(block: Record) -> str:
    """Enough to tell turns apart, and too little to guess a masked secret from."""
    content = text(block.get("text") or block.get("content"))
    call_id = block.get("id") or block.get("tool_use_id")
    return f"{block.get('role')} {block.get('name')} {call_id} {len(content)} {mark(content) >> 16}"
