"""Stores and reads digests, and reads what a digest is made from."""

import json
from dataclasses import astuple
from typing import NamedTuple

from mempalace.conversation.messages import Client
from mempalace.digests.feature import LAST_ENTRY
from mempalace.digests.results import Digest, DigestLine
from mempalace.store.connection import Ledger, raw
from mempalace.store.scope import OWN, TEAM, Scope
from mempalace.store.texts import drawer_length


class Turn(NamedTuple):
    """A prompt, reply, plan or slash command, by its row in `messages`."""

    message: int
    role: str


def outdated(ledger: Ledger, wing: int | None) -> list[int]:
    """List the sessions whose digest is missing or stale, the latest first."""
    query = f"""SELECT s.id FROM sessions s LEFT JOIN digests g ON g.session = s.id
                WHERE s.wing = coalesce(?, s.wing) AND g.entry IS NOT {LAST_ENTRY}
                ORDER BY s.ended DESC"""
    return [session for (session,) in ledger.execute(query, (wing,))]


def last_entry(ledger: Ledger, session: int) -> int:
    """Return the row in `entries` of a session's last message, or 0 if it has none."""
    return ledger.number(f"SELECT {LAST_ENTRY} FROM sessions s WHERE s.id = ?", session)


def current_digest(ledger: Ledger, session: int) -> Digest | None:
    """Read a session's stored digest, or None if there is none or the session has grown since."""
    query = f"""SELECT s.name, g.lines, g.model, g.gist FROM digests g
                JOIN sessions s ON s.id = g.session WHERE s.id = ? AND g.entry = {LAST_ENTRY}"""
    if not (row := ledger.execute(query, (session,)).fetchone()):
        return None
    name, lines, model, gist = row
    return Digest(name, [DigestLine(*line) for line in json.loads(lines)], model, gist)


def store(ledger: Ledger, session: int, entry: int, digest: Digest) -> None:
    """Store a session's digest and the last message that it covers, replacing any older one."""
    lines = json.dumps([astuple(line) for line in digest.lines])
    query = "REPLACE INTO digests VALUES (?, ?, ?, CAST(? AS TEXT), ?)"
    ledger.execute(query, (session, entry, digest.model, raw(digest.gist), lines))


def scope_of(ledger: Ledger, session: int) -> Scope:
    """Choose whose text a session's digest may have.

    A digest is shown as its saver's, so what others have added to a session of ours stays out.
    """
    is_ours = ledger.number(f"SELECT {OWN.session()} FROM sessions s WHERE id = ?", session)
    return OWN if is_ours else TEAM


def turns(ledger: Ledger, session: int, rewound: bool = False) -> list[Turn]:
    """List a session's prompts and replies in order, without its subagents'."""
    scope = scope_of(ledger, session)._replace(rewound=rewound)
    query = f"""SELECT m.id, m.role FROM sessions s CROSS JOIN threads t
                ON t.session = s.id AND t.agent = iif(s.client = :old, :old, '')
                CROSS JOIN entries e ON e.thread = t.id CROSS JOIN messages m ON m.id = e.message
                WHERE s.id = :id AND m.role IN ('user', 'command', 'plan', 'assistant', 'imported')
                AND {scope.message()} AND {scope.entry()} ORDER BY e.id"""
    return [Turn(*row) for row in ledger.execute(query, {"id": session, "old": Client.LEGACY})]


def speech_length(ledger: Ledger, session: int) -> int:
    """Count the characters of a session's prompts and replies."""
    query = f"""SELECT sum({drawer_length("d.id")}) FROM threads t
                CROSS JOIN drawers d ON d.thread = t.id AND d.kind = 'speech' WHERE t.session = ?"""
    return ledger.number(query, session)
