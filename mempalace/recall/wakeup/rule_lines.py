"""The user's rules, as the wake-up and a subagent are told them."""

from __future__ import annotations

from mempalace.core.config import Config
from mempalace.recall.excluded import is_excluded
from mempalace.recall.wakeup.page import Line, day
from mempalace.rules.rule_queries import Stated
from mempalace.rules.standing_rules import current_rules
from mempalace.rules.statements import TYPIST
from mempalace.store.connection import Ledger


def rule_lines(ledger: Ledger, config: Config, wing: int, now: int) -> list[Line]:
    """A rule may make sense only beside the one that it replaced."""
    lines = []
    for rule in current_rules(ledger, wing, now):
        said, text = rule.latest, statement(rule.latest)
        for earlier in rule.earlier[:1]:
            if not is_excluded(ledger, config, earlier.drawer_id):
                text += f' (earlier, on {day(earlier.timestamp)}: "{earlier.text}")'
        if not is_excluded(ledger, config, said.drawer_id):
            lines.append(Line(text, said.drawer_id, said.timestamp))
    return lines


def statement(said: Stated) -> str:
    return f'"{said.text}"' + " (as an agent recorded it)" * (said.author != TYPIST)
