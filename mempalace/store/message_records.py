"""Reads messages and notes as plain records, for an export, a server or refiling."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from mempalace.conversation.messages import Role
from mempalace.core import clock
from mempalace.core.json_lines import Record
from mempalace.store.calls import stored_patch
from mempalace.store.connection import Ledger
from mempalace.store.texts import message_text, parsed_quotations

_TIMES = ("timestamp", "started", "ended", "starts", "ends", "recorded", "created")
_FLAGS = (
    "opens", "room_is_chosen", "superseded", "is_unclaimed", "is_repository", "edited",
    "replaced", "has_known_gaps", "is_foreign", "has_result", "is_chosen", "is_headless",
    "is_pinned",
)  # fmt: skip
_PIECES = "JOIN spans p ON p.message = m.id JOIN drawers o ON o.id = p.drawer"
_PIECE = "o.name AS drawer, x.text, p.start, p.stop"


def rows(ledger: Ledger, kind: str, query: str, *parameters: object) -> Iterator[Record]:
    """Each row as a record, with its columns' names for keys."""
    cursor = ledger.execute(query, parameters)
    keys = [column[0] for column in cursor.description]
    for row in cursor:
        record = dict(zip(keys, row, strict=True))
        for key in record.keys() & _TIMES:
            record[key] = None if record[key] is None else clock.to_iso(record[key])
        for key in record.keys() & _FLAGS:
            record[key] = bool(record[key])
        yield {"type": kind, **record} if kind else record


def messages_that(ledger: Ledger, condition: str, *parameters: object) -> Iterator[Record]:
    """Messages `m` in sessions `s`, in order. A session that is due counts as read by reader 2."""
    query = f"""SELECT e.id, s.name AS session_id, t.agent, m.uuid, m.part, m.role, m.timestamp,
                       e.is_prompt OR EXISTS (SELECT 1 FROM drawers WHERE exchange = m.id) AS opens,
                       m.call_id, o.branch, e.source, e.offset, m.id AS work, m.quotations,
                       iif(s.reader, s.reader, 2) AS reader,
                       (SELECT parent FROM prompt_parents WHERE message = m.id AND thread = t.id)
                           AS parent, {_PIECE}
                FROM sessions s JOIN threads t ON t.session = s.id JOIN entries e ON e.thread = t.id
                JOIN messages m ON m.id = e.message {_PIECES} JOIN drawer_texts x ON x.id = o.id
                WHERE {condition} ORDER BY e.id, o.id"""
    for record in _joined(rows(ledger, "message", query, *parameters)):
        quotations = [
            {"start": start, "stop": stop, "provenance": source}
            for start, stop, source in parsed_quotations(record["quotations"])
        ]
        yield record | {"work": _work(ledger, record["work"], record), "quotations": quotations}


def _work(ledger: Ledger, message: int, record: Record) -> Record | None:
    """For a call or its result, all of the work record that their text does not give again."""
    if record["role"] == Role.TOOL_CALL:
        query = """SELECT name AS tool, shape, outcome, exit_code, subagent,
                          result NOT NULL AS has_result FROM calls WHERE message = ?"""
        for work in rows(ledger, "", query, message):
            return work | {"shape": json.loads(work["shape"])}
    elif record["role"] == Role.TOOL_RESULT:
        query = """SELECT m.id, outcome, exit_code, subagent,
                          (SELECT patch FROM call_files WHERE call = m.id) AS patch
                   FROM messages m JOIN calls c ON c.message = m.id
                   WHERE m.call_id = ? AND m.role = 'tool_call' AND c.result = ?"""
        for work in rows(ledger, "", query, record["call_id"], message):
            call, packed = work.pop("id"), work["patch"]
            return work | {"patch": packed and stored_patch(packed, message_text(ledger, call))}
    return None


def notes_that(ledger: Ledger, condition: str, *parameters: object) -> Iterator[Record]:
    query = f"""SELECT m.id, m.uuid, m.role, m.timestamp, w.name AS wing, o.room, n.author, n.topic,
                       n.source_file, o.line, o.superseded, {_PIECE}
                FROM notes n CROSS JOIN messages m ON m.id = n.message {_PIECES}
                JOIN drawer_texts x ON x.id = o.id JOIN wings w ON w.id = o.wing
                WHERE {condition} ORDER BY n.message, p.drawer"""
    return _joined(rows(ledger, "note", query, *parameters))


def _joined(pieces: Iterable[Record]) -> Iterator[Record]:
    for _, group in groupby(pieces, key=lambda piece: piece.pop("id")):
        listed = list(group)
        layout = [(piece.pop("drawer"), piece.pop("start"), piece.pop("stop")) for piece in listed]
        texts = (piece["text"][a:b] for piece, (_, a, b) in zip(listed, layout, strict=True))
        drawers = [{"id": name, "length": stop - start} for name, start, stop in layout]
        yield listed[0] | {"text": "".join(texts), "drawers": drawers}
