"""Picks the sessions from which work is taken up: the user's own, first those on this branch."""

from typing import NamedTuple

from mempalace.core import clock
from mempalace.core.repositories import current_branch
from mempalace.store.connection import Ledger, raw
from mempalace.store.scope import OWN, Scope
from mempalace.store.texts import first_drawer
from mempalace.work import work_queries

LOOKED_BACK = 3  # sessions, for one that changed something
CLOCK_SLACK = 10 * 60_000  # a session that ends further ahead had a wrong clock

_TYPED = """SELECT 1 FROM threads t JOIN entries e ON e.thread = t.id
            JOIN messages m ON m.id = e.message WHERE t.session = s.id AND t.agent = ''
            AND m.role IN ('user', 'command', 'plan', 'imported')"""
# True if another agent or a script ran the session `s`: nobody typed in it, or a script did once.
IS_SIDE_RUN = f"""(NOT EXISTS ({_TYPED})
    OR s.is_headless AND NOT EXISTS ({_TYPED} AND e.is_prompt LIMIT 1 OFFSET 1))"""
_LAST_BRANCH = """coalesce((
    SELECT d.branch FROM threads t JOIN drawers d ON d.thread = t.id AND d.kind = 'speech'
    WHERE t.session = s.id AND t.agent = '' ORDER BY d.id DESC LIMIT 1), '')"""
# True if the session `s` ended on a branch or committed to it.
_IS_ON_BRANCH = f"""(CAST(:branch AS TEXT) = {_LAST_BRANCH}
    OR s.id IN (SELECT d.session FROM commits k JOIN drawers d ON d.id = {first_drawer("k.call")}
                WHERE k.branch = CAST(:branch AS TEXT) AND k.folder IS NULL))"""


class PastSession(NamedTuple):
    """An earlier session of a wing."""

    id: int
    name: str
    title: str
    ended: int
    client: str


def latest_sessions(
    ledger: Ledger, wing: int, scope: Scope, limit: int, besides: int = 0
) -> list[PastSession]:
    """List a wing's latest sessions that have prompts or replies, except one.

    Side runs, and sessions with a wrong clock, are listed only if there are no others.
    """
    is_past = f"s.ended < {clock.now() + CLOCK_SLACK}"
    for condition in (f"{is_past} AND NOT {IS_SIDE_RUN}", is_past, "1"):
        if found := _latest(ledger, wing, scope, limit, besides, condition, ""):
            return found
    return []


def latest_on_branch(
    ledger: Ledger, wing: int, scope: Scope, folder: str, besides: int = 0
) -> list[PastSession]:
    """List the user's last few sessions on the branch that is checked out in a folder.

    Not every agent records its branch, so a later session with none is taken to have stayed on it.
    """
    if not (branch := current_branch(folder)):
        return []
    is_own = f"s.ended < {clock.now() + CLOCK_SLACK} AND NOT {IS_SIDE_RUN}"
    condition = f"{is_own} AND {_IS_ON_BRANCH}"
    if not (found := _latest(ledger, wing, scope, LOOKED_BACK, besides, condition, branch)):
        return []
    condition = f"{is_own} AND s.ended > {found[0].ended} AND {_LAST_BRANCH} = ''"
    later = _latest(ledger, wing, scope, LOOKED_BACK, besides, condition, branch)
    return [*later, *found][:LOOKED_BACK]


def last_to_work(ledger: Ledger, sessions: list[PastSession]) -> PastSession | None:
    """Pick the first of some sessions that edited or committed, or else the very first."""
    for each in sessions:
        if work_queries.commits(ledger, each.id, OWN) or work_queries.edited_files(
            ledger, each.id, OWN
        ):
            return each
    return next(iter(sessions), None)


def _latest(
    ledger: Ledger, wing: int, scope: Scope, limit: int, besides: int, condition: str, branch: str
) -> list[PastSession]:
    """List a wing's latest sessions that have speech and meet an SQL condition."""
    query = f"""SELECT s.id, s.name, iif({scope.title("s.id")}, s.title, ''), s.ended, s.client
                FROM sessions s WHERE s.wing = :wing AND s.id != :besides AND {condition}
                AND {scope.session()}
                AND EXISTS (SELECT 1 FROM threads t JOIN drawers d ON d.thread = t.id
                            WHERE t.session = s.id AND t.agent = '' AND d.kind = 'speech'
                            AND +d.wing = s.wing AND {scope.drawer()})
                ORDER BY s.ended DESC LIMIT :limit"""
    given = {"wing": wing, "besides": besides, "limit": limit, "branch": raw(branch)}
    return [PastSession(*row) for row in ledger.execute(query, given)]
