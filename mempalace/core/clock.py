"""Times are whole milliseconds since the epoch inside, and ISO 8601 outside."""

from __future__ import annotations

import os
import time
from datetime import UTC, datetime, timedelta, tzinfo

DAY = 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
LATEST = 253_402_000_000_000  # days short of year 10000, so that every time zone can show it


def now() -> int:
    return time.time_ns() // 1_000_000


def modified(status: os.stat_result) -> int:
    return status.st_mtime_ns // 1_000_000


def from_datetime(moment: datetime) -> int:
    """A moment with no zone is taken as local time."""
    try:
        zoned = moment if moment.tzinfo else moment.astimezone()
    except OSError:  # Windows knows local time only from 1970 to 3000
        zoned = moment.replace(tzinfo=_zone_today())
    return (zoned - _EPOCH) // _MILLISECOND


def to_datetime(timestamp: int) -> datetime:
    """In local time, with no zone."""
    try:
        return datetime.fromtimestamp(timestamp / 1000)
    except OSError:
        return (_EPOCH + timestamp * _MILLISECOND).astimezone(_zone_today()).replace(tzinfo=None)


def _zone_today() -> tzinfo | None:
    return datetime.now().astimezone().tzinfo


def parse(value: object, local: bool = False) -> int | None:
    """The time in an ISO 8601 string, by default UTC or `local`. None for anything else."""
    try:
        moment = datetime.fromisoformat(value if isinstance(value, str) else "")
        timestamp = from_datetime(moment if moment.tzinfo or local else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError, OSError):
        return None
    return timestamp if 0 <= timestamp <= LATEST else None


def to_iso(timestamp: int) -> str:
    moment = _EPOCH + timestamp * _MILLISECOND
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_local(timestamp: int) -> str:
    return to_datetime(timestamp).isoformat(" ", "minutes")
