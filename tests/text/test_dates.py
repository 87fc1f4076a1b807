import time
from datetime import datetime

import pytest

from mempalace import PalaceError
from mempalace.core.clock import to_iso
from mempalace.text.dates import find_periods, parse_moment

NOW = datetime(2026, 3, 12, 15)  # a Thursday


@pytest.mark.parametrize(
    ("phrase", "start", "end"),
    [
        ("2026-03-02", "2026-03-02", "2026-03-03"),
        ("2 March, 2025", "2025-03-02", "2025-03-03"),
        ("Sept 3rd", "2025-09-03", "2025-09-04"),
        ("December 2025", "2025-12-01", "2026-01-01"),
        ("in May", "2025-05-01", "2025-06-01"),
        ("in 2024", "2024-01-01", "2025-01-01"),
        ("yesterday", "2026-03-11", "2026-03-12"),
        ("last Tuesday", "2026-03-10", "2026-03-11"),
        ("last Thursday", "2026-03-05", "2026-03-06"),
        ("last week", "2026-03-02", "2026-03-09"),
        ("three months ago", "2025-12-01", "2026-01-01"),
    ],
)
def test_periods(phrase, start, end):
    periods, rest = find_periods(f"the fix {phrase}?", NOW)
    assert [to_iso(bound)[:10] for bound in periods[0]] == [start, end]
    assert rest.split() == ["the", "fix", "?"]


@pytest.mark.parametrize(
    "text", ["it may fail", "logs/2026-03-02.txt", "date.today()", "February 30", "port 2024"]
)
def test_what_only_looks_like_a_date(text):
    assert find_periods(text, NOW) == ([], text)


@pytest.mark.parametrize(
    ("value", "moment"),
    [
        ("7d", "2026-03-05T15"),
        ("3h", "2026-03-12T12"),
        ("today", "2026-03-12T00"),
        ("2026-03-02T14:00+02:00", "2026-03-02T12"),
        ("february", "2026-02-01T00"),
    ],
)
def test_moments(value, moment):
    assert to_iso(parse_moment(value, NOW)).startswith(moment)


@pytest.mark.parametrize("value", ["soon", "2026-13-01", "99999y", "0001-01-01", "yesterday-ish"])
def test_what_is_no_moment_is_refused(value):
    with pytest.raises(PalaceError, match="not a date"):
        parse_moment(value, NOW)


def test_days_are_local(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    assert to_iso(parse_moment("2026-03-02")) == "2026-03-01T15:00:00.000Z"
