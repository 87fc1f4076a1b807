"""The table that records what hooks have recalled into each session."""

from typing import NamedTuple

from mempalace.store.connection import Ledger, raw

COMPACTION = "compaction"
WAKE_UP = "wake-up"  # has only the keys of the rules that it told, and costs no budget

_OF_CONTEXT = "session = CAST(? AS TEXT) AND subagent = CAST(? AS TEXT)"


class ContextUsage:
    """What has been recalled into a session or subagent since its last compaction."""

    def __init__(self, ledger: Ledger, session: str, subagent: str) -> None:
        self.since = 0  # the time of the last compaction
        self.spent = 0  # characters
        self.has_wake_up = False  # whether the rules that it was told then are on record
        self.given: set[str] = set()  # the ids of drawers, and the keys of rules
        query = f"""SELECT moment, timestamp, drawers, size FROM recalls
                    WHERE {_OF_CONTEXT} ORDER BY id DESC"""
        rows = ledger.execute(query, (raw(session), raw(subagent))).fetchall()
        for moment, time, drawers, size in rows:
            if moment == COMPACTION:
                self.since = time
                break
            self.given.update(drawers.split())
            self.spent += size
            self.has_wake_up = self.has_wake_up or moment == WAKE_UP


class PastRecall(NamedTuple):
    """One injection into a context. `drawers` are the ids that it quoted and that still exist."""

    time: int
    moment: str
    subagent: str
    drawers: list[str]
    size: int


def add(
    ledger: Ledger,
    context: tuple[str, str],
    moment: str,
    time: int,
    drawers: str = "",
    size: int = 0,
) -> None:
    """Record that a session or subagent was given recalled text, or was compacted."""
    ledger.execute(
        "INSERT INTO recalls VALUES (NULL, CAST(? AS TEXT), CAST(? AS TEXT), ?, ?, ?, '', ?)",
        (*map(raw, context), moment, time, drawers, size),
    )


def last_compaction(ledger: Ledger, session: int) -> int:
    """Return the time of a session's last compaction, or 0."""
    query = """SELECT max(timestamp) FROM recalls
               WHERE session = (SELECT name FROM sessions WHERE id = ?) AND moment = ?"""
    return ledger.number(query, session, COMPACTION)


def of_session(ledger: Ledger, session: int) -> list[PastRecall]:
    """List what was recalled into a session and its subagents, in order."""
    query = """SELECT timestamp, moment, subagent, drawers, size FROM recalls WHERE size
               AND session = (SELECT name FROM sessions WHERE id = ?) ORDER BY id"""
    is_there = "SELECT 1 FROM drawers WHERE name = ?"
    found = []
    for time, moment, subagent, drawers, size in ledger.execute(query, (session,)).fetchall():
        existing = [drawer for drawer in drawers.split() if ledger.number(is_there, drawer)]
        found.append(PastRecall(time, moment, subagent, existing, size))
    return found


def totals(ledger: Ledger) -> dict[str, tuple[int, int]]:
    """Count the recalls and their characters for each kind of event, such as prompt."""
    query = "SELECT moment, count(*), sum(size) FROM recalls WHERE size GROUP BY 1 ORDER BY 2 DESC"
    return {moment: (times, size) for moment, times, size in ledger.execute(query)}
