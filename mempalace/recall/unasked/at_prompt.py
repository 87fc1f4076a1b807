"""Recalls the earlier findings and corrections that bear on a prompt, which as a rule are none.

Much of a project's past is on the subject of any prompt, and little of that helps. So it is not
enough that an earlier prompt was alike: what was said in answer must have this prompt's rare words.
"""

from __future__ import annotations

from math import log1p
from typing import TYPE_CHECKING

from mempalace.agents import registry
from mempalace.conversation.messages import Role
from mempalace.core import clock
from mempalace.recall import recall_queries
from mempalace.recall.unasked.changes import changed_since
from mempalace.recall.unasked.passages import Passage, Quotation, passage_at
from mempalace.recall.unasked.state import Item, RecallState
from mempalace.recall.unasked.subjects import search_text_of
from mempalace.recall.wakeup.page import day
from mempalace.search import next_prompt
from mempalace.search.effort import QUICK
from mempalace.search.keyword import KeywordSearch
from mempalace.search.query import parse
from mempalace.search.ranking import Preference, Ranked, rank
from mempalace.store.scope import OWN
from mempalace.store.selection import Where
from mempalace.text import prose

if TYPE_CHECKING:
    from mempalace.search.meaning import MeaningIndex

_RANKED, _MOST = 8, 3  # hits
_MOST_BEHIND = 4.0  # points, by which a hit may trail the best
_LEAST_CONFIDENCE = 0.5
_SAME_REQUEST = 0.6  # the share of the query that an earlier request has
_TAKEN_UP = 0.25  # and that its answer must have then
_ENOUGH = 2.9  # see `_Judge._promise`
_CLOSE, _SURE = 0.55, 0.7  # the cosine and the confidence that make up for other words
# The share of the query and the confidence that suffice, by whether the prompt opens its session
# and whether it is a question. In the middle of a session, most are about what was just said.
_CLEAR_MATCH = {(True, True): (0.25, 0.5), (True, False): (0.55, 0.65), (False, True): (0.8, 0.85)}
_ANSWER, _FEWEST_BYTES = 200, 20  # of the user's next words; fewer only assent
_SPEAKERS: dict[str, str] = {
    Role.USER: "User",
    Role.PLAN: "Plan",
    Role.NOTE: "Note",
    Role.DIARY: "Diary",
}


def helpful_passages(state: RecallState, prompt: str, index: MeaningIndex | None) -> list[Item]:
    """Find up to three earlier passages that help with a prompt, by keyword and any vectors."""
    if not (subject := search_text_of(prompt)):
        return []
    ledger = state.ledger
    where = Where().in_wing(state.wing).speech_only()
    where = where.within(OWN).and_("d.timestamp < ?", state.now)
    query = parse(subject, with_dates=False)
    meaning = index.compare(ledger, query.text, []) if index else None
    keywords = KeywordSearch(ledger, query, where, None, effort=QUICK)
    ranked = rank(ledger, keywords, meaning, _RANKED, Preference())
    if not any(hit.confidence >= _LEAST_CONFIDENCE for hit in ranked[:_MOST]):
        return []
    found = [(hit, passage_at(ledger, hit.row, keywords)) for hit in ranked]
    judge = _Judge(state, subject, keywords, found)
    chosen: dict[str, tuple[Ranked, Passage]] = {}
    for hit, passage in found:
        drawer = passage.piece.drawer_id
        if hit.score < ranked[0].score - _MOST_BEHIND or not state.may_quote(drawer):
            break  # what ranks below a passage that the agent already has adds little
        if judge.has_substance(passage):
            chosen.setdefault(drawer, (hit, passage))
    best = list(chosen.values())[:_MOST]
    if not any(judge.is_clear(hit, passage) for hit, passage in best):
        return []
    return [_item(state, hit, passage) for hit, passage in best]


