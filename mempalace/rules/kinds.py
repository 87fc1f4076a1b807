"""The kinds of statement that outlast their session."""

from __future__ import annotations


class StatementKind:
    """What a statement that outlasts its session is."""

    RULE = "rule"  # found in what the user typed
    ADDED = "added"  # a rule that was filed as a note
    CHANGE = "change"  # no rule by itself, but it may take one back
    NOTE = "note"
    MARKS = PINNED, UNPINNED, RETIRED = "pinned", "unpinned", "retired"
