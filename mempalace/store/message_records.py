"""Reads messages and notes as plain records, for an export, a server or refiling."""

import json
from collections.abc import Iterable, Iterator

from mempalace.conversation.messages import Action, Role
from mempalace.core import clock
from mempalace.core.json_lines import Record
from mempalace.store.calls import decompress_patch
from mempalace.store.connection import Ledger
from mempalace.store.texts import first_drawer, message_text, parsed_quotations, pieces_of

_TIMES = ("timestamp", "started", "ended", "starts", "ends", "recorded", "created")
_FLAGS = (
    "opens", "room_is_chosen", "superseded", "is_unclaimed", "is_repository", "edited",
    "replaced", "has_known_gaps", "is_foreign", "has_result", "is_chosen", "is_headless",
    "is_pinned",
)  # fmt: skip


def rows(ledger: Ledger, kind: str, query: str, *parameters: object) -> Iterator[Record]:
    """Run a query and give each row as a record of this `kind`, with ISO times and booleans."""
    cursor = ledger.execute(query, parameters)
    keys = [column[0] for column in cursor.description]
    for row in cursor:
        record = dict(zip(keys, row, strict=True))
        for key in record.keys() & _TIMES:
            record[key] = None if record[key] is None else clock.to_iso(record[key])
        for key in record.keys() & _FLAGS:
            record[key] = bool(record[key])
        yield {"type": kind, **record} if kind else record


def messages_where(ledger: Ledger, condition: str, *parameters: object) -> Iterator[Record]:
    """Read as export records, in order, the messages that meet an SQL condition.

    The condition may use `m` for the message and `s` for its session. A session that is due for
    rereading is reported with reader version 2.
    """
    query = f"""SELECT m.id, s.name AS session_id, t.agent, m.uuid, m.part, m.role, m.timestamp,
                       e.is_prompt OR EXISTS (SELECT 1 FROM drawers WHERE exchange = m.id) AS opens,
                       m.call_id, o.branch, e.source, e.offset, m.id AS work, m.quotations,
                       iif(s.reader, s.reader, 2) AS reader,
                       (SELECT parent FROM prompt_parents WHERE message = m.id AND thread = t.id)
                           AS parent
                FROM sessions s JOIN threads t ON t.session = s.id JOIN entries e ON e.thread = t.id
                JOIN messages m ON m.id = e.message
                JOIN drawers o ON o.id = {first_drawer("m.id")}
                WHERE {condition} ORDER BY e.id"""
    for record in _with_texts(ledger, rows(ledger, "message", query, *parameters)):
        quotations = [
            {"start": start, "stop": stop, "provenance": source}
            for start, stop, source in parsed_quotations(record["quotations"])
        ]
        yield record | {
            "work": _call_details(ledger, record["work"], record),
            "quotations": quotations,
        }


def _call_details(ledger: Ledger, message: int, record: Record) -> Record | None:
    """Read the details of a tool call or result for export, such as its outcome and patches.

    The edits go with the call's last result, or with the call itself if it has none.
    """
    if record["role"] == Role.TOOL_CALL:
        query = """SELECT name AS tool, shape, outcome, exit_code, subagent, folder,
                          result NOT NULL AS has_result FROM calls WHERE message = ?"""
        for work in rows(ledger, "", query, message):
            edits = {} if work["has_result"] else _edit_details(ledger, message)
            return work | {"shape": json.loads(work["shape"])} | edits
    elif record["role"] == Role.TOOL_RESULT:
        query = """SELECT m.id, outcome, exit_code, subagent
                   FROM messages m JOIN calls c ON c.message = m.id
                   WHERE m.call_id = ? AND m.role = 'tool_call' AND c.result = ?"""
        for work in rows(ledger, "", query, record["call_id"], message):
            call = work.pop("id")
            return work | _edit_details(ledger, call)
    return None


def _edit_details(ledger: Ledger, call: int) -> Record:
    """Read the files that a call edited, and their patches. An edit of one file has `patch`."""
    query = """SELECT f.path, f.patch, c.action FROM call_files f JOIN calls c ON c.message = f.call
               WHERE f.call = ? AND f.edited ORDER BY f.id"""
    found = ledger.execute(query, (call,)).fetchall()
    edits = {
        path: packed and decompress_patch(packed, message_text(ledger, call))
        for path, packed, _ in found
    }
    if len(found) == 1 and found[0][2] == Action.EDIT:
        ((path, patch),) = edits.items()
        return {"patch": patch, "edits": {path: None}}
    return {"patch": None, "edits": edits}


def notes_where(ledger: Ledger, condition: str, *parameters: object) -> Iterator[Record]:
    """Read as export records the notes that meet an SQL condition on the alias `n`."""
    query = f"""SELECT m.id, m.uuid, m.role, m.timestamp, w.name AS wing, o.room, n.author, n.topic,
                       n.source_file, o.line, o.superseded
                FROM notes n CROSS JOIN messages m ON m.id = n.message
                JOIN drawers o ON o.id = {first_drawer("m.id")} JOIN wings w ON w.id = o.wing
                WHERE {condition} ORDER BY n.message"""
    return _with_texts(ledger, rows(ledger, "note", query, *parameters))


def _with_texts(ledger: Ledger, records: Iterable[Record]) -> Iterator[Record]:
    """Replace each record's `id` with its message's text, and the drawers that hold that."""
    for record in records:
        pieces = pieces_of(ledger, record.pop("id"))
        drawers = [{"id": piece.drawer_id, "length": len(piece.text)} for piece in pieces]
        yield record | {"text": "".join(piece.text for piece in pieces), "drawers": drawers}
