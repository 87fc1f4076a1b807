"""For a translator's second pass, which decides whose words a turn holds.

A turn's id comes from the first pass and never changes. So the second also serves for records
that an earlier release archived, and a file that is read again gives no message twice.
"""

from __future__ import annotations

from mempalace.agents import records
from mempalace.core.json_lines import Record

CORRECTED = "corrected"
_KEPT = (records.TRANSLATED, "sessionId", "original")


def retracted(record: Record) -> Record:
    """For the archive only."""
    aside = {key: record[key] for key in _KEPT if key in record} | {"type": "system"}
    return aside | {records.RETRACTS: record.get("uuid") or record.get("aiTitle")}


def with_blocks(record: Record, blocks: list[Record]) -> Record:
    return record | {"message": {"content": blocks}}


def enclosing_tag(words: str) -> str:
    """The name of the tag that opens a text, if the text ends by closing it."""
    words = words.strip()
    name = words[1:80].partition(">")[0].partition(" ")[0] if words.startswith("<") else ""
    _, closes, rest = words.rpartition(f"</{name}")
    return name if name and closes and rest.find(">") == len(rest) - 1 >= 0 else ""
