"""Fills a ledger in memory with drawers from elsewhere, so that search can rank them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mempalace.ledger.file.connection import Ledger, raw
from mempalace.ledger.search import keywords


class Candidate(NamedTuple):
    name: str
    session: str | None
    previous: str | None
    text: str
    continues: bool
    prompt_length: int
    kind: str
    importance: int
    timestamp: int


def fill(ledger: Ledger, candidates: Sequence[Candidate]) -> None:
    """Their rows are numbered from 1, in this order, and their names must differ."""
    rows = {each.name: row for row, each in enumerate(candidates, 1)}
    with ledger.writing():
        query = "INSERT INTO sessions (name, wing) VALUES (?, 1)"
        names = {each.session for each in candidates} - {None}
        sessions = {name: ledger.insert(query, name) for name in names}
        ledger.executemany(
            """INSERT INTO drawers (name, session, previous, continues, prompt_length, kind,
                   importance, timestamp, wing, room, branch)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1, '', '')""",
            [
                (each.name, sessions.get(each.session), rows.get(each.previous or ""), *each[4:])
                for each in candidates
            ],
        )
        query = "INSERT INTO texts (plain) VALUES (CAST(? AS TEXT))"
        ledger.executemany(query, [(raw(each.text),) for each in candidates])
        for row, each in enumerate(candidates, 1):
            before = rows.get(each.previous or "") if each.continues else None
            lead = candidates[before - 1].text if before else ""
            keywords.index(ledger, row, each.text, each.prompt_length, lead)
