"""Stores digests and the facts that a model proposed, and reads what a digest is made from."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import astuple, replace
from itertools import groupby
from typing import NamedTuple

from mempalace.conversation.messages import Client
from mempalace.digests.results import Digest, DigestLine, Section
from mempalace.store.connection import IN_LIST, Ledger, id_list, raw
from mempalace.store.origins import is_ours
from mempalace.store.texts import own_part

_LAST_ENTRY = """(SELECT max((SELECT max(id) FROM entries WHERE thread = t.id))
                  FROM threads t WHERE t.session = s.id)"""
# A digest is shown as its saver's, so what others have added to a session of ours stays out of it.
_OF_ITS_SAVER = f"NOT (d.is_foreign AND {is_ours('s.name')})"


class Turn(NamedTuple):
    """A message of speech, as the id of each drawer that holds it and its text there.

    What was pasted into a prompt is blank.
    """

    role: str
    pieces: list[tuple[str, str]]


def outdated(ledger: Ledger, wing: int | None, wants_model: bool) -> list[int]:
    """The sessions that are new or have grown, the latest first."""
    query = f"""SELECT s.id FROM sessions s LEFT JOIN digests g ON g.session = s.id
                WHERE s.wing = coalesce(?, s.wing)
                AND (g.entry IS NOT {_LAST_ENTRY} OR ? AND g.model IS NULL) ORDER BY s.ended DESC"""
    return [session for (session,) in ledger.execute(query, (wing, wants_model))]


def last_entry(ledger: Ledger, session: int) -> int:
    return ledger.number(f"SELECT {_LAST_ENTRY} FROM sessions s WHERE s.id = ?", session)


def current(ledger: Ledger, session: int) -> Digest | None:
    query = f"""SELECT s.name, g.lines, g.model, g.gist FROM digests g
                JOIN sessions s ON s.id = g.session WHERE s.id = ? AND g.entry = {_LAST_ENTRY}"""
    if not (row := ledger.execute(query, (session,)).fetchone()):
        return None
    lines = [DigestLine(*line) for line in json.loads(row[1])]
    return without_closed(ledger, session, Digest(row[0], lines, *row[2:]))


def without_closed(ledger: Ledger, session: int, digest: Digest) -> Digest:
    """An open item goes once a commit in its project has followed it, in whichever session.

    That can happen long after a digest is stored, so it is looked up whenever one is read.
    """
    said = """SELECT max(m.timestamp), min(m.timestamp) FROM drawers d
              JOIN drawer_texts x ON x.id = d.id JOIN spans p ON p.drawer = d.id
              JOIN messages m ON m.id = p.message WHERE d.name = ?"""
    quoted = f"{said} AND instr(substr(x.text, p.start + 1, p.stop - p.start), CAST(? AS TEXT))"
    committed = """SELECT 1 FROM sessions s CROSS JOIN threads t ON t.session = s.id
                   CROSS JOIN entries e ON e.thread = t.id
                   CROSS JOIN commits k ON k.call = e.message CROSS JOIN messages m ON m.id = k.call
                   WHERE s.wing = (SELECT wing FROM sessions WHERE id = ?1)
                   AND s.ended > ?2 AND m.timestamp > ?2 LIMIT 1"""

    def is_closed(line: DigestLine) -> bool:
        time = ledger.number(quoted, line.drawer_id, raw(line.text))
        time = time or ledger.execute(said, (line.drawer_id,)).fetchone()[1] or 0
        return bool(ledger.number(committed, session, time))

    kept = [line for line in digest.lines if line.section != Section.OPEN or not is_closed(line)]
    return replace(digest, lines=kept)


def store(ledger: Ledger, session: int, entry: int, digest: Digest) -> None:
    lines = json.dumps([astuple(line) for line in digest.lines])
    query = "REPLACE INTO digests VALUES (?, ?, ?, CAST(? AS TEXT), ?)"
    ledger.execute(query, (session, entry, digest.model, raw(digest.gist), lines))


def drop_of(ledger: Ledger, messages: Collection[int]) -> None:
    sessions = f"""SELECT t.session FROM entries e JOIN threads t ON t.id = e.thread
                   WHERE e.message {IN_LIST}"""
    for table in ("digests", "proposals"):
        ledger.execute(f"DELETE FROM {table} WHERE session IN ({sessions})", (id_list(messages),))


def turns(ledger: Ledger, session: int) -> Iterator[Turn]:
    rows = ledger.execute(
        f"""SELECT m.id, m.role, d.id, d.name, x.text, p.start, p.stop FROM sessions s
            JOIN threads t ON t.session = s.id AND t.agent = iif(s.client = :old, :old, '')
            JOIN entries e ON e.thread = t.id JOIN messages m ON m.id = e.message
            JOIN spans p ON p.message = m.id JOIN drawers d ON d.id = p.drawer
            JOIN drawer_texts x ON x.id = d.id
            WHERE s.id = :id AND (d.kind = 'speech' OR m.role = 'command') AND {_OF_ITS_SAVER}
            ORDER BY e.id, d.id""",
        {"id": session, "old": Client.LEGACY},
    )
    for (message, role), group in groupby(rows, key=lambda row: row[:2]):
        pieces = [
            (name, own_part(ledger, message, drawer, text[start:stop]))
            for *_, drawer, name, text, start, stop in group
        ]
        yield Turn(role, [(name, text) for name, text in pieces if text.strip("\n")])


def edited_files(ledger: Ledger, session: int, limit: int) -> list[tuple[str, str]]:
    """Each path, the most often edited first, and a drawer of a call that names it."""
    query = f"""SELECT f.path, max(d.name) FROM sessions s JOIN threads t ON t.session = s.id
                JOIN entries e ON e.thread = t.id JOIN applied_edits f ON f.call = e.message
                JOIN drawers d ON d.id = (SELECT min(drawer) FROM spans WHERE message = f.call)
                WHERE s.id = ? AND {_OF_ITS_SAVER} GROUP BY f.path
                ORDER BY count(*) DESC, f.path LIMIT ?"""
    return ledger.execute(query, (session, limit)).fetchall()
