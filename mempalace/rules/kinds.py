"""The kinds of statement that outlast their session."""

from enum import StrEnum

USER_AUTHOR = "user"  # the author of what was typed, or added from the command line


class StatementKind(StrEnum):
    """What a statement that outlasts its session is."""

    RULE = "rule"  # said in a session
    TENTATIVE = "tentative"  # a rule that may have been meant for one task only
    ADDED = "added"  # a rule that was filed by hand
    FACT = "fact"  # learned from a session
    NOTE = "note"
    PINNED = "pinned"
    UNPINNED = "unpinned"
    RETIRED = "retired"
    EDITED = "edited"  # has a new wording


RULES = (StatementKind.RULE, StatementKind.TENTATIVE, StatementKind.ADDED)
FACTS = (StatementKind.FACT,)
# The kinds that say something about another statement, whose key they share.
MARKS = (StatementKind.PINNED, StatementKind.UNPINNED, StatementKind.RETIRED, StatementKind.EDITED)
