"""Reads dates, in local time: the value of a filter, and those that a query names."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

from mempalace.core import clock
from mempalace.core.errors import PalaceError

_MONTHS = ("january", "february", "march", "april", "may", "june", "july", "august", "september",
           "october", "november", "december")  # fmt: skip
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_NUMBERS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_UNITS = {"h": 1 / 24, "d": 1, "w": 7, "mo": 30, "y": 365}
_YEARS_BACK = 6  # a date with no year may mean any of these

_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS)}|sept)\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"


class Period(NamedTuple):
    """A stretch of time, from `start` up to but not including `end`."""

    start: int
    end: int


Days = tuple[date, date]  # the first day, and the day after the last
Resolver = Callable[[re.Match[str], date], Iterator[Days]]


def parse_moment(value: str | date, now: datetime | None = None) -> int:
    """Parse a date or time, and return the timestamp at which it starts."""
    return parse_period(value, now).start


def parse_bound(value: str | date | None) -> int | None:
    """Parse an optional date filter into the timestamp of its start, or None if it is left out."""
    return parse_moment(value) if value else None


def local_day(value: str) -> str:
    """Return the local date, as YYYY-MM-DD, of a value that is a date already or an exact time."""
    moment = clock.parse(value) if "T" in value else None
    return value[:10] if moment is None else clock.to_local(moment)[:10]


def parse_period(value: str | date, now: datetime | None = None) -> Period:
    """Parse `2026-03-02`, `yesterday` or `March` into a period, and a time into an instant."""
    now = now or datetime.now()
    text = value.isoformat() if isinstance(value, date) else value.strip()
    for phrase in (text, f"in {text}"):
        periods, rest = find_periods(phrase, now)
        if periods and not rest.strip():
            return periods[0]
    try:
        if match := re.fullmatch(r"(\d{1,5}) ?(h|d|w|mo|y)", text.lower()):
            instant = clock.from_datetime(now - timedelta(days=int(match[1]) * _UNITS[match[2]]))
        else:
            instant = clock.from_datetime(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise PalaceError(
            f"{value!r} is not a date; write it like 2026-03-02, 2026-03-02T14:00, 7d or yesterday."
        ) from None
    return Period(instant, instant)


def find_periods(text: str, now: datetime | None = None) -> tuple[list[Period], str]:
    """Find the periods that a text names, and return them with the rest of the text.

    A date with no year gives one period for each recent year, the latest first.
    """
    now = now or datetime.now()
    periods: list[Period] = []
    if not re.search(_MAY_NAME_A_DATE, text.lower()):
        return periods, text
    for pattern, resolve in _PHRASES:
        # A date inside a path or a name is part of that name.
        bounded = re.compile(rf"(?<![\w/.:-])(?:{pattern})(?![\w/-]|[.:]\w)", re.IGNORECASE)
        for match in reversed(list(bounded.finditer(text))):
            try:
                found = [Period(*map(_midnight, days)) for days in resolve(match, now.date())]
            except (ValueError, OverflowError):
                continue
            if found:
                periods += found
                text = f"{text[: match.start()]} {text[match.end() :]}"
    return periods, text


def _midnight(day: date) -> int:
    """Return the timestamp at which a local day begins."""
    return clock.from_datetime(datetime(day.year, day.month, day.day))


def _whole_day(day: date) -> Days:
    """Return the range of days that covers one day."""
    return day, day + timedelta(days=1)


def _whole_month(year: int, month: int) -> Days:
    """Return the range of days that covers one month."""
    return date(year, month, 1), date(year + month // 12, month % 12 + 1, 1)


def _resolve_calendar_date(match: re.Match[str], today: date) -> Iterator[Days]:
    """Turn a matched day, month or year into a date range; if no year, one per recent year."""
    fields = match.groupdict()
    name = (fields.get("month") or "").lower()
    day = fields.get("day")
    if not name:
        yield date(int(match["year"]), 1, 1), date(int(match["year"]) + 1, 1, 1)
        return
    month = int(name) if name.isdigit() else [m[:3] for m in _MONTHS].index(name[:3]) + 1
    if year := fields.get("year"):
        yield (
            _whole_day(date(int(year), month, int(day))) if day else _whole_month(int(year), month)
        )
        return
    for past_year in range(today.year, today.year - _YEARS_BACK, -1):
        first, last = _whole_month(past_year, month)
        days = _whole_day(first + timedelta(days=int(day) - 1)) if day else (first, last)
        if first <= days[0] < last and days[0] <= today:
            yield days


def _resolve_recent_day(match: re.Match[str], today: date) -> Iterator[Days]:
    """Turn a phrase such as "today" or "the day before yesterday" into a date range."""
    phrase = match[0].lower()
    if "before" in phrase:
        yield _whole_day(today - timedelta(days=2))
    elif "yesterday" in phrase or "last" in phrase:
        yield _whole_day(today - timedelta(days=1))
    else:
        yield _whole_day(today)


def _resolve_weekday(match: re.Match[str], today: date) -> Iterator[Days]:
    """Resolve a weekday's name to the latest such day. "Last Monday" is never today."""
    back = (today.weekday() - _WEEKDAYS.index(match["weekday"].lower())) % 7
    is_last = match[0].lower().startswith("last")
    if is_last and not back:
        back = 7
    yield _whole_day(today - timedelta(days=back))


