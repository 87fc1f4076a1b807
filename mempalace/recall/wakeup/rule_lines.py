"""Formats the user's rules for the wake-up and for a subagent."""

from mempalace.core.config import Config
from mempalace.recall.excluded import is_excluded
from mempalace.recall.wakeup.page import Line, day
from mempalace.rules.rule_queries import StoredStatement
from mempalace.rules.standing_rules import current_rules
from mempalace.rules.statements import USER_AUTHOR
from mempalace.store.connection import Ledger


def rule_lines(ledger: Ledger, config: Config, wing: int, now: int) -> list[Line]:
    """Format a wing's current rules as wake-up lines, each with the earlier rule it replaced.

    A rule may make no sense without the earlier one.
    """
    lines = []
    for rule in current_rules(ledger, wing, now):
        said = rule.latest
        text = quote_statement(said)
        if rule.earlier:
            earlier = rule.earlier[0]
            if not is_excluded(ledger, config, earlier.drawer_id):
                text += f' (earlier, on {day(earlier.timestamp)}: "{earlier.text}")'
        if not is_excluded(ledger, config, said.drawer_id):
            lines.append(Line(text, said.drawer_id, said.timestamp))
    return lines


def quote_statement(said: StoredStatement) -> str:
    """Put a rule or note in quotation marks, and say so if an agent recorded it."""
    remark = "" if said.author == USER_AUTHOR else " (as an agent recorded it)"
    return f'"{said.text}"{remark}'
