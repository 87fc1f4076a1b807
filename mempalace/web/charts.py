"""The geometry of the charts. The templates draw them as SVG."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from math import ceil, sqrt
from typing import NamedTuple

from mempalace.core import clock
from mempalace.facts.results import Fact, Tunnel
from mempalace.text.dates import parse_period

WEEKS = 53
SHADES = 4
STATES = {"current": "Hold now", "future": "Yet to begin", "past": "Ended"}  # of facts

_SPARK_WEEKS = 52
_MOST_WINGS, _MOST_ROOMS = 40, 18


class Day(NamedTuple):
    day: date
    week: int
    count: int  # type: ignore[assignment]
    shade: int


def calendar(counts: Mapping[date, int]) -> list[Day]:
    """A year of days that ends with the last one in use, a column to each week."""
    last = max(counts)
    first = last - timedelta(days=last.weekday(), weeks=WEEKS - 1)
    days = [first + timedelta(days=number) for number in range((last - first).days + 1)]
    most = max(counts.get(day, 0) for day in days)
    return [
        Day(day, number // 7, count := counts.get(day, 0), ceil(SHADES * sqrt(count / most)))
        for number, day in enumerate(days)
    ]


def sparkline(counts: Mapping[date, int], last: date) -> list[float]:
    """The weeks up to `last`, each from 0 to 1."""
    weeks = Counter[int]()
    for day, count in counts.items():
        weeks[(last - day).days // 7] += count
    recent = [weeks[back] for back in reversed(range(_SPARK_WEEKS))]
    return [count / (max(recent) or 1) for count in recent]


def state_of(fact: Fact) -> str:
    """One of `STATES`."""
    if fact.current:
        return "current"
    is_ahead = fact.valid_from and parse_period(fact.valid_from).start > clock.now()
    return "future" if is_ahead else "past"


class Bar(NamedTuple):
    """`left` and `right` are percentages."""

    fact: Fact
    left: float
    right: float


class Timeline(NamedTuple):
    bars: list[Bar]
    ticks: list[tuple[float, str]]  # the place and label of each
    today: float


def timeline(facts: list[Fact]) -> Timeline:
    """An open end runs to the edge."""
    periods = [
        (
            parse_period(fact.valid_from).start if fact.valid_from else None,
            parse_period(fact.valid_to).end if fact.valid_to else None,
        )
        for fact in facts
    ]
    known = [
        clock.now(),
        *(moment for period in periods for moment in period if moment is not None),
    ]
    margin = max(7 * clock.DAY, (max(known) - min(known)) // 12)
    first, length = min(known) - margin, max(known) - min(known) + 2 * margin

    def place(moment: int | None, edge: float) -> float:
        return edge if moment is None else round(100 * (moment - first) / length, 2)

    bars = [
        Bar(fact, place(starts, 0), place(ends, 100))
        for fact, (starts, ends) in zip(facts, periods, strict=True)
    ]
    digits = 7 if length > 200 * clock.DAY else 10
    ticks = [
        (at, clock.to_local(first + length * at // 100)[:digits]) for at in (10, 30, 50, 70, 90)
    ]
    return Timeline(bars, [(float(at), label) for at, label in ticks], place(known[0], 0))


@dataclass
class RoomGraph:
    """A row for each wing and a column for each room's name, which is how they are joined."""

    wings: list[str]
    rooms: list[str]
    dots: dict[tuple[int, int], tuple[int, float]]  # by column and row: drawers, size from 0 to 1
    arcs: list[tuple[tuple[int, int], tuple[int, int], Tunnel]]
    left_out: list[tuple[str, str, int]]  # a wing, a room and its drawers


def room_graph(taxonomy: Mapping[str, Mapping[str, int]], tunnels: Iterable[Tunnel]) -> RoomGraph:
    """If there are too many: the largest wings, and the rooms that are largest in any of them."""
    ends = {t: ((t.source_wing, t.source_room), (t.target_wing, t.target_room)) for t in tunnels}
    wings = sorted(taxonomy, key=lambda wing: -sum(taxonomy[wing].values()))[:_MOST_WINGS]
    largest = Counter[str]()
    for wing in wings:
        largest |= Counter(taxonomy[wing])
    rooms = [room for room, _ in largest.most_common(_MOST_ROOMS)]
    cells = {(w, r): (x, y) for y, w in enumerate(wings) for x, r in enumerate(rooms)}
    drawers = {cell: taxonomy[w][r] for (w, r), cell in cells.items() if r in taxonomy[w]}
    most = max(drawers.values(), default=1)
    return RoomGraph(
        wings,
        rooms,
        {cell: (count, sqrt(count / most)) for cell, count in drawers.items()},
        [(cells[a], cells[b], t) for t, (a, b) in ends.items() if a in cells and b in cells],
        [
            (wing, room, count)
            for wing, counts in taxonomy.items()
            for room, count in counts.items()
            if (wing, room) not in cells
        ],
    )
