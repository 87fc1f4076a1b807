"""Fills a ledger in memory with drawers from elsewhere, so that search can rank them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from mempalace import clock
from mempalace.ledger import keywords
from mempalace.ledger.connection import Ledger, raw
from mempalace.results import Drawer


class Candidate(NamedTuple):
    drawer: Drawer
    previous: str | None
    continues: bool
    prompt_length: int


def fill(ledger: Ledger, candidates: Sequence[Candidate]) -> None:
    """Their rows are numbered from 1, in this order, and their ids must differ."""
    rows = {each.drawer.id: row for row, each in enumerate(candidates, 1)}
    sessions: dict[str | None, int | None] = {None: None}
    with ledger.writing():
        for row, (drawer, previous, continues, prompt_length) in enumerate(candidates, 1):
            if drawer.session_id not in sessions:
                query = "INSERT INTO sessions (name, wing) VALUES (?, 1)"
                sessions[drawer.session_id] = ledger.insert(query, drawer.session_id)
            before = rows.get(previous or "")
            ledger.execute(
                """INSERT INTO drawers (id, name, session, previous, continues, prompt_length, kind,
                       importance, timestamp, wing, room, branch)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1, '', '')""",
                (row, drawer.id, sessions[drawer.session_id], before, continues, prompt_length,
                 drawer.kind, drawer.importance, clock.parse(drawer.timestamp)),
            )  # fmt: skip
            query = "INSERT INTO drawer_texts VALUES (?, CAST(? AS TEXT))"
            ledger.execute(query, (row, raw(drawer.text)))
        for row, each in enumerate(candidates, 1):
            before = rows.get(each.previous or "") if each.continues else None
            lead = candidates[before - 1].drawer.text if before else ""
            keywords.index(ledger, row, each.drawer.text, each.prompt_length, lead)
