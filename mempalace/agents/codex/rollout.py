"""Codex CLI's rollouts: bare items, items with their events, and `item_completed` events.

A turn is written in up to three of those forms, and has no id in any.
"""

import json
import re
from collections.abc import Iterable, Iterator

from mempalace.agents.codex import speakers, threads
from mempalace.agents.reading.followed import line_values
from mempalace.agents.reading.json_line import UnreadableRecord, parse_line
from mempalace.agents.reading.translator import (
    CORRECTED,
    FileContext,
    Translator,
    block_fingerprint,
    call_block,
    result_block,
    retracted,
    text_crc,
)
from mempalace.agents.records import message_blocks
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, member, objects, text, without
from mempalace.core.repositories import is_local, normalize_remote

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
_RECENT = 16  # texts that are remembered, to know their other forms
_DEEPEST = 16  # agents within agents


class Codex(Translator):
    client = Client.CODEX
    grows_by_lines = True

    _pending_prompt: Record | None = (
        None  # a user item that is a prompt, unless a prompt's event follows
    )

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """True if a record has the shape of a line in a Codex transcript, old or new."""
        is_enveloped = record.get("type") in _ENVELOPES and isinstance(record.get("payload"), dict)
        return is_enveloped or _is_bare_header(record) or record == {"record_type": "state"}

    @classmethod
    def retranslate(cls, record: Record, reader_state: Record) -> Record:
        """Correct an archived record's speaker, unless that is already done."""
        if CORRECTED in record:
            return speakers.with_known_type(record)
        return speakers.corrected(record, reader_state.setdefault("speakers", {}))

    @classmethod
    def outside_signature(cls, path: str) -> str:
        """Return a checksum of the name that the user gave the session, so a rename is noticed."""
        name = threads.name_of(path, path.removesuffix(".zst").removesuffix(".jsonl")[-36:])
        return str(text_crc(name)) if name else ""

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        """Translate a Codex transcript's lines into records, and add the session's title.

        Turns that a subagent only repeats from its parent are archived without a message.
        """
        known, inherited = self.state.get("speakers", {}), None
        for record in self._first_pass(values):
            if header := speakers.header_of(record):
                self._note_family(header, known)
            if known.get("replays") and "uuid" in record:
                inherited = inherited or self._turn_checksums(known["replays"])
                try:
                    known["replayed"] = (
                        inherited.index(_turn_checksum(record), known["replayed"]) + 1
                    )
                    record = retracted(record)
                except ValueError:
                    del known["replays"], known["replayed"]
            self.state["speakers"] = known
            yield speakers.corrected(record, known) | {CORRECTED: True}
        name = threads.name_of(self.surroundings.path, self.state["session"])
        if name and not known.get("agent") and known.get("name") != text_crc(name):
            known["name"] = text_crc(name)
            yield from self.title_records(name, is_chosen=True)

    def _first_pass(self, values: Iterable[object]) -> Iterator[Record]:
        """Translate Codex's lines into records, before who said each turn is corrected."""
        yield from super().translate(values)
        yield from self._flush_prompt()

    def _note_family(self, header: Record, known: Record) -> None:
        """Note from a session header which top-level session a subagent works for.

        A further header in a subagent's file marks the start of a copy of its parent's turns.
        """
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

    def _turn_checksums(self, thread: str) -> list[int]:
        """List a checksum for each turn of another Codex session, to recognise copies of them."""
        if not (path := threads.find(self.surroundings.path, thread)[0]):
            return []
        with open(path, "rb") as file:
            turns = Codex({}, FileContext(path))._first_pass(line_values(file))
            return [_turn_checksum(turn) for turn in turns if "uuid" in turn]

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one line of a Codex transcript into records for the archive."""
        kind, payload = record.get("type"), member(record, "payload")
        if kind not in ("event_msg", "turn_context"):
            yield from self._flush_prompt()
        self.set_time(clock.parse(record.get("timestamp")))
        if kind == "turn_context":
            self.move_to(payload.get("cwd"))
        if kind == "session_meta" or _is_bare_header(record):
            self._read_header(payload or record)
            yield self.archive_only(record)
        elif kind == "event_msg":
            yield from self._translate_event(payload, record)
        elif kind == "compacted" and (summary := text(payload.get("message"))):
            yield self.turn("", [self.text_block(Role.SUMMARY, summary)])
            yield self.archive_only(record)
        elif kind in ("compacted", "turn_context") or "record_type" in record:
            yield self.archive_only(record)
        else:
            yield from self._translate_item(payload if kind == "response_item" else record, record)

    def _read_header(self, meta: Record) -> None:
        """Begin the session that a header line names, noting its folder, branch and remote.

        The turns that a fork copies from its parent must get the same ids as in the parent.
        """
        state, session = self.state, label(meta.get("id"))
        parent = label(meta.get("forked_from_id"))
        if session and session == state.get("parent"):
            state.update(parent=parent, chain=parent or session)
        elif session and session not in (state["session"], state.get("agent")):
            spawn = member(member(member(meta, "source"), "subagent"), "thread_spawn")
            spawner = label(spawn.get("parent_thread_id"))
            self.begin_session(
                spawner or session, label(meta.get("cwd")) or self.client, state["time"]
            )
            state.update(parent=parent, chain=parent or session, agent=spawner and session)
            git = member(meta, "git")
            state["branch"] = label(git.get("branch"))
            if (url := label(git.get("repository_url"))) and not is_local(url):
                state["repository"] = [normalize_remote(url), label(git.get("commit_hash"))]

    def _translate_event(self, event: Record, record: Record) -> Iterator[Record]:
        """Translate a Codex event into a prompt or a reply, or only archive it if it is neither."""
        kind, item = label(event.get("type")), member(event, "item")
        if role := _EVENTS.get(kind):
            texts = [text(event.get("message"))]
        elif kind == "item_completed" and (role := _ITEMS.get(label(item.get("type")))):
            texts = _texts(item.get("content"))
        else:
            yield self.archive_only(record)
            return
        if role == Role.USER:
            self.state["has_prompt_events"] = True
            if self._pending_prompt:
                yield self.archive_only(self._pending_prompt)
            self._pending_prompt = None
        yield from self._flush_prompt()
        yield self._speech_record(role, texts, kind, record)

    def _translate_item(self, item: Record, record: Record) -> Iterator[Record]:
        """Translate a response item: a message, a tool call or its output."""
        kind = label(item.get("type"))
        if kind == "message" and item.get("role") == "assistant":
            yield self._speech_record(Role.ASSISTANT, _texts(item.get("content")), kind, record)
        elif kind == "message" and item.get("role") == "user":
            yield from self._translate_user_item(item, record)
        elif kind in _CALLS:
            key = next((key for key in ("arguments", "input", "action") if key in item), "")
            name = item.get("name") or kind.removesuffix("_call")
            block = call_block(name, _parse_nested_json(item.get(key)), item.get("call_id"))
            yield self.turn("", [block], without(item, key))
        elif kind.endswith("_call_output"):
            block = result_block(_output_text(item.get("output")), item.get("call_id"))
            yield self.turn("", [block], without(item, "output"))
        else:
            yield (
                self.archive_only(record) if kind in _SILENT else self.unknown_record(kind, record)
            )

    def _translate_user_item(self, item: Record, record: Record) -> Iterator[Record]:
        """Translate a Codex item with the role `user`: a shell command, context or a prompt.

        A seeming prompt may be context that Codex added, so it is held in case its event follows.
        """
        texts = _texts(item.get("content"))
        first = texts[0] if texts else ""
        if first.startswith("<user_shell_command>"):
            command, _, rest = first.partition("<command>\n")[2].partition("\n</command>")
            output = rest.partition("<result>\n")[2].rpartition("\n</result>")[0]
            yield self.turn(
                "", [self.text_block(Role.SHELL, command or first), result_block(output)]
            )
            return
        if self.state["folder"] == self.client and (match := re.search(_FOLDER, "\n".join(texts))):
            self.state["folder"] = label(match[1]) if _is_injected(first) else self.client
        if self.state.get("has_prompt_events") or not _typed_texts(item):
            yield self.archive_only(record)
        else:
            self._pending_prompt = record

    def _flush_prompt(self) -> Iterator[Record]:
        """Yield the held-back `user` item, if any, as a prompt, since no prompt event followed."""
        if record := self._pending_prompt:
            self._pending_prompt = None
            item = member(record, "payload") or record
            yield self._speech_record(Role.USER, _typed_texts(item), "message", record)

    def _speech_record(self, role: str, texts: list[str], form: str, record: Record) -> Record:
        """Build the record of a prompt or a reply, leaving out texts that were just recorded.

        Codex writes each text in several forms. If all are repeats, the record has no message.
        """
        whole = "".join(texts)
        if whole and not self._is_repeat(role, whole, form):
            fresh = [
                each for each in texts if len(texts) < 2 or not self._is_repeat(role, each, form)
            ]
            if fresh:
                recent = [] if role == Role.USER else self.state.get("recent", [])
                marks = [[text_crc(role, each), form] for each in dict.fromkeys([whole, *fresh])]
                self.state["recent"] = [*recent, *marks][-_RECENT:]
                return self.turn("", [self.text_block(role, each) for each in fresh], record)
        return self.archive_only(record)

    def _is_repeat(self, role: str, words: str, form: str) -> bool:
        """True if Codex just wrote these words in another type of record; this type is noted."""
        wanted = text_crc(role, words)
        for entry in reversed(self.state.get("recent", ())):  # a checksum, then its forms so far
            if entry[0] == wanted and form not in entry:
                entry.append(form)
                return True
        return False


def _turn_checksum(turn: Record) -> int:
    """Compute a turn's checksum without roles and times, which differ in a subagent's replay."""
    return text_crc(*(block_fingerprint(without(block, "role")) for block in message_blocks(turn)))


def _is_bare_header(record: Record) -> bool:
    """True if a record is the session header of an old Codex transcript, which has no `type`."""
    return {"id", "timestamp", "instructions"} <= record.keys() and "type" not in record


def _texts(content: object) -> list[str]:
    """List the texts in some content, be it a string or a list of parts."""
    texts = [content] if isinstance(content, str) else [p.get("text") for p in objects(content)]
    return [each for each in texts if isinstance(each, str) and each]


def _is_injected(words: str) -> bool:
    """True if a text is context or instructions that Codex added, and not the user's words."""
    # The usual case needs no pattern, which each hook would have to compile.
    if words.startswith("<environment_context>") and words.endswith("</environment_context>"):
        return True
    is_possible = words.startswith(("<", "# AGENTS.md"))
    return is_possible and (
        words.startswith("# AGENTS.md instructions") or bool(re.match(_INJECTED, words))
    )


def _typed_texts(item: Record) -> list[str]:
    """List the texts of a user item that Codex did not add."""
    return [each for each in _texts(item.get("content")) if not _is_injected(each)]


def _parse_nested_json(value: object) -> object:
    """Parse a string that holds a JSON object, so masking and search do not meet its escapes."""
    if not isinstance(value, str) or not value.startswith("{"):
        return value
    inner = parse_line(value.encode("utf-8", "backslashreplace"))
    return value if isinstance(inner, UnreadableRecord) else inner


def _output_text(value: object) -> str:
    """Extract the text of a call's output, whichever form it has."""
    inner = _parse_nested_json(value)
    if isinstance(inner, dict) and (inner is value or inner.keys() == {"output", "metadata"}):
        return text(inner.get("output") or inner.get("content")) or json.dumps(inner)
    return "\n".join(_texts(value))
