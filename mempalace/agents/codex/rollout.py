"""Codex CLI's rollouts: bare items, items with their events, and `item_completed` events.

A turn is written in up to three of those forms, and has no id in any.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator

from mempalace.agents.codex import speakers, threads
from mempalace.agents.reading.corrections import CORRECTED, retracted
from mempalace.agents.reading.followed import line_values
from mempalace.agents.reading.json_line import Unread, parse_line
from mempalace.agents.reading.translator import (
    Surroundings,
    Translator,
    call,
    mark,
    outline,
    result,
)
from mempalace.agents.records import message_blocks
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, member, objects, text, without
from mempalace.core.repositories import is_local, normal_form

_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_EVENTS = {"user_message": Role.USER, "agent_message": Role.ASSISTANT}
_ITEMS = {"UserMessage": Role.USER, "AgentMessage": Role.ASSISTANT}
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call")
_SILENT = ("message", "reasoning", "compaction", "ghost_snapshot")
_INJECTED = (
    r"(?s)</?image\b[^>]*>\Z|<(environment_context|\w+_instructions|skill"
    r"|permissions|collaboration_mode|turn_aborted|subagent_notification)\b.*</\1[^>]*>\s*\Z"
)
_FOLDER = r"(?:<cwd>|Current working directory: )([^<\n]+)"
_RECENT = 16
_DEEPEST = 16  # agents within agents


class Codex(Translator):
    client = Client.CODEX
    grows_by_lines = True

    _doubtful: Record | None = None

    @classmethod
    def recognises(cls, record: Record) -> bool:
        is_enveloped = record.get("type") in _ENVELOPES and isinstance(record.get("payload"), dict)
        return is_enveloped or _is_bare_header(record) or record == {"record_type": "state"}

    @classmethod
    def retranslate(cls, record: Record, reader_state: Record) -> Record:
        if CORRECTED in record:
            return record
        return speakers.corrected(record, reader_state.setdefault("speakers", {}))

    @classmethod
    def facts_beside(cls, path: str) -> str:
        name = threads.name_of(path, path.removesuffix(".zst").removesuffix(".jsonl")[-36:])
        return str(mark(name)) if name else ""

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        known, inherited = self.state.get("speakers", {}), None
        for record in self._turns(values):
            if header := speakers.header_of(record):
                self._note_family(header, known)
            if known.get("replays") and "uuid" in record:
                inherited = inherited or self._marks_in(known["replays"])
                try:
                    known["replayed"] = inherited.index(_mark_of(record), known["replayed"]) + 1
                    record = retracted(record)
                except ValueError:
                    del known["replays"], known["replayed"]
            self.state["speakers"] = known
            yield speakers.corrected(record, known) | {CORRECTED: True}
        name = threads.name_of(self.surroundings.path, self.state["session"])
        if name and not known.get("agent") and known.get("name") != mark(name):
            known["name"] = mark(name)
            yield from self.title(name, is_chosen=True)

    def _turns(self, values: Iterable[object]) -> Iterator[Record]:
        yield from super().translate(values)
        yield from self._settle()

    def _note_family(self, header: Record, known: Record) -> None:
        """A subagent may repeat its parent's header and turns, and older ones name no root."""
        if known.get("agent"):
            if not known.get("replays"):  # a grandparent's header may follow
                known.update(replays=label(header.get("id")), replayed=0)
            return
        for _ in range(_DEEPEST):
            if not (parent := speakers.parent_of(header)):
                break
            known["root"] = parent
            if header.get("session_id") == parent:
                break
            header = threads.find(self.surroundings.path, parent)[1]

    def _marks_in(self, thread: str) -> list[int]:
        if not (path := threads.find(self.surroundings.path, thread)[0]):
            return []
        with open(path, "rb") as file:
            turns = Codex({}, Surroundings(path))._turns(line_values(file))
            return [_mark_of(turn) for turn in turns if "uuid" in turn]

    def read(self, record: Record) -> Iterator[Record]:
        kind, payload = record.get("type"), member(record, "payload")
        if kind not in ("event_msg", "turn_context"):
            yield from self._settle()
        self.at(clock.parse(record.get("timestamp")))
        if kind == "turn_context":
            self.move_to(payload.get("cwd"))
        if kind == "session_meta" or _is_bare_header(record):
            self._open(payload or record)
            yield self.aside(record)
        elif kind == "event_msg":
            yield from self._event(payload, record)
        elif kind == "compacted" and (summary := text(payload.get("message"))):
            yield self.turn("", [self.said(Role.SUMMARY, summary)])
            yield self.aside(record)
        elif kind in ("compacted", "turn_context") or "record_type" in record:
            yield self.aside(record)
        else:
            yield from self._item(payload if kind == "response_item" else record, record)

    def _open(self, meta: Record) -> None:
        """A fork repeats its parent's header and turns, which must get the same ids again."""
        state, session = self.state, label(meta.get("id"))
        parent = label(meta.get("forked_from_id"))
        if session and session == state.get("parent"):
            state.update(parent=parent, chain=parent or session)
        elif session and session not in (state["session"], state.get("agent")):
            spawn = member(member(member(meta, "source"), "subagent"), "thread_spawn")
            spawner = label(spawn.get("parent_thread_id"))
            self.begin(spawner or session, label(meta.get("cwd")) or self.client, state["time"])
            state.update(parent=parent, chain=parent or session, agent=spawner and session)
            git = member(meta, "git")
            state["branch"] = label(git.get("branch"))
            if (url := label(git.get("repository_url"))) and not is_local(url):
                state["repository"] = [normal_form(url), label(git.get("commit_hash"))]

    def _event(self, event: Record, record: Record) -> Iterator[Record]:
        kind, item = label(event.get("type")), member(event, "item")
        if role := _EVENTS.get(kind):
            texts = [text(event.get("message"))]
        elif kind == "item_completed" and (role := _ITEMS.get(label(item.get("type")))):
            texts = _texts(item.get("content"))
        else:
            yield self.aside(record)
            return
        if role == Role.USER:
            self.state["has_prompt_events"] = True
            if self._doubtful:
                yield self.aside(self._doubtful)
            self._doubtful = None
        yield from self._settle()
        yield self._speech(role, texts, kind, record)

    def _item(self, item: Record, record: Record) -> Iterator[Record]:
        kind = label(item.get("type"))
        if kind == "message" and item.get("role") == "assistant":
            yield self._speech(Role.ASSISTANT, _texts(item.get("content")), kind, record)
        elif kind == "message" and item.get("role") == "user":
            yield from self._user_item(item, record)
        elif kind in _CALLS:
            key = next((key for key in ("arguments", "input", "action") if key in item), "")
            name = item.get("name") or kind.removesuffix("_call")
            block = call(name, _unwrapped(item.get(key)), item.get("call_id"))
            yield self.turn("", [block], without(item, key))
        elif kind.endswith("_call_output"):
            block = result(_output(item.get("output")), item.get("call_id"))
            yield self.turn("", [block], without(item, "output"))
        else:
            yield self.aside(record) if kind in _SILENT else self.unknown(kind, record)

    def _user_item(self, item: Record, record: Record) -> Iterator[Record]:
        """The client sends its own context in this form too, so a prompt's event is preferred."""
        texts = _texts(item.get("content"))
        first = texts[0] if texts else ""
        if first.startswith("<user_shell_command>"):
            command, _, rest = first.partition("<command>\n")[2].partition("\n</command>")
            output = rest.partition("<result>\n")[2].rpartition("\n</result>")[0]
            yield self.turn("", [self.said(Role.SHELL, command or first), result(output)])
            return
        if self.state["folder"] == self.client and (match := re.search(_FOLDER, "\n".join(texts))):
            self.state["folder"] = label(match[1]) if _is_injected(first) else self.client
        if self.state.get("has_prompt_events") or not _typed(item):
            yield self.aside(record)
        else:
            self._doubtful = record

    def _settle(self) -> Iterator[Record]:
        """No event followed the item that looked like a prompt, so it is one."""
        if record := self._doubtful:
            self._doubtful = None
            item = member(record, "payload") or record
            yield self._speech(Role.USER, _typed(item), "message", record)

    def _speech(self, role: str, texts: list[str], form: str, record: Record) -> Record:
        whole = "".join(texts)
        if whole and not self._is_twin(role, whole, form):
            fresh = [
                each for each in texts if len(texts) < 2 or not self._is_twin(role, each, form)
            ]
            if fresh:
                recent = [] if role == Role.USER else self.state.get("recent", [])
                marks = [[mark(role, each), form] for each in dict.fromkeys([whole, *fresh])]
                self.state["recent"] = [*recent, *marks][-_RECENT:]
                return self.turn("", [self.said(role, each) for each in fresh], record)
        return self.aside(record)

    def _is_twin(self, role: str, words: str, form: str) -> bool:
        """Whether this was just said in another form. Each entry is a mark and its forms so far."""
        wanted = mark(role, words)
        for entry in reversed(self.state.get("recent", ())):
            if entry[0] == wanted and form not in entry:
                entry.append(form)
                return True
        return False


