"""A search from end to end: read the query, rank the drawers, and read the winners."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from mempalace.conversation.messages import TYPED_ROLES, Role
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.json_lines import Record
from mempalace.core.limits import MOST_HITS
from mempalace.search import excerpts, facts, matching, next_prompt, spelling
from mempalace.search.highlights import find_matches
from mempalace.search.keyword import KeywordSearch
from mempalace.search.meaning import MeaningIndex
from mempalace.search.next_prompt import NextPrompt
from mempalace.search.query import Query, Term, parse
from mempalace.search.ranking import Preference, rank
from mempalace.store import drawer_reader, keywords, lookup, selection, superseding, wings
from mempalace.store.connection import Ledger
from mempalace.store.results import LIKELY, Drawer, Hit, Hits
from mempalace.store.scope import TEAM
from mempalace.store.selection import Filters
from mempalace.text import terms

_SURE_FACT = 0.8  # the confidence from which a fact goes first
_BEFORE_FACTS = 2  # drawers that may precede any other fact


class Request(NamedTuple):
    """The arguments of a search.

    Hits from the wing `here` come first. Without `meaning`, the search is by keyword alone.
    """

    text: str
    filters: Filters
    limit: int
    meaning: MeaningIndex | None
    superseded: bool = False
    here: int = 0


class Found(NamedTuple):
    """A drawer or fact that a search found, with the prompts that open and follow its exchange."""

    drawer: Drawer
    score: float
    confidence: float
    prompt: str = ""
    next_prompt: NextPrompt = NextPrompt()


def search(ledger: Ledger, config: Config, request: Request) -> Hits:
    """Run a search. With an empty query, list the latest exchanges that pass the filters."""
    text, filters, limit, index = request.text, request.filters, request.limit, request.meaning
    check_request(text, filters, limit)
    query = parse(text)
    notes: list[str] = []
    # With nothing to hide, a search without filters needs no condition, and is quicker.
    scope = TEAM._replace(superseded=request.superseded or not superseding.exist(ledger))
    where = selection.where(ledger, filters, scope)
    edits = selection.exchanges_touching(ledger, filters.file, edited=True) if filters.file else ()
    if not text.strip():
        latest = selection.latest_exchanges(ledger, where, limit, edits)
        found = _read_found(ledger, filters, dict.fromkeys(latest, (0.0, 1.0)))
        return as_hits(query, {}, found, filters.role)
    if right := spelling.corrections(ledger, config, query, where):
        query = parse(spelling.apply_corrections(text, right))
        notes.append(
            f"Searched for {' and '.join(f'{b!r} in place of {a!r}' for a, b in right.items())}."
        )
    if terms.fold(text) != terms.fold_as_format_1(text) and keywords.last_of_format_1(ledger):
        notes.append("Words with marks may be missed until `mempalace mine` has run once more.")
    is_worded = query.terms and not query.is_about_a_date
    meaning = index.compare(ledger, query.text, notes) if index and is_worded else None
    by_words = KeywordSearch(ledger, query, where, filters.role)
    preferred = Preference(_preferred_wing(ledger, text, request.here), edits)
    ranked = rank(ledger, by_words, meaning, limit, preferred)
    found = _read_found(
        ledger, filters, {each.row.id: (each.score, each.confidence) for each in ranked}
    )
    found = _insert_facts(found, facts.find(ledger, query, filters))[:limit]
    hits = as_hits(query, by_words.rarities, found, filters.role)
    hits.notes, hits.corrections = notes, right
    return hits


def check_request(text: str, filters: Filters, limit: int) -> None:
    """Raise PalaceError if the limit is out of range, or there is neither query nor filter."""
    if not 1 <= limit <= MOST_HITS:
        raise PalaceError(f"The limit is {limit}; choose one from 1 to {MOST_HITS:,}.")
    if not text.strip() and all(value in (None, "") for value in filters):
        raise PalaceError("The query is empty; give words to look for, or a filter such as a file.")


def as_hits(
    query: Query, rarities: Mapping[Term, float], found: Sequence[Found], role: str | None
) -> Hits:
    """Turn ranked drawers and facts into search hits, each with its highlights and an excerpt."""
    hits = Hits()
    highlights = find_matches(query, [each.drawer.text for each in found])
    said = [_speakers_text(each.drawer, role) for each in found]
    parts = zip(found, highlights, excerpts.best_excerpts(said, rarities), strict=True)
    for (drawer, score, confidence, prompt, following), matches, excerpt in parts:
        hits.append(
            Hit(
                **vars(drawer),
                score=round(score, 4),
                matches=matches,
                confidence=round(confidence, 2),
                excerpt=excerpt,
                prompt=excerpts.prompt_summary(prompt),
                next_prompt=excerpts.next_prompt_summary(following.text, rarities),
                next_prompt_id=following.drawer_id,
            )
        )
    return hits


def _speakers_text(drawer: Drawer, role: str | None) -> str:
    """Cut a drawer's text to the user's or the assistant's part, if a search asks for that role."""
    roles = {"user": TYPED_ROLES, "assistant": (Role.ASSISTANT,)}.get(role or "", ())
    own = [span for span in drawer.spans if span.role in roles]
    return drawer.text[own[0].start : own[-1].end] if own else drawer.text


def _preferred_wing(ledger: Ledger, text: str, here: int) -> int:
    """Return the wing to rank first: the current one, or 0 if the query names another project."""
    if not here:
        return 0
    words = {word.strip(",.;:?!'\"`()").removesuffix("'s") for word in text.casefold().split()}
    others = set(wings.names(ledger)) - {wings.wing_name(ledger, here)}
    return 0 if any(name.casefold() in words for name in others) else here


def _read_found(
    ledger: Ledger, filters: Filters, ranked: dict[int, tuple[float, float]]
) -> list[Found]:
    """Read the ranked drawers, each with its score, confidence and the prompts around it."""
    session = lookup.session(ledger, filters.session) if filters.session else 0
    place = _session_fields(ledger, session) if session else {}
    drawers = drawer_reader.drawers(ledger, list(ranked))
    return [
        Found(
            replace(drawer, **place),
            *ranked[row],
            matching.opening_text(ledger, row, TEAM),
            next_prompt.after(ledger, row, session),
        )
        for row, drawer in zip(ranked, drawers, strict=True)
    ]


def _insert_facts(found: list[Found], known: list[tuple[Drawer, float]]) -> list[Found]:
    """Insert facts among the hits: near-certain ones first, others after the best few drawers."""
    place = 0
    for fact, confidence in known:
        if confidence < _SURE_FACT:
            likely = sum(each.confidence >= LIKELY for each in found[:_BEFORE_FACTS])
            place = max(place, likely)
        score = found[min(place, len(found) - 1)].score if found else 0.0
        found.insert(place, Found(fact, score, confidence))
        place += 1
    return found


def _session_fields(ledger: Ledger, session: int) -> Record:
    """Return the id, title and wing of the session that a search is filtered to.

    They replace a hit's own, since a drawer that forks share may be filed under another session.
    """
    session_id, title, wing = drawer_reader.place_in(ledger, session)
    return {"session_id": session_id, "title": title, "wing": wing}
