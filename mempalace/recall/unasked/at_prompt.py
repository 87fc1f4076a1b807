"""The passages that are likely to help with a prompt, which as a rule are none."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from mempalace.agents import registry
from mempalace.conversation.messages import Role
from mempalace.recall import recall_queries
from mempalace.recall.unasked.changes import changed_since
from mempalace.recall.unasked.situation import Item, RecallState
from mempalace.recall.unasked.subjects import is_a_task, looks_back, subject_of
from mempalace.recall.wakeup.page import day
from mempalace.search import excerpts, matching
from mempalace.search.effort import QUICK
from mempalace.search.keyword import KeywordSearch
from mempalace.search.query import Query, parse
from mempalace.search.ranking import Preference, Ranked, rank
from mempalace.search.spelling import corrected, corrections
from mempalace.store.drawer_reader import name_of
from mempalace.store.scope import OWN
from mempalace.store.selection import Where
from mempalace.store.texts import own_part, pieces_in
from mempalace.text import prose
from mempalace.vectors.embedders.loading import knows_word

if TYPE_CHECKING:
    from mempalace.search.meaning import MeaningIndex

_ROOMS = (800, 380, 300)  # characters, for the best passage and the next
_RANKED = 8
_BEHIND = 4.0  # points, by which a passage may trail the best
_SPEAKERS: dict[str, str] = {
    Role.USER: "User",
    Role.PLAN: "Plan",
    Role.NOTE: "Note",
    Role.DIARY: "Diary",
}
_CLOSER, _SURE = 0.35, 0.9
_SHORT = 160  # characters


class _Bar(NamedTuple):
    """The least that the best passage must have. `confidence` is without and with the model."""

    confidence: tuple[float, float]
    share: float
    cosine: float

    def is_met(self, hit: Ranked) -> bool:
        if hit.cosine is None:
            return hit.confidence >= self.confidence[0] and hit.share >= 1.2 * self.share
        # A word that the palace lacks lowers the share, however close the rest is.
        is_close = (hit.share >= self.share and hit.cosine >= self.cosine) or (
            hit.cosine >= self.cosine + _CLOSER and hit.confidence >= _SURE
        )
        return is_close and hit.confidence >= self.confidence[1]


# Much of a project's history is on the subject of any task, and little of that helps with it.
_QUESTION, _TASK = _Bar((0.55, 0.72), 0.25, 0.2), _Bar((0.7, 0.9), 0.45, 0.5)


def passages(situation: RecallState, prompt: str, index: MeaningIndex | None) -> list[Item]:
    """Without `index`, it goes by keyword alone."""
    if not (subject := subject_of(prompt)):
        return []
    ledger = situation.ledger
    where = Where().in_wing(situation.wing).speech_only()
    where = where.within(OWN).and_("d.timestamp < ?", situation.now)
    query = _query(situation, subject, where)
    meaning = index.compare(ledger, query.text, []) if index else None
    keywords = KeywordSearch(ledger, query, where, None, effort=QUICK)
    ranked = rank(ledger, keywords, meaning, _RANKED, Preference())
    # In the middle of a session, most prompts are about what was just said.
    is_reply = recall_queries.has_turns(ledger, situation.session, situation.now)
    is_task = (is_reply or is_a_task(prompt)) and not looks_back(subject)
    items: list[Item] = []
    for hit in _likely(situation, ranked, _TASK if is_task else _QUESTION):
        if len(items) < len(_ROOMS) - is_task:
            items += filter(None, [_item(situation, hit, keywords, _ROOMS[len(items)])])
    return items


def _query(situation: RecallState, subject: str, where: Where) -> Query:
    query = parse(subject, with_dates=False)
    right = corrections(situation.ledger, query, where, partial(knows_word, situation.config))
    return parse(corrected(subject, right), with_dates=False) if right else query


def _likely(situation: RecallState, ranked: list[Ranked], bar: _Bar) -> Iterator[Ranked]:
    """What ranks below a passage that the agent has already adds little."""
    if not any(map(bar.is_met, ranked[: len(_ROOMS)])):
        return
    for hit in ranked:
        drawer = name_of(situation.ledger, hit.row.id)
        if hit.score < ranked[0].score - _BEHIND or not situation.may_quote(drawer):
            return
        if bar.is_met(hit) or (bar is _QUESTION and hit.confidence >= 0.2):
            yield hit


def _item(situation: RecallState, hit: Ranked, keywords: KeywordSearch, room: int) -> Item | None:
    ledger, row = situation.ledger, hit.row
    drawer, said = _quotable(situation, hit)
    if not said or ([*said] == [Role.USER] and said[Role.USER].endswith("?")):
        return None
    assistant = registry.named(recall_queries.origin(ledger, drawer)[3]).assistant
    quotes = []
    if Role.USER not in said and room == _ROOMS[0]:
        asked = excerpts.typed_request(matching.opening_text(ledger, row.id, OWN))
        quotes += [f'On "{asked}",'] * (bool(asked) and asked not in row.text)
    for role, text in said.items():
        most = room // 2 if role == Role.USER and len(said) > 1 else max(room, _SHORT)
        words = " ".join(excerpts.excerpts([text], keywords.rarities, most)[0].split())
        quotes.append(f'{_SPEAKERS.get(role, assistant)}: "{words}"')
        room -= len(words)
    line = " ".join(quotes)
    since = changed_since(situation, drawer, line)
    return Item(f"- {day(row.timestamp)} [{drawer}] {line}{since}", drawer)


def _quotable(situation: RecallState, hit: Ranked) -> tuple[str, dict[str, str]]:
    """The drawer's id, and what each speaker says in it. A paste may be a tool's output, and
    what another agent sent is not the user's, so both are left out."""
    pieces = pieces_in(situation.ledger, hit.row.id)
    said: dict[str, list[str]] = {}
    for piece in pieces:
        role, text = piece.role, own_part(situation.ledger, piece).lstrip()
        if role == Role.USER:
            own = [] if hit.row.continues and not piece.start else prose.own_words(text)
            text = " ".join(text[first:end] for first, end in own)
        elif role == Role.PLAN:
            text = text.removeprefix(f"{prose.PLAN_LEAD}:").partition(prose.PLAN_TAIL)[0]
        elif role == Role.ASSISTANT and len(text) < _SHORT and text.startswith(prose.NARRATION):
            continue
        is_speech = role in _SPEAKERS or role == Role.ASSISTANT
        is_visible = recall_queries.is_visible(situation.ledger, piece.message, OWN)
        if is_speech and is_visible and text.strip():
            said.setdefault(role, []).append(text.strip())
    return pieces[0].drawer_id, {role: " …\n".join(texts) for role, texts in said.items()}
