"""Converts times, which are milliseconds since the epoch inside and ISO 8601 outside."""

import os
import time
from datetime import UTC, datetime, timedelta, tzinfo

DAY = 86_400_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
LATEST = 253_402_000_000_000  # days short of year 10000, so that every time zone can show it


def now() -> int:
    """Return the present time, in milliseconds since the epoch."""
    return time.time_ns() // 1_000_000


def modified(status: os.stat_result) -> int:
    """Return a file's modification time, in milliseconds since the epoch."""
    return status.st_mtime_ns // 1_000_000


def from_datetime(moment: datetime) -> int:
    """Convert a datetime to milliseconds. One with no zone is taken as local time."""
    try:
        zoned = moment if moment.tzinfo else moment.astimezone()
    except OSError:  # Windows knows local time only from 1970 to 3000
        zoned = moment.replace(tzinfo=_current_zone())
    return (zoned - _EPOCH) // _MILLISECOND


def to_datetime(timestamp: int) -> datetime:
    """Convert milliseconds to a datetime in local time, with no zone."""
    try:
        return datetime.fromtimestamp(timestamp / 1000)
    except OSError:
        return (_EPOCH + timestamp * _MILLISECOND).astimezone(_current_zone()).replace(tzinfo=None)


def _current_zone() -> tzinfo | None:
    return datetime.now().astimezone().tzinfo


def parse(value: object, local: bool = False) -> int | None:
    """Parse an ISO 8601 string into milliseconds, or return None for any other value.

    A time with no zone is taken as UTC, or as local time if `local` is set.
    """
    try:
        moment = datetime.fromisoformat(value if isinstance(value, str) else "")
        timestamp = from_datetime(moment if moment.tzinfo or local else moment.replace(tzinfo=UTC))
    except (ValueError, OverflowError, OSError):
        return None
    return timestamp if 0 <= timestamp <= LATEST else None


def to_iso(timestamp: int) -> str:
    """Format milliseconds as ISO 8601 in UTC."""
    moment = _EPOCH + timestamp * _MILLISECOND
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_local(timestamp: int) -> str:
    """Format milliseconds as the local date and time, to the minute."""
    return to_datetime(timestamp).isoformat(" ", "minutes")
