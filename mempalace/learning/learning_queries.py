"""Records how far each session has been learned from, and each call of a model."""

from typing import NamedTuple

from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.digests.feature import LAST_ENTRY
from mempalace.learning.results import LearningStatus
from mempalace.rules.rule_queries import IS_TYPED
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN

_MOST_FAILURES = 3  # in a row, after which a recipient is left alone for a while
_HOUR = clock.DAY // 24
_BACKOFF = 4  # each failure makes the wait this many times as long


class Reading(NamedTuple):
    """How far a model has read a session: a row of the table `learned`."""

    entry: int = 0
    turns: int = 0
    model: str = ""
    title: str = ""
    conclusion: str = ""
    failures: int = 0
    failed_at: int = 0
    error: str = ""

    @property
    def retry_at(self) -> int:
        """When the background may next try a session that failed."""
        return self.failed_at + _HOUR * int(_BACKOFF ** (self.failures - 1))


class UnreadSession(NamedTuple):
    """A session that is new or has grown."""

    row: int
    name: str
    client: str
    wing: int
    ended: int
    folder: str


def unread_sessions(ledger: Ledger, wing: int | None) -> list[UnreadSession]:
    """List the user's own sessions that are new or have grown, the latest first.

    Those that a script started come last, as they seldom hold a rule.
    """
    query = f"""SELECT s.id, s.name, s.client, s.wing, s.ended, coalesce(s.folder, '')
                FROM sessions s LEFT JOIN learned l ON l.session = s.id
                WHERE s.wing = coalesce(?, s.wing) AND l.entry IS NOT {LAST_ENTRY}
                AND {OWN.session()} ORDER BY s.is_headless, s.ended DESC"""
    return [UnreadSession(*row) for row in ledger.execute(query, (wing,))]


def reading_of(ledger: Ledger, session: int) -> Reading:
    """Read how far a session has been learned from."""
    query = f"SELECT {', '.join(Reading._fields)} FROM learned WHERE session = ?"
    return Reading(*ledger.execute(query, (session,)).fetchone() or ())


def store_reading(ledger: Ledger, session: int, reading: Reading) -> None:
    """Record how far a session has been learned from."""
    ledger.execute("REPLACE INTO learned VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (session, *reading))


def is_typed(ledger: Ledger, message: int) -> bool:
    """True if the user typed a message to a coding agent, so that it may state a rule."""
    return bool(ledger.number(f"SELECT {IS_TYPED} FROM messages m WHERE id = ?", message))


def replies_after_failures(ledger: Ledger, session: int) -> set[int]:
    """Find the first reply after each call that failed, which is where facts come to light."""
    query = """SELECT (SELECT n.message FROM entries n JOIN messages m ON m.id = n.message
                       WHERE n.thread = t.id AND n.id > e.id AND m.role = 'assistant'
                       ORDER BY n.id LIMIT 1)
               FROM threads t CROSS JOIN entries e ON e.thread = t.id
               CROSS JOIN failures f ON f.message = e.message
               WHERE t.session = ? AND t.agent = ''"""
    return {reply for (reply,) in ledger.execute(query, (session,))}


def add_call(ledger: Ledger, recipient: str, tokens: int, has_failed: bool) -> None:
    """Record a call of a model, and what it cost."""
    query = "INSERT INTO model_calls VALUES (NULL, ?, ?, ?, ?)"
    ledger.execute(query, (clock.now(), recipient, tokens, has_failed))


def tokens_today(ledger: Ledger) -> int:
    """Add up the tokens that were spent in the last 24 hours."""
    query = "SELECT sum(tokens) FROM model_calls WHERE timestamp > ?"
    return ledger.number(query, clock.now() - clock.DAY)


def keeps_failing(ledger: Ledger, recipient: str, since: int | None) -> bool:
    """True if a recipient's last few calls all failed, since a time or else in the last hour."""
    query = """SELECT sum(has_failed) FROM (SELECT has_failed FROM model_calls
               WHERE recipient = ? AND timestamp >= ? ORDER BY id DESC LIMIT ?)"""
    since = since or clock.now() - _HOUR
    return ledger.number(query, recipient, since, _MOST_FAILURES) == _MOST_FAILURES


def status(ledger: Ledger, config: Config) -> LearningStatus:
    """Gather what learning has read and spent."""
    errors = "SELECT error FROM learned WHERE failures ORDER BY failed_at DESC"
    failed = [error for (error,) in ledger.execute(errors)]
    return LearningStatus(
        is_on=bool(config.learn),
        sessions=ledger.number("SELECT count(*) FROM learned WHERE model != ''"),
        tokens=ledger.number("SELECT sum(tokens) FROM model_calls"),
        tokens_today=tokens_today(ledger),
        daily_tokens=config.learn_tokens,
        failed=len(failed),
        last_error=failed[0] if failed else None,
    )
