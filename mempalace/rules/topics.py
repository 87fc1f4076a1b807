"""The topics that mark a note as a rule or a learned fact."""

import json
from contextlib import suppress
from typing import NamedTuple

from mempalace.rules.kinds import StatementKind

# Of a rule that was added by hand.
RULE = "rule"
RULE_EVERYWHERE = "rule for all projects"

_QUOTES = "quotes "
_QUOTING_KINDS = (
    StatementKind.RULE,
    StatementKind.TENTATIVE,
    StatementKind.FACT,
    StatementKind.NOTE,
)


class QuotingTopic(NamedTuple):
    """The fields in the topic of a note that quotes its source."""

    kind: str
    key: str = ""
    repeats: str = ""  # the key of a statement that says the same
    replaces: str = ""  # the key of one that says otherwise; whichever was said later holds
    everywhere: bool = False
    source: str = ""  # the uuid of the quoted message

    def encoded(self) -> str:
        """Encode the fields as a note's topic."""
        return _QUOTES + json.dumps(self)


def parse_quoting_topic(topic: str) -> QuotingTopic | None:
    """Read the fields in a quoting note's topic, or None if the topic is another note's."""
    if topic.startswith(_QUOTES):
        with suppress(ValueError, TypeError):
            about = QuotingTopic(*json.loads(topic.removeprefix(_QUOTES)))
            if about.kind in _QUOTING_KINDS and all(isinstance(each, str | bool) for each in about):
                return about
    return None