def _mark_of(turn: Record) -> int:
    """The same in a subagent's replay, where the roles and the times are not."""
    return mark(*(outline(without(block, "role")) for block in message_blocks(turn)))


def _is_bare_header(record: Record) -> bool:
    return {"id", "timestamp", "instructions"} <= record.keys() and "type" not in record


def _texts(content: object) -> list[str]:
    texts = [content] if isinstance(content, str) else [p.get("text") for p in objects(content)]
    return [each for each in texts if isinstance(each, str) and each]


def _is_injected(words: str) -> bool:
    """The usual case needs no pattern, which each hook would have to compile."""
    if words.startswith("<environment_context>") and words.endswith("</environment_context>"):
        return True
    is_possible = words.startswith(("<", "# AGENTS.md"))
    return is_possible and (
        words.startswith("# AGENTS.md instructions") or bool(re.match(_INJECTED, words))
    )


def _typed(item: Record) -> list[str]:
    return [each for each in _texts(item.get("content")) if not _is_injected(each)]


def _unwrapped(value: object) -> object:
    """Arguments come as JSON within a string, where masking and search would meet its escapes."""
    if not isinstance(value, str) or not value.startswith("{"):
        return value
    inner = parse_line(value.encode("utf-8", "backslashreplace"))
    return value if isinstance(inner, Unread) else inner


def _output(value: object) -> str:
    inner = _unwrapped(value)
    if isinstance(inner, dict) and (inner is value or inner.keys() == {"output", "metadata"}):
        return text(inner.get("output") or inner.get("content")) or json.dumps(inner)
    return "\n".join(_texts(value))
