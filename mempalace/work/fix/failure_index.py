"""The table of failures, and the search in it for those that resemble an error."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from mempalace.store import markers
from mempalace.store.connection import IN_LIST, Ledger, id_list, peek, raw
from mempalace.store.texts import first_drawer
from mempalace.work.fix.similarity import Wording, error_words

if TYPE_CHECKING:
    from mempalace.work.command_queries import Lookback

_SCANNED = 5_000  # failures, the latest first
_MOST, _FEW = 0.6, 8


class Failure(NamedTuple):
    """A call that failed or a prompt that pastes an error.

    `names` are those of the steps that may be at fault, such as `git add`. A failure is not certain
    if an exit code was hidden and the output is in no known form.
    """

    wording: Wording
    names: frozenset[str] = frozenset()
    is_certain: bool = True
    message: int = 0
    time: int = 0
    wing: int = 0
    session: int = 0


def add(ledger: Ledger, message: int, failure: Failure) -> None:
    """Store the failure of a message."""
    every, repeated = failure.wording
    words, echoed = (raw(" ".join(sorted(each))) for each in (every - repeated, repeated))
    names = raw("\n".join(sorted(failure.names)))
    query = "INSERT INTO failures VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT), ?)"
    ledger.execute(query, (message, words, echoed, names, failure.is_certain))


def latest_words(ledger: Ledger, longest: int = 1 << 30) -> dict[int, frozenset[str]]:
    """Read the own words of the palace's latest failures, by their messages.

    Those with more than `longest` characters are left out.
    """
    query = f"""SELECT message, words FROM failures CROSS JOIN messages m ON m.id = message
                WHERE length(words) <= {longest} ORDER BY m.timestamp DESC LIMIT {_SCANNED}"""
    return {message: frozenset(words.split()) for message, words in ledger.execute(query)}


def overlapping(latest: dict[int, frozenset[str]], words: frozenset[str]) -> list[int]:
    """Pick the failures that have most of these words, or most of whose words are among these."""
    enough = max(len(words), _FEW)
    return [
        message
        for message, theirs in latest.items()
        if len(words & theirs) >= _MOST * min(len(theirs), enough)
    ]


def may_be_known(palace: str, output: str) -> bool:
    """True if an output may resemble a stored failure, or hooks have saved some that is not stored.

    Most do not, and this lets a hook say so without loading anything else.
    """
    if not (words := error_words(output)):
        return False

    def has_any(ledger: Ledger) -> bool:
        latest = latest_words(ledger, longest=3 * len(" ".join(words)))
        return markers.has_underived(ledger) or bool(overlapping(latest, words))

    return peek(palace, has_any) is not False


def read(ledger: Ledger, messages: Collection[int], lookback: Lookback) -> list[Failure]:
    """Read those failures of some messages that are within a lookback, the latest first."""
    query = f"""SELECT f.words, f.echoed, f.names, f.is_certain, m.id, m.timestamp, d.wing,
                d.session FROM failures f CROSS JOIN messages m ON m.id = f.message
                CROSS JOIN drawers d ON d.id = {first_drawer("m.id")}
                WHERE f.message {IN_LIST} AND d.wing = coalesce(?, d.wing) AND m.timestamp < ?
                AND {lookback.scope.drawer()} ORDER BY m.timestamp DESC"""
    rows = ledger.execute(query, (id_list(messages), lookback.wing, lookback.before))
    return [
        Failure(
            Wording(frozenset(f"{words} {echoed}".split()), frozenset(echoed.split())),
            frozenset(names.splitlines()),
            *rest,
        )
        for words, echoed, names, *rest in rows
    ]
