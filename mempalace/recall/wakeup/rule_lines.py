"""Formats the user's rules, and the learned facts, for an agent."""

from typing import NamedTuple

from mempalace.core.config import Config
from mempalace.core.wording import shortened
from mempalace.recall.excluded import is_excluded
from mempalace.recall.wakeup.instruction_files import InstructionFiles
from mempalace.recall.wakeup.page import Line
from mempalace.rules.kinds import FACTS, RULES, USER_AUTHOR, StatementKind
from mempalace.rules.rule_queries import StoredStatement
from mempalace.rules.standing_rules import StandingRule, current_rules
from mempalace.store.connection import Ledger
from mempalace.store.texts import own_text
from mempalace.text import prose

_AMID_A_TASK = 150  # characters into a prompt
_OTHER_SOURCES = 2


class ToTell(NamedTuple):
    """What an agent may be told of a wing, the pinned and the most repeated first."""

    rules: list[StandingRule]
    facts: list[StandingRule]  # that were learned
    tentative: list[StandingRule]


def rules_to_tell(ledger: Ledger, config: Config, wing: int, folder: str, now: int) -> ToTell:
    """List a wing's rules and learned facts, but for those that its CLAUDE.md or AGENTS.md has."""
    files = InstructionFiles(folder)

    def to_tell(kinds: tuple[str, ...]) -> list[StandingRule]:
        return [
            rule
            for rule in current_rules(ledger, wing, now, kinds)
            if not (files.has(rule.text) or is_excluded(ledger, config, rule.first.drawer_id))
        ]

    rules = to_tell(RULES)
    tentative = [rule for rule in rules if rule.is_tentative]
    return ToTell([rule for rule in rules if not rule.is_tentative], to_tell(FACTS), tentative)


def rule_line(ledger: Ledger, rule: StandingRule) -> Line:
    """Format a rule or fact with how it is known. Only words that were said get quotation marks."""
    said = rule.first
    remarks = []
    if rule.is_edited:
        text = f'"{rule.text}"'
    elif said.is_learned:
        text = rule.text
        remarks.append("learned")
    else:
        text = quote_statement(said)
        if rule.times_said == 1 and not rule.is_pinned and (task := _task_around(ledger, said)):
            remarks.append(f'said once, perhaps only for the task "{task}"')
    if rule.times_said > 1:
        others = "".join(f" [{drawer}]" for drawer in rule.sources[1:][-_OTHER_SOURCES:])
        remarks.append(f"said {rule.times_said} times{others}")
    if remarks:
        text += f" ({', '.join(remarks)})"
    return Line(text, said.drawer_id, rule.timestamp, said.key)


def _task_around(ledger: Ledger, said: StoredStatement) -> str:
    """Name the task in whose description a rule was said, since it may hold only for that."""
    if said.kind != StatementKind.RULE or said.start < _AMID_A_TASK:
        return ""
    return shortened(prose.request_in(own_text(ledger, said.message), 0), 60)


def quote_statement(said: StoredStatement) -> str:
    """Put a rule or note in quotation marks, and say so if an agent recorded it."""
    remark = "" if said.author == USER_AUTHOR else " (as an agent recorded it)"
    return f'"{said.text}"{remark}'
