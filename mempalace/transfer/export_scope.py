"""Which part of a palace an export holds, so that a narrower one never takes its place."""

from __future__ import annotations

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
Scope = dict[str, str]

_NO_ARCHIVE = {"archive": "left out"}
_IDENTITIES = ("session_id", "uuid", "subject", "predicate", "object")


def scope_of(choice: Mapping[str, object], with_archive: bool = True) -> Scope:
    given = {key: str(value) for key, value in choice.items() if value is not None}
    scope = {key: unicodedata.normalize("NFC", value) for key, value in given.items()}
    return scope if with_archive else scope | _NO_ARCHIVE


def includes(new: Mapping[str, object], old: Mapping[str, object]) -> bool:
    """Whether all that passed the old filters passes the new ones."""
    return all(
        key in old and _is_as_wide(key, str(value), str(old[key])) for key, value in new.items()
    )


def _is_as_wide(key: str, new: str, old: str) -> bool:
    if new != old and key in ("since", "before"):
        with suppress(PalaceError):
            ours, theirs = parse_bound(new) or 0, parse_bound(old) or 0
            return ours <= theirs if key == "since" else ours >= theirs
    return new == old


def fuller_error(path: str) -> PalaceError:
    return PalaceError(
        f"{path} is a fuller export, with text that these filters leave out; "
        "export to another place, or delete it first."
    )


def require_no_fuller(path: str, scope: Scope, records: Callable[[], Iterable[Record]]) -> None:
    """For a file of JSON Lines. One that does not name its filters is compared by content."""
    if not scope or not os.path.isfile(path) or not os.path.getsize(path):
        return
    try:
        earlier = _records_in(path)
        filters = next(earlier, {}).get("filters")
        if not isinstance(filters, dict):
            is_kept = _contents(earlier) <= _contents(records())
        elif includes(scope, filters) or includes(filters, scope):
            is_kept = includes(scope, filters)
        else:  # another part of the palace, so only their sizes can be compared
            is_kept = len(_contents(earlier)) <= len(_contents(records()))
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error):
        is_kept = False
    if not is_kept:
        raise fuller_error(path)


def _records_in(path: str) -> Iterator[Record]:
    with open(path, "rb") as file:
        lines = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        yield from (value for value in map(json.loads, lines) if isinstance(value, dict))


def _contents(records: Iterable[Record]) -> set[str]:
    return {
        str([record["type"], *map(record.get, _IDENTITIES)])
        for record in records
        if record.get("type") in ("message", "note", "fact", "archive")
    }
