"""Tools for the user's standing rules."""

from __future__ import annotations

from mempalace.core.json_lines import Record
from mempalace.mcp_server.paging import compact, page
from mempalace.mcp_server.registry import Effect, Toolbox
from mempalace.palace import Palace
from mempalace.rules.results import Rule, most_important_first

TOOLS = Toolbox()
tool = TOOLS.tool


@tool(Effect.READS)
def rules(palace: Palace, wing: str | None = None, offset: int = 0) -> Record:
    """How does the user want work done here? Their standing rules. Each replaces its `earlier`."""
    found = most_important_first(palace.rules(wing=wing))
    return page("rules", map(_rule_result, found), offset)


@tool(Effect.ADDS, text="Their words, as one whole statement.")
def add_rule(palace: Palace, text: str, everywhere: bool = False) -> Record:
    """Record an instruction that the user means for all later sessions, not for this task alone."""
    rule = palace.rules.add(text, everywhere=everywhere, author="claude")
    return {"success": True, "rule": _rule_result(rule)}


@tool(Effect.ADDS, rule="Its drawer_id, its words, or both.")
def retire_rule(palace: Palace, rule: str) -> Record:
    """End a rule that the user has taken back."""
    return {"success": True, "rule": _rule_result(palace.rules.retire(rule))}


def _rule_result(rule: Rule) -> Record:
    """Describe a rule for the model, with the earlier rules that it replaced."""
    return compact(
        text=rule.text,
        timestamp=rule.timestamp,
        drawer_id=rule.drawer_id,
        wing=rule.wing or "(all)",
        pinned=rule.is_pinned or None,
        recorded_by=None if rule.author == "user" or rule.is_learned else rule.author,
        learned_from=rule.quote,
        times_said=rule.times_said if rule.times_said > 1 else None,
        earlier=[{"text": each.text, "timestamp": each.timestamp} for each in rule.earlier] or None,
    )
