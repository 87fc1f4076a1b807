"""The user's rules, as the wake-up and a subagent are told them."""

from __future__ import annotations

from mempalace.ledger.file.connection import Ledger
from mempalace.recall.wakeup.page import day
from mempalace.recall.work.rules import current_rules

HEADING = "The user's rules, in their own words"


def rule_lines(ledger: Ledger, wing: int, now: int) -> list[tuple[str, str]]:
    """Each with its drawer. A rule may make sense only beside the one that it replaced."""
    lines = []
    for rule in current_rules(ledger, wing, now):
        said = rule.latest
        line = f'- {day(said.timestamp)} [{said.drawer_id}] "{" ".join(said.text.split())}"'
        line += " (as an agent recorded it)" * (said.author != "user")
        for earlier in rule.earlier[:1]:
            line += (
                f' (replaces, from {day(earlier.timestamp)}: "{" ".join(earlier.text.split())}")'
            )
        lines.append((line, said.drawer_id))
    return lines
