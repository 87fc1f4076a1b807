"""Reads one line of JSON. Hooks use this, and not the stream reader beside it."""

import json
from typing import NamedTuple

from mempalace.core import limits
from mempalace.core.json_lines import TOO_LONG_RECORD, loads

NOT_JSON = "not valid JSON"


class UnreadableRecord(NamedTuple):
    """Stands for a record that could not be read, with its text if that can be kept."""

    reason: str
    text: str = ""


def parse_line(line: bytes) -> object:
    """Parse a line of JSON. An invalid, overlong or too deep one gives an `UnreadableRecord`."""
    try:
        value = parse(line)
    except ValueError:
        return UnreadableRecord(NOT_JSON, _as_text(line))
    except RecursionError:
        return UnreadableRecord(limits.TOO_DEEP)
    if value == TOO_LONG_RECORD:
        return UnreadableRecord(limits.TOO_LONG)
    may_be_too_deep = line.count(b"{") + line.count(b"[") > limits.DEEPEST_RECORD
    return UnreadableRecord(limits.TOO_DEEP) if may_be_too_deep and is_too_deep(value) else value


def parse(record: bytes) -> object:
    """Parse JSON as UTF-8, or else guess its encoding, so one bad byte garbles only this record."""
    try:
        return loads(record)
    except UnicodeDecodeError:
        return json.loads(_as_text(record))


def _as_text(data: bytes) -> str:
    """Decode bytes to text, guessing their encoding."""
    from mempalace.core.encoding import as_text  # hooks rarely meet a line that needs it

    return as_text(data)


def is_too_deep(value: object) -> bool:
    """True if a JSON value is nested deeper than the limit."""
    level = [value]
    for _ in range(limits.DEEPEST_RECORD):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True