def _resolve_this_or_last(match: re.Match[str], today: date) -> Iterator[Days]:
    """Turn a phrase such as "this week" or "last month" into a date range."""
    back = 1 if match["which"].lower() == "last" else 0
    yield _unit_before(today, match["unit"].lower(), back)


def _resolve_ago(match: re.Match[str], today: date) -> Iterator[Days]:
    """Turn a phrase such as "three days ago" into a date range."""
    count = match["count"].lower()
    yield _unit_before(today, match["unit"].lower(), _NUMBERS.get(count) or int(count))


def _unit_before(today: date, unit: str, count: int) -> Days:
    """Return the date range of the calendar day, week, month or year that is `count` ago."""
    if unit == "day":
        return _whole_day(today - timedelta(days=count))
    if unit == "week":
        monday = today - timedelta(days=today.weekday() + 7 * count)
        return monday, monday + timedelta(days=7)
    if unit == "month":
        year, month = divmod(today.year * 12 + today.month - 1 - count, 12)
        return _whole_month(year, month + 1)
    return date(today.year - count, 1, 1), date(today.year - count + 1, 1, 1)


# Most queries name no date, and this spares them compiling the patterns.
_MAY_NAME_A_DATE = (
    rf"\d|day|week|month|year|night|morning|noon|evening|\b(?:{'|'.join(m[:3] for m in _MONTHS)})"
)
# The more exact forms come first, and take their words with them.
_PHRASES: tuple[tuple[str, Resolver], ...] = (
    (rf"{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?", _resolve_calendar_date),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _resolve_calendar_date),
    (rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?", _resolve_calendar_date),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _resolve_calendar_date),
    (rf"(?:in|during|last|since|of|early|late|mid) {_MONTH}", _resolve_calendar_date),
    (rf"(?:in|during|of) {_YEAR}", _resolve_calendar_date),
    (r"(?:day before )?yesterday|today|tonight|last night|this (?:morning|afternoon|evening)",
     _resolve_recent_day),
    (rf"(?:last |on |this )?(?P<weekday>{'|'.join(_WEEKDAYS)})", _resolve_weekday),
    (r"(?P<which>this|last) (?P<unit>week|month|year)", _resolve_this_or_last),
    (rf"(?P<count>\d{{1,3}}|{'|'.join(_NUMBERS)}) (?P<unit>day|week|month|year)s? ago",
     _resolve_ago),
)  # fmt: skip
