"""Recalls at a prompt the rules and facts for which the wake-up had no room."""

from math import sqrt

from mempalace.recall import recall_queries
from mempalace.recall.unasked.state import Item, RecallState
from mempalace.recall.wakeup.page import items_within
from mempalace.recall.wakeup.rule_lines import rule_line, rules_to_tell
from mempalace.rules.kinds import StatementKind
from mempalace.rules.standing_rules import StandingRule
from mempalace.search import matching, scratch
from mempalace.search.keyword import KeywordSearch

_MOST = 3
_QUOTE_WEIGHT = 0.4  # a quotation has words that are beside the point
_WAKE_UP_SHARE = 3  # rules and facts get about a third of a wake-up


def matching_rules(state: RecallState, keywords: KeywordSearch) -> list[Item]:
    """Find up to three rules and facts, not yet given, that share rare words with a prompt."""
    rules, facts, tentative = rules_to_tell(
        state.ledger, state.config, state.wing, state.folder, state.now
    )
    every = [*rules, *facts, *tentative]
    told = state.usage.given | _likely_told(state, every)
    items = []
    for rule, score in sorted(_scores(every, keywords).items(), key=lambda each: -each[1]):
        lead, enough = _lead_and_threshold(rule)
        if score >= enough and rule.first.key not in told and not _is_in_context(state, rule):
            line = rule_line(state.ledger, rule)
            text = str(line._replace(text=f"{lead}: {line.text}"))
            items.append(Item(text, line.drawer, line.key))
    return items[:_MOST]


def _lead_and_threshold(rule: StandingRule) -> tuple[str, float]:
    """Say how a rule or fact is introduced, and the score that it needs.

    A word that is found nowhere else scores 1.
    """
    if rule.first.kind == StatementKind.FACT:
        return "A fact", 0.9
    if rule.is_tentative:
        return "Asked for once, perhaps only for that task", 0.7
    return "The user's rule", 0.6


def _scores(rules: list[StandingRule], keywords: KeywordSearch) -> dict[StandingRule, float]:
    """Add up, for each rule, how rare the prompt's words are that it or its quotations have."""
    quotes = [" ".join(said.quote for said in each.members) for each in rules]
    rarities = keywords.rarities_in_talk()
    expressions = [matching.any_of(term.forms) for term in rarities]
    in_rules = scratch.which_match([each.text for each in rules], expressions)
    in_quotes = scratch.which_match(quotes, expressions)
    scores = dict.fromkeys(rules, 0.0)
    for term, stated, quoted in zip(rarities, in_rules, in_quotes, strict=True):
        places = stated | quoted
        for place in places:
            weight = 1 if place in stated else _QUOTE_WEIGHT
            # A word that many rules have picks none of them.
            scores[rules[place]] += weight * rarities[term] / sqrt(len(places))
    return scores


def _likely_told(state: RecallState, rules: list[StandingRule]) -> set[str]:
    """Guess the keys of the rules in a wake-up that is not on record, as for a preview."""
    if state.usage.has_wake_up:
        return set()
    lines = [str(rule_line(state.ledger, each)) for each in rules]
    fitting = items_within(lines, state.config.wake_up_chars // _WAKE_UP_SHARE)
    return {each.first.key for each in rules[: len(fitting)]}


def _is_in_context(state: RecallState, rule: StandingRule) -> bool:
    """True if a rule was said in this very session, since its last compaction."""
    return any(
        recall_queries.is_in_context(state.ledger, drawer, state.session, state.usage.since)
        for drawer in rule.sources
    )
