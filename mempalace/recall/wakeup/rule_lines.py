"""The user's rules, as the wake-up and a subagent are told them."""

from __future__ import annotations

from mempalace.ledger.file.connection import Ledger
from mempalace.recall.wakeup.page import Line, day
from mempalace.recall.work.rules import current_rules


def rule_lines(ledger: Ledger, wing: int, now: int) -> list[Line]:
    """A rule may make sense only beside the one that it replaced."""
    lines = []
    for rule in current_rules(ledger, wing, now):
        said = rule.latest
        text = f'"{said.text}"' + " (as an agent recorded it)" * (said.author != "user")
        for earlier in rule.earlier[:1]:
            text += f' (earlier, on {day(earlier.timestamp)}: "{earlier.text}")'
        lines.append(Line(text, said.drawer_id, said.timestamp))
    return lines
