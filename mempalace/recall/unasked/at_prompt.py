"""Recalls the earlier findings and corrections that bear on a prompt, which as a rule are none.

Much of a project's past is on the subject of any prompt, and little of that helps. So it is not
enough that an earlier prompt was alike: what was said in answer must have this prompt's rare words.
"""

from __future__ import annotations

import re
from math import log1p
from typing import TYPE_CHECKING

from mempalace.conversation.messages import Role
from mempalace.core import clock
from mempalace.recall import recall_queries
from mempalace.recall.unasked.changes import changed_since
from mempalace.recall.unasked.passages import Passage, Quotation, passages_at
from mempalace.recall.unasked.state import Item, RecallState
from mempalace.recall.unasked.subjects import search_text_of
from mempalace.recall.wakeup.page import day
from mempalace.rules import rule_queries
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
_NEARLY = 0.35  # the margin by which a further passage may fall short
_MOST_BEHIND = 4.0  # points, by which a hit may trail the best
_LEAST_CONFIDENCE = 0.5
_SAME_REQUEST = 0.6  # the share of the query that an earlier request has
_TAKEN_UP = 0.25  # and that its answer must have then
_ALIKE = 0.45  # the share from which an earlier request counts towards a routine
_DETAILED = 80  # bytes, from which a text is more than an order or an acknowledgement
_SPECIFIC = 4  # terms, from which a request is more than an aside
_ENOUGH = 3.1  # see `_Judge._promise`
_SAME_STRETCH = 0.3  # days, within which another session is likely on the same work
_CLOSE, _SURE = 0.55, 0.7  # the cosine and the confidence that make up for other words
# The share of the query and the confidence that suffice, by whether the prompt opens its session
# and whether it is a question. In the middle of a session, most are about what was just said.
_CLEAR_MATCH = {(True, True): (0.25, 0.5), (True, False): (0.55, 0.65), (False, True): (0.8, 0.85)}
_ANSWER, _FEWEST_BYTES = 160, 20  # of the user's next words; fewer only assent


def recall_at_prompt(state: RecallState, prompt: str, index: MeaningIndex | None) -> list[Item]:
    """Find the rules and facts that match a prompt, and the earlier passages that help with it."""
    if not (subject := search_text_of(prompt)):
        return []
    where = Where().in_wing(state.wing).speech_only()
    where = where.within(OWN).and_("d.timestamp < ?", state.now)
    query = parse(subject, with_dates=False)
    keywords = KeywordSearch(state.ledger, query, where, None, effort=QUICK)
    rules: list[Item] = []
    if rule_queries.has_others(state.ledger, state.wing, state.usage.given):
        # Imported late, since as a rule the wake-up has told all that there are.
        from mempalace.recall.unasked.matching_rules import matching_rules

        rules = matching_rules(state, keywords)
    return rules + _helpful_passages(state, subject, keywords, index)


