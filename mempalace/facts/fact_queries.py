"""Stores and reads facts, each with the period in which it held."""

import json
import re
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from mempalace.core import clock
from mempalace.facts.results import Fact
from mempalace.store.connection import Ledger, as_limit
from mempalace.store.results import FACT, Drawer, Passage, Span
from mempalace.text.dates import local_day

_MOST_MATCHES = 500
_FACTS = """SELECT id, subject, predicate, object, starts, ends, source_drawer, source_file
            FROM facts f"""
# Keeps only the first copy of a fact that two people recorded.
_IS_FIRST = """NOT EXISTS (SELECT 1 FROM facts o WHERE o.subject_key = f.subject_key
    AND (o.predicate, o.object_key) = (f.predicate, f.object_key) AND o.starts IS f.starts
    AND o.ends IS f.ends AND (o.recorded, o.id) < (f.recorded, f.id))"""
_SAME = "subject_key = ? AND predicate = ? AND object_key = ?"
_HOLDS = "coalesce(starts <= :at, 1) AND coalesce(ends > :at, 1)"
_SIDES = {
    "outgoing": "subject_key = :key",
    "incoming": "object_key = :key",
    "both": "(subject_key = :key OR object_key = :key)",
}


class Triple(NamedTuple):
    subject: str
    predicate: str
    object: str

    @property
    def keys(self) -> tuple[str, str, str]:
        """The subject, predicate and object, normalized for comparison."""
        return normalize(self.subject), normalize(self.predicate), normalize(self.object)


def normalize(name: str) -> str:
    """Normalize a name, so that `Max Power` and `max_power` are one entity."""
    return "_".join(name.casefold().replace("'", "").replace("_", " ").split())


def add(
    ledger: Ledger,
    triple: Triple,
    starts: int | None,
    ends: int | None,
    source_drawer: str | None,
    source_file: str | None,
    wing: int = 0,
) -> int:
    """Add a fact unless it is already stored for its whole period, and return its row.

    The fact takes its source drawer's wing, else `wing`, and keeps it if that drawer is forgotten.
    """
    wing = ledger.number("SELECT wing FROM drawers WHERE name = ?", source_drawer) or wing
    return ledger.number(
        f"""SELECT id FROM facts WHERE {_SAME} AND ends IS ?
            AND (starts IS NULL OR starts <= coalesce(?, starts))""",
        *triple.keys,
        ends,
        starts,
    ) or insert(ledger, triple, starts, ends, source_drawer, source_file, clock.now(), wing)