class _Judge:
    """Decides which passages are worth giving for one prompt."""

    def __init__(
        self,
        state: RecallState,
        subject: str,
        keywords: KeywordSearch,
        found: list[tuple[Ranked, Passage]],
    ) -> None:
        self._state = state
        self._keywords = keywords
        self._subject = subject
        self._is_opening = not recall_queries.has_turns(state.ledger, state.session, state.now)
        self._latest = recall_queries.last_activity(state.ledger, state.wing, state.now)
        alike = {hit.row.session for hit, each in found if self._is_same_request(each)}
        self._times_asked = len(alike)

    def has_substance(self, passage: Passage) -> bool:
        """True if a passage adds to the prompt, and is not just the same words said before.

        After the same request, that takes an answer on its subject, or the user's intervention.
        """
        if not self._is_same_request(passage):
            return bool(passage.finding.text or passage.request.terms)
        return self._share(passage.finding) >= _TAKEN_UP or self._was_stopped(passage)

    def is_clear(self, hit: Ranked, passage: Passage) -> bool:
        """True if a passage is likely enough to help that it is worth speaking up."""
        if hit.confidence < _LEAST_CONFIDENCE:
            return False
        is_question = _is_question(self._subject)
        share, confidence = _CLEAR_MATCH.get((self._is_opening, is_question), (1, 2))
        is_paraphrase = is_question and (hit.cosine or 0) >= _CLOSE and hit.confidence >= _SURE
        is_match = hit.signals["words around"] >= share or (is_paraphrase and self._is_opening)
        if is_match and hit.confidence >= confidence and self._times_asked <= 1:
            return True
        return self._promise(hit, passage) >= _ENOUGH

    def _promise(self, hit: Ranked, passage: Passage) -> float:
        """Score a passage by the signs that it helps. docs/benchmarks.md tells how they were fitted.

        A request that is made again and again, such as "address the feedback", has a new subject
        each time.
        """
        in_talk = self._keywords.rarities_in_talk()
        terms = passage.request.terms if self._was_stopped(passage) else passage.finding.terms
        rare_words = sum(sorted(in_talk[term] for term in terms)[-3:])
        days = max(0, self._latest - hit.row.timestamp) / clock.DAY
        doubt = 0.3 * log1p(days) + 0.6 * self._times_asked
        return rare_words + self._is_opening + 2.2 * hit.confidence - doubt

    def _is_same_request(self, passage: Passage) -> bool:
        """True if an earlier request has most of the prompt, and does not say much more."""
        request = passage.request.text
        is_answer = _is_question(self._subject) and not _is_question(request)
        says_more = is_answer or len(request) > 2 * len(self._subject)
        return self._share(passage.request) >= _SAME_REQUEST and not says_more

    def _was_stopped(self, passage: Passage) -> bool:
        """True if the user interrupted the work on the same request, to say something."""
        if not self._is_same_request(passage):
            return False
        answer = next_prompt.after(self._state.ledger, passage.piece.drawer, scope=OWN)
        return recall_queries.follows_a_stop(self._state.ledger, answer.message)

    def _share(self, quotation: Quotation) -> float:
        """Measure the share of the query that a quotation has. Rare words count for more."""
        rarities = self._keywords.rarities
        return sum(rarities[term] for term in quotation.terms) / self._keywords.total_rarity


def _is_question(text: str) -> bool:
    """True if a text has a question mark, of any script."""
    return any(mark in text for mark in "?？؟")


def _item(state: RecallState, hit: Ranked, passage: Passage) -> Item:
    """Format a passage with what the user said next, since that may correct it."""
    ledger, piece = state.ledger, passage.piece
    parts = []
    if (passage.request.text and piece.role != Role.USER) or not passage.finding.text:
        parts.append(f'User: "{passage.request.text}"')
    if passage.finding.text:
        assistant = registry.agent_named(recall_queries.origin(ledger, piece.drawer_id).client)
        parts.append(f'{_SPEAKERS.get(piece.role, assistant.assistant)}: "{passage.finding.text}"')
    answer = next_prompt.after(ledger, piece.drawer, scope=OWN)
    words = prose.typed_words(answer.text, _ANSWER)
    if len(words.encode(errors="replace")) >= _FEWEST_BYTES:
        parts.append(f'[{answer.drawer_id}] The user said next: "{words}"')
    line = " ".join(parts)
    since = changed_since(state, piece.drawer_id, line)
    return Item(f"- {day(hit.row.timestamp)} [{piece.drawer_id}] {line}{since}", piece.drawer_id)
