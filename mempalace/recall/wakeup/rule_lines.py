"""Formats the user's rules for the wake-up and for a subagent."""

from mempalace.core.config import Config
from mempalace.core.wording import shortened
from mempalace.recall.excluded import is_excluded
from mempalace.recall.wakeup.page import Line, day
from mempalace.rules.kinds import StatementKind
from mempalace.rules.rule_queries import StoredStatement
from mempalace.rules.standing_rules import current_rules
from mempalace.rules.statements import USER_AUTHOR
from mempalace.store.connection import Ledger
from mempalace.store.texts import own_text
from mempalace.text import prose

_AMID_A_TASK = 150  # characters into a prompt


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
        if len(rule.members) == 1 and not rule.is_pinned:
            text += _setting(ledger, said)
        if not is_excluded(ledger, config, said.drawer_id):
            lines.append(Line(text, said.drawer_id, said.timestamp))
    return lines


def _setting(ledger: Ledger, said: StoredStatement) -> str:
    """Name the task in whose description a rule was said, since it may hold only for that."""
    if said.kind != StatementKind.RULE or said.start < _AMID_A_TASK:
        return ""
    task = shortened(prose.request_in(own_text(ledger, said.message), 0), 60)
    return f' (said once, perhaps only for the task "{task}")' if task else ""


def quote_statement(said: StoredStatement) -> str:
    """Put a rule or note in quotation marks, and say so if an agent recorded it."""
    remark = "" if said.author == USER_AUTHOR else " (as an agent recorded it)"
    return f'"{said.text}"{remark}'
