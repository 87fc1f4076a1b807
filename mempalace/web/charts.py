"""Computes the geometry of the viewer's charts. The templates draw them as SVG."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from enum import StrEnum
from math import ceil, sqrt
from typing import NamedTuple

from mempalace.core import clock
from mempalace.facts.results import Fact, Tunnel
from mempalace.text.dates import parse_period

WEEKS = 53
SHADES = 4

_SPARKLINE_WEEKS = 52
_MAX_WINGS = 40
_MAX_ROOMS = 18
_TICK_PERCENTAGES = (10, 30, 50, 70, 90)


class FactState(StrEnum):
    """Whether a fact holds now, is yet to begin, or has ended."""

    CURRENT = "current"
    FUTURE = "future"
    PAST = "past"


STATE_LABELS = {
    FactState.CURRENT: "Hold now",
    FactState.FUTURE: "Yet to begin",
    FactState.PAST: "Ended",
}


class Day(NamedTuple):
    """One square of the activity calendar. `week` is its column, and `shade` up to `SHADES`."""

    day: date
    week: int
    prompts: int
    shade: int


def calendar(counts: Mapping[date, int]) -> list[Day]:
    """Lay out a year of prompt counts, a column for each week, ending on the last active day."""
    last = max(counts)
    first = last - timedelta(days=last.weekday(), weeks=WEEKS - 1)
    days = [first + timedelta(days=number) for number in range((last - first).days + 1)]
    most = max(counts.get(day, 0) for day in days)
    squares = []
    for number, day in enumerate(days):
        prompts = counts.get(day, 0)
        squares.append(Day(day, number // 7, prompts, shade=ceil(SHADES * sqrt(prompts / most))))
    return squares


def sparkline(counts: Mapping[date, int], last: date) -> list[float]:
    """Sum the counts for each week of the year up to `last`, scaled from 0 to 1."""
    weeks: Counter[int] = Counter()
    for day, count in counts.items():
        weeks[(last - day).days // 7] += count
    recent = [weeks[back] for back in reversed(range(_SPARKLINE_WEEKS))]
    return [count / (max(recent) or 1) for count in recent]


def state_of(fact: Fact) -> FactState:
    """Say whether a fact holds now, is yet to begin, or has ended."""
    if fact.current:
        return FactState.CURRENT
    is_ahead = fact.valid_from and parse_period(fact.valid_from).start > clock.now()
    return FactState.FUTURE if is_ahead else FactState.PAST


class Bar(NamedTuple):
    """The period in which a fact held. `left` and `right` are percentages of the timeline."""

    fact: Fact
    left: float
    right: float


class Tick(NamedTuple):
    """A date label on the timeline's axis. `position` is a percentage of its width."""

    position: float
    label: str


class Timeline(NamedTuple):
    """A chart of facts over time: their bars, the axis labels, and the position of today."""

    bars: list[Bar]
    ticks: list[Tick]
    today: float


def timeline(facts: list[Fact]) -> Timeline:
    """Lay out facts as bars on one time axis. A bar with an open end runs to the edge."""
    periods = [
        (
            parse_period(fact.valid_from).start if fact.valid_from else None,
            parse_period(fact.valid_to).end if fact.valid_to else None,
        )
        for fact in facts
    ]
    now = clock.now()
    known = [now, *(moment for period in periods for moment in period if moment is not None)]
    margin = max(7 * clock.DAY, (max(known) - min(known)) // 12)
    first = min(known) - margin
    length = max(known) + margin - first

    def position(moment: int | None, edge: float) -> float:
        """Turn a time into a percentage of the axis. A missing time goes to the given edge."""
        return edge if moment is None else round(100 * (moment - first) / length, 2)

    bars = [
        Bar(fact, position(starts, 0), position(ends, 100))
        for fact, (starts, ends) in zip(facts, periods, strict=True)
    ]
    label_length = len("2026-03" if length > 200 * clock.DAY else "2026-03-02")
    ticks = [
        Tick(float(percent), clock.to_local(first + length * percent // 100)[:label_length])
        for percent in _TICK_PERCENTAGES
    ]
    return Timeline(bars, ticks, today=position(now, 0))


class Cell(NamedTuple):
    """A position in the grid of rooms."""

    column: int
    row: int


class Dot(NamedTuple):
    """The circle that stands for one room of one wing. `size` is from 0 to 1."""

    drawers: int
    size: float


class Arc(NamedTuple):
    """The curve that stands for a tunnel between two cells."""

    start: Cell
    end: Cell
    tunnel: Tunnel


class UndrawnRoom(NamedTuple):
    """A room that does not fit in the grid, and is listed under it."""

    wing: str
    room: str
    drawers: int


class RoomGraph(NamedTuple):
    """A grid with a row for each wing and a column for each room name, since names join wings."""

    wings: list[str]
    rooms: list[str]
    dots: dict[Cell, Dot]
    arcs: list[Arc]
    left_out: list[UndrawnRoom]


def room_graph(taxonomy: Mapping[str, Mapping[str, int]], tunnels: Iterable[Tunnel]) -> RoomGraph:
    """Lay out wings, rooms and tunnels on a grid.

    If there are too many, it draws the largest wings, and the rooms that are largest in any one.
    """
    wings = sorted(taxonomy, key=lambda wing: -sum(taxonomy[wing].values()))[:_MAX_WINGS]
    largest: Counter[str] = Counter()
    for wing in wings:
        largest |= Counter(taxonomy[wing])
    rooms = [room for room, _ in largest.most_common(_MAX_ROOMS)]
    cells = {
        (wing, room): Cell(column, row)
        for row, wing in enumerate(wings)
        for column, room in enumerate(rooms)
    }
    drawers = {cell: taxonomy[w][r] for (w, r), cell in cells.items() if r in taxonomy[w]}
    most = max(drawers.values(), default=1)
    dots = {cell: Dot(count, sqrt(count / most)) for cell, count in drawers.items()}
    arcs = []
    for tunnel in tunnels:
        start = cells.get((tunnel.source_wing, tunnel.source_room))
        end = cells.get((tunnel.target_wing, tunnel.target_room))
        if start and end:
            arcs.append(Arc(start, end, tunnel))
    left_out = [
        UndrawnRoom(wing, room, count)
        for wing, counts in taxonomy.items()
        for room, count in counts.items()
        if (wing, room) not in cells
    ]
    return RoomGraph(wings, rooms, dots, arcs, left_out)
