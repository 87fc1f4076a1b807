"""Keeps each wing's working commands at hand for the wake-up."""

from __future__ import annotations

import json
from collections.abc import Sequence

from mempalace.store.connection import Ledger

Command = tuple[str, str, int, str]  # its text, purpose, and the time and drawer of its last pass

# Not the latest end: one session with a wrong clock would hold that still.
_ENDED = "(SELECT coalesce(sum(ended), 0) FROM sessions WHERE wing = w.id)"


def stored(ledger: Ledger, wing: int) -> list[Command] | None:
    """None if they have not been looked for. A merged wing's row may have gone to another."""
    row = ledger.execute("SELECT commands FROM wing_commands WHERE wing = ?", (wing,)).fetchone()
    is_here = "SELECT 1 FROM drawers WHERE name = ? AND wing = ?"
    return row and [
        (*each,) for each in json.loads(row[0]) if ledger.number(is_here, each[3], wing)
    ]


def due(ledger: Ledger) -> list[int]:
    query = f"""SELECT id FROM wings w
                WHERE {_ENDED} IS NOT (SELECT ended FROM wing_commands WHERE wing = w.id)"""
    return [wing for (wing,) in ledger.execute(query)]


def store(ledger: Ledger, wing: int, commands: Sequence[Command]) -> None:
    query = f"REPLACE INTO wing_commands SELECT id, {_ENDED}, ? FROM wings w WHERE id = ?"
    ledger.execute(query, (json.dumps(commands), wing))
