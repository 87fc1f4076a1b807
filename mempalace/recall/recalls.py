"""The record of what was given unasked."""

from __future__ import annotations

from mempalace.store.connection import Ledger, raw

COMPACTION = "compaction"

_OF_CONTEXT = "session = CAST(? AS TEXT) AND subagent = CAST(? AS TEXT)"


class Account:
    """What one context has had since its last compaction, which was at `since`, or 0."""

    def __init__(self, ledger: Ledger, session: str, subagent: str) -> None:
        self.session, self.subagent = session, subagent
        self.since = self.spent = 0
        self.given: set[str] = set()  # drawers and subjects
        query = f"""SELECT moment, timestamp, drawers, subject, size FROM recalls
                    WHERE {_OF_CONTEXT} ORDER BY id DESC"""
        rows = ledger.execute(query, (raw(session), raw(subagent))).fetchall()
        for moment, time, drawers, subject, size in rows:
            if moment == COMPACTION:
                self.since = time
                break
            self.given.update(f"{drawers} {subject}".split())
            self.spent += size


def add(
    ledger: Ledger,
    context: tuple[str, str],
    moment: str,
    time: int,
    drawers: str = "",
    subject: str = "",
    size: int = 0,
) -> None:
    """`context` is a session and its subagent."""
    ledger.execute(
        "INSERT INTO recalls VALUES (NULL, CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?, ?, ?)",
        (*map(raw, context), moment, time, drawers, subject, size),
    )


def last_compaction(ledger: Ledger, session: int) -> int:
    query = """SELECT max(timestamp) FROM recalls
               WHERE session = (SELECT name FROM sessions WHERE id = ?) AND moment = ?"""
    return ledger.number(query, session, COMPACTION)


def of_session(ledger: Ledger, session: int) -> list[tuple[int, str, str, list[str], int]]:
    """The time, moment, subagent, size and those of the drawers that are still there, in order."""
    query = """SELECT timestamp, moment, subagent, drawers, size FROM recalls WHERE size
               AND session = (SELECT name FROM sessions WHERE id = ?) ORDER BY id"""
    is_there = "SELECT 1 FROM drawers WHERE name = ?"
    return [
        (time, moment, agent, [d for d in drawers.split() if ledger.number(is_there, d)], size)
        for time, moment, agent, drawers, size in ledger.execute(query, (session,)).fetchall()
    ]


def totals(ledger: Ledger) -> dict[str, tuple[int, int]]:
    """For each moment, how often it spoke and how many characters that took."""
    query = "SELECT moment, count(*), sum(size) FROM recalls WHERE size GROUP BY 1 ORDER BY 2 DESC"
    return {moment: (times, size) for moment, times, size in ledger.execute(query)}