def _helpful_passages(
    state: RecallState, subject: str, keywords: KeywordSearch, index: MeaningIndex | None
) -> list[Item]:
    """Find up to three earlier passages that help with a prompt, by keyword and any vectors."""
    ledger = state.ledger
    meaning = index.compare(ledger, keywords.query.text, []) if index else None
    ranked = rank(ledger, keywords, meaning, _RANKED, Preference())
    if not any(hit.confidence >= _LEAST_CONFIDENCE for hit in ranked[:_MOST]):
        return []
    passages = passages_at(ledger, [hit.row for hit in ranked], keywords)
    found = list(zip(ranked, passages, strict=True))
    judge = _Judge(state, subject, keywords, found)
    chosen: dict[int, tuple[Ranked, Passage]] = {}
    for hit, passage in found:
        drawer = passage.piece.drawer_id
        if hit.score < ranked[0].score - _MOST_BEHIND or drawer in state.usage.given:
            break  # what ranks below a passage that was already given adds little
        if state.may_quote(drawer) and judge.has_substance(passage):
            chosen.setdefault(passage.piece.message, (hit, passage))
    clear = [each for each in chosen.values() if judge.margin(*each) >= -_NEARLY]
    if not any(judge.margin(*each) >= 0 for each in clear):
        return []
    return [_item(state, *each) for each in clear[:_MOST]]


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
        alike = {hit.row.session for hit, each in found if self._share(each.request) >= _ALIKE}
        self._repeats = len(alike) if len(alike) > 1 else 0  # of a request that is routine

    def has_substance(self, passage: Passage) -> bool:
        """True if a passage adds to the prompt, and is not just the same words said before.

        After the same request, that takes a report on its subject, or the user's correction.
        """
        is_question, finding = _is_question(self._subject), passage.finding
        is_report = _size(finding.text) >= _DETAILED
        if not self._is_same_request(passage):
            is_told = is_question and self._share(passage.request) >= _SAME_REQUEST
            return is_told or is_report or len(finding.terms) > 1
        is_taken_up = self._share(finding) >= _TAKEN_UP or _size(self._subject) >= _DETAILED
        is_specific = len(passage.request.terms) >= _SPECIFIC
        if is_taken_up and (is_report or is_question or is_specific):
            return True
        return self._was_stopped(passage) or self._was_taken_further(passage)

    def margin(self, hit: Ranked, passage: Passage) -> float:
        """Measure by how much a passage is worth speaking up for, or, below 0, falls short."""
        is_question = _is_question(self._subject)
        share, confidence = _CLEAR_MATCH.get((self._is_opening, is_question), (1, 2))
        is_paraphrase = is_question and (hit.cosine or 0) >= _CLOSE and hit.confidence >= _SURE
        shared = passage.finding.terms | passage.request.terms
        is_match = hit.signals["words around"] >= share and len(shared) > 1
        is_match = is_match or (is_paraphrase and self._is_opening)
        margin = self._promise(hit, passage) - _ENOUGH
        # A question that keeps being asked may have been settled elsewhere, once and for all.
        is_settled = is_question and self._share(passage.finding) >= _SAME_REQUEST
        if is_match and (is_settled or not self._repeats):
            margin = max(margin, hit.confidence - confidence)
        return min(margin, hit.confidence - _LEAST_CONFIDENCE)

    def _promise(self, hit: Ranked, passage: Passage) -> float:
        """Score a passage by the signs that it helps, which docs/recall.md explains.

        A request that is made again and again, such as "address the feedback", has a new subject
        each time.
        """
        in_talk = self._keywords.rarities_in_talk()
        terms = passage.request.terms if self._was_stopped(passage) else passage.finding.terms
        rare_words = sum(sorted(in_talk[term] for term in terms)[-3:])
        days = max(0, self._latest - hit.row.timestamp) / clock.DAY
        freshness = 0.8 * (days < _SAME_STRETCH) - 0.2 * log1p(days)
        likeness = 0.8 * rare_words + 2 * hit.confidence
        return likeness + freshness + self._is_opening - 0.6 * self._repeats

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

    def _was_taken_further(self, passage: Passage) -> bool:
        """True if the user's next prompt stayed with the same work, by its words or its files."""
        ledger = self._state.ledger
        answer = next_prompt.after(ledger, passage.piece.drawer, scope=OWN)
        said = f"{passage.request.text} {passage.finding.text}".lower()
        if any(word in said for word in re.findall(r"\w{6,}", answer.text[:_ANSWER].lower())):
            return bool(passage.finding.terms)
        exchanges = recall_queries.origin(ledger, passage.piece.drawer_id).exchange, answer.message
        before, after = (
            {path for path, is_edited in recall_queries.files_of(ledger, each) if is_edited}
            for each in exchanges
        )
        return bool(passage.finding.terms and before & after)

    def _share(self, quotation: Quotation) -> float:
        """Measure the share of the query that a quotation has. Rare words count for more."""
        rarities = self._keywords.rarities
        return sum(rarities[term] for term in quotation.terms) / self._keywords.total_rarity


def _size(text: str) -> int:
    """Measure a text in bytes, which is fairer to Chinese and Japanese than characters are."""
    return len(text.encode(errors="replace"))


def _is_question(text: str) -> bool:
    """True if a text has a question mark, of any script."""
    return any(mark in text for mark in "?？؟")


def _item(state: RecallState, hit: Ranked, passage: Passage) -> Item:
    """Format a passage with what the user said next, since that may correct it."""
    ledger, piece = state.ledger, passage.piece
    parts = []
    if passage.request.text and not (piece.role == Role.USER and passage.finding.text):
        parts.append(f'User: "{passage.request.text}"')
    if passage.finding.text:
        speaker = recall_queries.speaker(ledger, piece.drawer_id, piece.role)
        parts.append(f'{speaker}: "{passage.finding.text}"')
    answer = next_prompt.after(ledger, piece.drawer, scope=OWN)
    words = prose.typed_words(answer.text, _ANSWER)
    if _size(words) >= _FEWEST_BYTES:
        parts.append(f'[{answer.drawer_id}] The user said next: "{words}"')
    line = " ".join(parts)
    since = changed_since(state, piece.drawer_id, line)
    return Item(f"- {day(hit.row.timestamp)} [{piece.drawer_id}] {line}{since}", piece.drawer_id)
