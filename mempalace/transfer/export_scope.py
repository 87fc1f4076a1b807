"""Compares the filters of exports, so that a narrower export never overwrites a fuller one."""

import gzip
import json
import os
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

from mempalace.core.errors import PalaceError
from mempalace.core.json_lines import Record
from mempalace.text.dates import parse_bound

# Each filter as it was given, so that `--since 7d` is the same export tomorrow.
ExportScope = dict[str, str]

_NO_ARCHIVE = {"archive": "left out"}
_IDENTIFYING_KEYS = ("session_id", "uuid", "subject", "predicate", "object")


def scope_of(choice: Mapping[str, object], with_archive: bool = True) -> ExportScope:
    """Describe an export's filters as strings, in the form in which its header stores them."""
    given = {key: str(value) for key, value in choice.items() if value is not None}
    scope = {key: unicodedata.normalize("NFC", value) for key, value in given.items()}
    return scope if with_archive else scope | _NO_ARCHIVE


def covers(new: Mapping[str, object], old: Mapping[str, object]) -> bool:
    """True if a new export's filters let through everything that an old export's filters did."""
    return all(
        key in old and _is_as_wide(key, str(value), str(old[key])) for key, value in new.items()
    )


def _is_as_wide(key: str, new: str, old: str) -> bool:
    """True if the new value of one filter passes at least what the old value did."""
    if new != old and key in ("since", "before"):
        with suppress(PalaceError):
            ours, theirs = parse_bound(new) or 0, parse_bound(old) or 0
            return ours <= theirs if key == "since" else ours >= theirs
    return new == old


def fuller_export_error(path: str) -> PalaceError:
    """Build the error that refuses to overwrite a fuller export."""
    return PalaceError(
        f"{path} is a fuller export, with text that these filters leave out; "
        "export to another place, or delete it first."
    )


def require_no_fuller_export(
    path: str, scope: ExportScope, records: Callable[[], Iterable[Record]]
) -> None:
    """Raise if the JSON Lines export at `path` holds more than the new one would."""
    if not scope or not os.path.isfile(path) or not os.path.getsize(path):
        return
    try:
        earlier = _read_records(path)
        filters = next(earlier, {}).get("filters")
        if not isinstance(filters, dict):  # it does not name its filters, so compare contents
            is_replaceable = _content_keys(earlier) <= _content_keys(records())
        elif covers(scope, filters) or covers(filters, scope):
            is_replaceable = covers(scope, filters)
        else:  # another part of the palace, so only their sizes can be compared
            is_replaceable = len(_content_keys(earlier)) <= len(_content_keys(records()))
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error):
        is_replaceable = False
    if not is_replaceable:
        raise fuller_export_error(path)


def _read_records(path: str) -> Iterator[Record]:
    """Yield the records of an export file, gzipped or not."""
    with open(path, "rb") as file:
        lines = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        yield from (value for value in map(json.loads, lines) if isinstance(value, dict))


def _content_keys(records: Iterable[Record]) -> set[str]:
    """Collect a key for each message, note, fact and archive record, to compare two exports."""
    return {
        str([record["type"], *map(record.get, _IDENTIFYING_KEYS)])
        for record in records
        if record.get("type") in ("message", "note", "fact", "archive")
    }
