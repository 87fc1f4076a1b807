"""Recalls at a prompt the rules and facts for which the wake-up had no room."""

from math import sqrt

from mempalace.recall import recall_queries
from mempalace.recall.unasked.state import Item, RecallState
from mempalace.recall.wakeup.page import items_within
from mempalace.rules import rule_queries
from mempalace.search import matching, scratch
from mempalace.search.keyword import KeywordSearch

_MOST = 3
_WAKE_UP_SHARE = 3  # rules and facts get about a third of a wake-up
_ENOUGH_FOR_A_RULE, _ENOUGH_FOR_A_FACT = 0.5, 0.9  # 1 is a word that is found nowhere else


def matching_rules(state: RecallState, keywords: KeywordSearch) -> list[Item]:
    """Find up to three rules and facts, not yet given, that share rare words with a prompt."""
    ledger = state.ledger
    if not rule_queries.has_others(ledger, state.wing, state.usage.given):
        return []
    # Imported late, so that a prompt pays for these only in a project with rules to spare.
    from mempalace.recall.wakeup.rule_lines import rule_line, rules_to_tell

    rules, facts = rules_to_tell(ledger, state.config, state.wing, state.folder, state.now)
    every = [*rules, *facts]
    told = set(state.usage.given)
    if not state.usage.has_wake_up:  # as in a preview
        room = state.config.wake_up_chars // _WAKE_UP_SHARE
        lines = [str(rule_line(ledger, each)) for each in every]
        told.update(each.first.key for each in every[: len(items_within(lines, room))])
    texts = [" ".join([each.text, *(said.quote for said in each.members)]) for each in every]
    rarities = keywords.rarities_in_talk()
    expressions = [matching.any_of(term.forms) for term in rarities]
    scores = [0.0] * len(every)
    for term, places in zip(rarities, scratch.which_match(texts, expressions), strict=True):
        for place in places:  # a word that many rules have picks none of them
            scores[place] += rarities[term] / sqrt(len(places))
    items = []
    for score, rule in sorted(zip(scores, every, strict=True), key=lambda each: -each[0]):
        is_rule = rule in rules
        if score < (_ENOUGH_FOR_A_RULE if is_rule else _ENOUGH_FOR_A_FACT):
            continue
        line = rule_line(ledger, rule)
        is_known = line.key in told or any(
            recall_queries.is_in_context(ledger, drawer, state.session, state.usage.since)
            for drawer in rule.sources
        )
        if not is_known:
            lead = "The user's rule" if is_rule else "A fact"
            items.append(
                Item(str(line._replace(text=f"{lead}: {line.text}")), line.drawer, line.key)
            )
    return items[:_MOST]
