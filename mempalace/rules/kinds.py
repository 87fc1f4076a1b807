"""The kinds of statement that outlast their session."""

from enum import StrEnum


class StatementKind(StrEnum):
    """What a statement that outlasts its session is."""

    RULE = "rule"  # found in what the user typed
    ADDED = "added"  # a rule that was filed as a note
    CHANGE = "change"  # no rule by itself, but it may take one back
    NOTE = "note"
    PINNED = "pinned"
    UNPINNED = "unpinned"
    RETIRED = "retired"


# The kinds that say something about another statement, whose key they share.
MARKS = (StatementKind.PINNED, StatementKind.UNPINNED, StatementKind.RETIRED)
