"""Stores and reads digests, and reads what a digest is made from."""

import json
from collections.abc import Iterator
from dataclasses import astuple, replace
from itertools import groupby
from typing import NamedTuple

from mempalace.conversation.messages import Client
from mempalace.digests.feature import LAST_ENTRY
from mempalace.digests.results import Digest, DigestLine, Section
from mempalace.store.connection import Ledger, raw
from mempalace.store.scope import OWN
from mempalace.store.texts import (
    drawers_holding,
    first_drawer,
    own_piece_text,
    pieces_in,
    pieces_of,
)

# A digest is shown as its saver's, so what others have added to a session of ours stays out of it.
_OF_ITS_SAVER = f"({OWN._replace(superseded=True).drawer()} OR NOT {OWN.session()})"


class Turn(NamedTuple):
    """A message of speech, as the id of each drawer that holds it and its text there.

    What was pasted into a prompt is blank.
    """

    role: str
    pieces: list[tuple[str, str]]


def outdated(ledger: Ledger, wing: int | None, wants_model: bool) -> list[int]:
    """List the sessions that need a new digest, the latest first.

    A digest is needed if it is missing or stale, or if a model is wanted and none wrote it.
    """
    query = f"""SELECT s.id FROM sessions s LEFT JOIN digests g ON g.session = s.id
                WHERE s.wing = coalesce(?, s.wing)
                AND (g.entry IS NOT {LAST_ENTRY} OR ? AND g.model IS NULL) ORDER BY s.ended DESC"""
    return [session for (session,) in ledger.execute(query, (wing, wants_model))]


def last_entry(ledger: Ledger, session: int) -> int:
    """Return the row in `entries` of a session's last message, or 0 if it has none."""
    return ledger.number(f"SELECT {LAST_ENTRY} FROM sessions s WHERE s.id = ?", session)


def current_digest(ledger: Ledger, session: int) -> Digest | None:
    """Read a session's stored digest, or None if there is none or the session has grown since."""
    query = f"""SELECT s.name, g.lines, g.model, g.gist FROM digests g
                JOIN sessions s ON s.id = g.session WHERE s.id = ? AND g.entry = {LAST_ENTRY}"""
    if not (row := ledger.execute(query, (session,)).fetchone()):
        return None
    name, stored_lines, model, gist = row
    lines = [DigestLine(*line) for line in json.loads(stored_lines)]
    return without_closed_items(ledger, session, Digest(name, lines, model, gist))


def without_closed_items(ledger: Ledger, session: int, digest: Digest) -> Digest:
    """Drop a digest's lines about unfinished work if the project has had a commit since.

    The commit may come long after the digest is stored, so this is checked at every read.
    """
    committed = """SELECT 1 FROM sessions s CROSS JOIN threads t ON t.session = s.id
                   CROSS JOIN entries e ON e.thread = t.id
                   CROSS JOIN commits k ON k.call = e.message CROSS JOIN messages m ON m.id = k.call
                   WHERE s.wing = (SELECT wing FROM sessions WHERE id = ?1)
                   AND s.ended > ?2 AND m.timestamp > ?2 LIMIT 1"""

    def is_closed(line: DigestLine) -> bool:
        return bool(ledger.number(committed, session, _time_said(ledger, line)))

    kept = [line for line in digest.lines if line.section != Section.OPEN or not is_closed(line)]
    return replace(digest, lines=kept)


def _time_said(ledger: Ledger, line: DigestLine) -> int:
    """Find when a digest's line was said: the time of its message, or else of its drawer."""
    drawer = ledger.number("SELECT id FROM drawers WHERE name = ?", line.drawer_id)
    times, quoting = [], []
    for piece in pieces_in(ledger, drawer):
        times.append(ledger.number("SELECT timestamp FROM messages WHERE id = ?", piece.message))
        if line.text in piece.text:
            quoting.append(times[-1])
    return max(quoting, default=0) or min(times, default=0)


def store(ledger: Ledger, session: int, entry: int, digest: Digest) -> None:
    """Store a session's digest and the last message that it covers, replacing any older one."""
    lines = json.dumps([astuple(line) for line in digest.lines])
    query = "REPLACE INTO digests VALUES (?, ?, ?, CAST(? AS TEXT), ?)"
    ledger.execute(query, (session, entry, digest.model, raw(digest.gist), lines))


def turns(ledger: Ledger, session: int) -> Iterator[Turn]:
    """Read a session's prompts, replies and slash commands in order, without its subagents'."""
    rows = ledger.execute(
        f"""SELECT m.id, m.role, d.id FROM sessions s
            CROSS JOIN threads t ON t.session = s.id AND t.agent = iif(s.client = :old, :old, '')
            CROSS JOIN entries e ON e.thread = t.id CROSS JOIN messages m ON m.id = e.message
            CROSS JOIN drawers d ON d.id IN {drawers_holding("m.id")}
            WHERE s.id = :id AND m.role NOT IN ('tool_call', 'tool_result')
            AND (d.kind = 'speech' OR m.role = 'command') AND {_OF_ITS_SAVER} ORDER BY e.id""",
        {"id": session, "old": Client.LEGACY},
    )
    for (message, role), group in groupby(rows, key=lambda row: row[:2]):
        visible = {drawer for _, _, drawer in group}
        pieces = [
            (piece.drawer_id, own_piece_text(ledger, piece))
            for piece in pieces_of(ledger, message)
            if piece.drawer in visible
        ]
        yield Turn(role, [(name, text) for name, text in pieces if text.strip("\n")])


def edited_files(ledger: Ledger, session: int, limit: int) -> list[tuple[str, str]]:
    """List a session's edited files, most edited first, each with a drawer that names it."""
    query = f"""SELECT f.path, max(d.name) FROM sessions s JOIN threads t ON t.session = s.id
                JOIN entries e ON e.thread = t.id JOIN applied_edits f ON f.call = e.message
                JOIN drawers d ON d.id = {first_drawer("f.call")}
                WHERE s.id = ? AND {_OF_ITS_SAVER} GROUP BY f.path
                ORDER BY count(*) DESC, f.path LIMIT ?"""
    return ledger.execute(query, (session, limit)).fetchall()
