"""Recalls the passages that are likely to help with a prompt, which as a rule are none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from mempalace.agents import registry
from mempalace.conversation.messages import Role
from mempalace.recall import recall_queries
from mempalace.recall.unasked.changes import changed_since
from mempalace.recall.unasked.state import Item, RecallState
from mempalace.recall.unasked.subjects import asks_about_the_past, is_a_task, search_text_of
from mempalace.recall.wakeup.page import day
from mempalace.search import excerpts, matching
from mempalace.search.effort import QUICK
from mempalace.search.keyword import KeywordSearch
from mempalace.search.query import Query, parse
from mempalace.search.ranking import Preference, Ranked, rank
from mempalace.search.spelling import apply_corrections, corrections
from mempalace.store import lookup
from mempalace.store.scope import OWN
from mempalace.store.selection import Where
from mempalace.store.texts import own_piece_text, pieces_in
from mempalace.text import prose

if TYPE_CHECKING:
    from mempalace.search.meaning import MeaningIndex

_LENGTHS = (800, 380, 300)  # characters, for the best passage and the next
_RANKED = 8
_MOST_BEHIND = 4.0  # points, by which a passage may trail the best
_SPEAKERS: dict[str, str] = {
    Role.USER: "User",
    Role.PLAN: "Plan",
    Role.NOTE: "Note",
    Role.DIARY: "Diary",
}
_CLOSER, _SURE = 0.35, 0.7  # the extra cosine and the confidence that make up for a low share
_SHORT = 160  # characters


class _Threshold(NamedTuple):
    """The least confidence, share of the query and cosine that a recalled passage needs."""

    keyword_confidence: float
    model_confidence: float
    share: float
    cosine: float

    def is_met(self, hit: Ranked) -> bool:
        """True if a hit is good enough to be recalled."""
        share = hit.signals["words around"]
        if hit.cosine is None:
            return hit.confidence >= self.keyword_confidence and share >= 1.2 * self.share
        # A word that the palace lacks lowers the share, however close the rest is.
        is_close = (share >= self.share and hit.cosine >= self.cosine) or (
            hit.cosine >= self.cosine + _CLOSER and hit.confidence >= _SURE
        )
        return is_close and hit.confidence >= self.model_confidence


# Much of a project's history is on the subject of any task, and little of that helps with it.
_QUESTION = _Threshold(keyword_confidence=0.55, model_confidence=0.5, share=0.25, cosine=0.2)
_TASK = _Threshold(keyword_confidence=0.8, model_confidence=0.7, share=0.45, cosine=0.5)


def helpful_passages(state: RecallState, prompt: str, index: MeaningIndex | None) -> list[Item]:
    """Find up to three earlier passages that help with a prompt, by keyword and any vectors."""
    if not (subject := search_text_of(prompt)):
        return []
    ledger = state.ledger
    where = Where().in_wing(state.wing).speech_only()
    where = where.within(OWN).and_("d.timestamp < ?", state.now)
    query = _corrected_query(state, subject, where)
    meaning = index.compare(ledger, query.text, []) if index else None
    keywords = KeywordSearch(ledger, query, where, None, effort=QUICK)
    ranked = rank(ledger, keywords, meaning, _RANKED, Preference())
    # In the middle of a session, most prompts are about what was just said.
    is_reply = recall_queries.has_turns(ledger, state.session, state.now)
    is_task = (is_reply or is_a_task(prompt)) and not asks_about_the_past(subject)
    most = len(_LENGTHS) - 1 if is_task else len(_LENGTHS)
    items: list[Item] = []
    for hit in _hits_worth_quoting(state, ranked, _TASK if is_task else _QUESTION):
        if len(items) < most and (
            item := _passage_item(state, hit, keywords, _LENGTHS[len(items)])
        ):
            items.append(item)
    return items


def _corrected_query(state: RecallState, subject: str, where: Where) -> Query:
    """Parse the text taken from a prompt as a search query, with its spelling corrected."""
    query = parse(subject, with_dates=False)
    right = corrections(state.ledger, state.config, query, where)
    return parse(apply_corrections(subject, right), with_dates=False) if right else query


def _hits_worth_quoting(
    state: RecallState, ranked: list[Ranked], threshold: _Threshold
) -> Iterator[Ranked]:
    """Yield the search hits that are good enough to recall, the best first.

    A hit that is excluded or that the agent already has ends the list, as lower hits add little.
    """
    if not any(map(threshold.is_met, ranked[: len(_LENGTHS)])):
        return
    for hit in ranked:
        drawer = lookup.drawer_id(state.ledger, hit.row.id)
        if hit.score < ranked[0].score - _MOST_BEHIND or not state.may_quote(drawer):
            return
        if threshold.is_met(hit) or (threshold is _QUESTION and hit.confidence >= 0.2):
            yield hit


def _passage_item(
    state: RecallState, hit: Ranked, keywords: KeywordSearch, room: int
) -> Item | None:
    """Format a search hit as a dated quotation; None if it has no more than a user's question."""
    ledger, row = state.ledger, hit.row
    drawer, said = _quotable_speech(state, hit)
    if not said or (list(said) == [Role.USER] and said[Role.USER].endswith("?")):
        return None
    assistant = registry.agent_named(recall_queries.origin(ledger, drawer).client).assistant
    quotes = []
    if Role.USER not in said and room == _LENGTHS[0]:
        asked = excerpts.typed_request(matching.opening_text(ledger, row.id, OWN))
        if asked and asked not in row.text:
            quotes.append(f'On "{asked}",')
    for role, text in said.items():
        most = room // 2 if role == Role.USER and len(said) > 1 else max(room, _SHORT)
        words = " ".join(excerpts.best_excerpts([text], keywords.rarities, most)[0].split())
        quotes.append(f'{_SPEAKERS.get(role, assistant)}: "{words}"')
        room -= len(words)
    line = " ".join(quotes)
    since = changed_since(state, drawer, line)
    return Item(f"- {day(row.timestamp)} [{drawer}] {line}{since}", drawer)


def _quotable_speech(state: RecallState, hit: Ranked) -> tuple[str, dict[str, str]]:
    """Return a hit's drawer id, and what each speaker says there in their own words.

    A paste may be a tool's output, and what another agent sent is not the user's, so both are left
    out.
    """
    pieces = pieces_in(state.ledger, hit.row.id)
    said: dict[str, list[str]] = {}
    for piece in pieces:
        role, text = piece.role, own_piece_text(state.ledger, piece).lstrip()
        if role == Role.USER:
            own = [] if hit.row.continues and not piece.start else prose.typed_sentences(text)
            text = " ".join(text[first:end] for first, end in own)
        elif role == Role.PLAN:
            text = text.removeprefix(f"{prose.PLAN_LEAD}:").partition(prose.PLAN_TAIL)[0]
        elif role == Role.ASSISTANT and len(text) < _SHORT and text.startswith(prose.NARRATION):
            continue
        is_speech = role in _SPEAKERS or role == Role.ASSISTANT
        is_visible = recall_queries.is_visible(state.ledger, piece.message, OWN)
        if is_speech and is_visible and text.strip():
            said.setdefault(role, []).append(text.strip())
    return pieces[0].drawer_id, {role: " …\n".join(texts) for role, texts in said.items()}