def insert(
    ledger: Ledger,
    triple: Triple,
    starts: int | None,
    ends: int | None,
    source_drawer: str | None,
    source_file: str | None,
    recorded: int,
    wing: int,
) -> int:
    """Insert a fact without looking for a duplicate, and return its row."""
    return ledger.insert(
        """INSERT INTO facts (subject_key, predicate, object_key, subject, object, starts, ends,
               source_drawer, source_file, recorded, wing)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        *triple.keys,
        triple.subject,
        triple.object,
        starts,
        ends,
        source_drawer,
        source_file,
        recorded,
        wing or None,
    )


def rows_holding_at(ledger: Ledger, triple: Triple, moment: int) -> list[int]:
    """List the stored rows of a subject, predicate and object that are valid at a given time."""
    query = f"""SELECT id FROM facts WHERE {_SAME}
                AND coalesce(starts <= ?, 1) AND coalesce(ends > ?, 1)"""
    return [fact for (fact,) in ledger.execute(query, (*triple.keys, moment, moment))]


def set_end(ledger: Ledger, fact: int, moment: int) -> None:
    """Set the moment at which a fact stops holding."""
    ledger.execute("UPDATE facts SET ends = ? WHERE id = ?", (moment, fact))


def read(ledger: Ledger, fact: int) -> Fact:
    """Read the fact in a given row of the table."""
    return _select(ledger, "WHERE id = :id", id=fact)[0]


def facts_about(ledger: Ledger, entity: str, direction: str, moment: int) -> list[Fact]:
    """List the facts about an entity that hold at a moment."""
    clause = f"WHERE {_SIDES[direction]} AND {_HOLDS} AND {_IS_FIRST} ORDER BY predicate, id"
    return _select(ledger, clause, key=normalize(entity), at=moment)


def timeline(ledger: Ledger, entity: str | None, limit: int | None, offset: int) -> list[Fact]:
    """List all facts, or an entity's, by their start, or else by when they were recorded."""
    clause = f"""WHERE {_SIDES["both"] if entity else "1"} AND {_IS_FIRST}
                 ORDER BY coalesce(starts, min(recorded, coalesce(ends - 1, recorded))), id
                 LIMIT :limit OFFSET :offset"""
    return _select(
        ledger, clause, key=normalize(entity or ""), limit=as_limit(limit), offset=offset
    )


def _select(ledger: Ledger, clause: str, **parameters: object) -> list[Fact]:
    """Read the facts that an SQL clause selects."""
    now = clock.now()
    return [
        Fact(
            fact,
            subject,
            predicate,
            thing,
            valid_from=_format_bound(starts, 0),
            valid_to=_format_bound(ends, -1),
            current=(starts is None or starts <= now) and (ends is None or ends > now),
            source_drawer_id=drawer,
            source_file=file,
        )
        for fact, subject, predicate, thing, starts, ends, drawer, file in ledger.execute(
            f"{_FACTS} {clause}", parameters
        )
    ]


def _format_bound(moment: int | None, nudge: int) -> str | None:
    """Format a fact's start or end as a date if it falls on midnight, or else as an exact time.

    A `nudge` of -1 gives the day that ends at that midnight, and 0 the day that begins.
    """
    if moment is None:
        return None
    if clock.to_datetime(moment).time() != datetime.min.time():
        return clock.to_iso(moment)
    return clock.to_datetime(moment + nudge).date().isoformat()


def find_by_stems(
    ledger: Ledger, stems: Iterable[str], wing: int, period: tuple[int, int]
) -> list[int]:
    """List the latest facts with any of these word stems; for a wing, its own and those of none."""
    query = f"""SELECT id FROM facts f WHERE (NOT :wing OR coalesce(wing, :wing) = :wing)
                AND recorded >= :first AND recorded < :end AND EXISTS (
                    SELECT 1 FROM json_each(:stems) WHERE instr(
                        f.subject_key || ' ' || f.predicate || ' ' || f.object_key, value))
                AND {_IS_FIRST} ORDER BY id DESC LIMIT {_MOST_MATCHES}"""
    given = {"stems": json.dumps(list(stems)), "wing": wing, "first": period[0], "end": period[1]}
    return [fact for (fact,) in ledger.execute(query, given)]


def as_drawer(ledger: Ledger, fact_id: int) -> Drawer | None:
    """Present a fact as a drawer, for search and `show`. None if there is no such fact."""
    row = ledger.execute(
        """SELECT recorded, coalesce(name, ''), ends, person, machine FROM facts f
           LEFT JOIN origins ON key = 'fact ' || recorded
           LEFT JOIN wings w ON w.id = f.wing WHERE f.id = ?""",
        (fact_id,),
    ).fetchone()
    if not row:
        return None
    recorded, wing, ends, person, machine = row
    fact = read(ledger, fact_id)
    bounds = (("from", fact.valid_from), ("until", fact.valid_to))
    held = " ".join(f"{word} {local_day(day)}" for word, day in bounds if day)
    text = f"{fact.subject} {fact.predicate.replace('_', ' ')} {fact.object}"
    if held:
        text += f" ({held})"
    return Drawer(
        id=f"{FACT}-{fact_id}",
        text=text,
        wing=wing,
        room="facts",
        session_id=None,
        timestamp=clock.to_iso(recorded),
        source_file=fact.source_file,
        title="",
        kind=FACT,
        importance=4,
        branch="",
        spans=[Span(FACT, 0, len(text))],
        call=None,
        client=None,
        line_start=None,
        line_end=None,
        superseded=ends is not None and ends <= clock.now(),
        saved_by=person,
        machine=machine,
    )


def read_passage(ledger: Ledger, name: str) -> Passage | None:
    """Read the fact that an id such as `fact-12` names, as a passage. None for any other id."""
    number = re.fullmatch(rf"{FACT}-([0-9]{{1,18}})", name)
    drawer = as_drawer(ledger, int(number[1])) if number else None
    return Passage(drawer, [], []) if drawer else None
