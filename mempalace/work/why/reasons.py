"""Finds what was asked before an edit, and the sentences that give its reason."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.store.connection import Ledger
from mempalace.store.texts import message_text, own_text, place_of
from mempalace.text import prose
from mempalace.work.results import Quote
from mempalace.work.why import change_queries
from mempalace.work.why.change_queries import AppliedEdit, Spoken, ThreadPlace

PASTE = "paste"

_PROMPTS = 8  # how far back a request is looked for
_REPLIES = 40
_NEAR = 2  # replies from the one before an edit
_ROOM = 320  # characters
_LONGEST_REQUEST = 600
_SHORTEST = 36  # bytes, in which a cause and its effect cannot both be told
_EXPLAINS = re.compile(
    r"\b(?:because|(?:(?<=, )|^)since|so that|otherwise|instead of|rather than|root cause"
    r"|caused by|due to"
    r"|(?:cause|problem|issue|bug|reason|fix) (?:is|was)|to (?:avoid|prevent|ensure|keep|stop)"
    r"|which (?:means|causes|breaks)|that's why)\b|[,—] so (?!let|i\b)|^(?:problem|root cause|why):"
    r"|^let's (?:use|go with|switch)\b"
)
_NARRATES = re.compile(
    r"(?:\w+[.,!] |\w+ [—-] )?(?:now|next|first|then|also|finally|let me|let's|i'll|i will"
    r"|i'm \w+ing|i need|wait|here's|here is)\b|\w+ing (?:the|a|an|them|it)\b"
)
_DIGRESSES = re.compile(
    r"^(?:if|once|side note|one thing to)\b|\?$"
    r"|let me (?:\w+ )?(?:look|map|check|read|see|find|verify|confirm|run)\b"
    r"|\b(?:the|my|first|second) edit\b|\b(?:indentation|old_string)\b"
    r"|\b(?:let me know|would you like|want me to|pre-?existing|unrelated|still open)"
    r"|\b(?:tests?|checks?|lint) (?:all |still )?(?:pass|are green|is clean)"
)
_FILE = re.compile(r"`(?:[\w.-]+/)+([\w.-]+\.[a-z]{1,4})(?::[\d-]+)?`")
_REFERS_BACK = re.compile(r"(?:this|that|these|it|they|so|but|otherwise)\b", re.IGNORECASE)


class Request(NamedTuple):
    """What the user asked for before an edit, if that was found, and the entry of that prompt."""

    quote: Quote | None
    entry: int


class Stretch(NamedTuple):
    """The part of a thread in which a reason is looked for: from a request to an edit."""

    thread: int
    first_entry: int
    edit_entry: int


class _Candidate(NamedTuple):
    """A passage that may give an edit's reason, with its score and its start in a reply."""

    score: float
    reply: Spoken
    start: int
    text: str


def request_for(ledger: Ledger, place: ThreadPlace) -> Request:
    """Quote the nearest prompt before an edit that asks for something or pastes an error."""
    prompts = change_queries.prompts_up_to(ledger, place.thread, place.entry, _PROMPTS)
    for prompt in prompts:
        text = message_text(ledger, prompt.message)
        said = prose.request_in(own_text(ledger, prompt.message), _ROOM)
        role = prompt.role
        if role == Role.COMMAND:  # it is the request, however short, if it opened the exchange
            said = (
                own_text(ledger, prompt.message).strip() if prompt.message == place.exchange else ""
            )
        elif not said:
            said, role = prose.pasted_error(text), PASTE
        if said:
            drawer = place_of(ledger, prompt.message, text.find(said[:30]))[0]
            return Request(Quote(_shortened(said), role, drawer), prompt.entry)
    return Request(None, prompts[0].entry if prompts else 0)


def reason_for(
    ledger: Ledger, edits: list[AppliedEdit], main: Stretch, subject: str
) -> Quote | None:
    """Quote the sentences of the agent that best explain an exchange's edits, if any do.

    `main` is the stretch of the main thread to search. If a subagent made the last edit, its thread
    is searched too. `subject` has the names of the files and the lines that changed.
    """
    stretches = {main}
    if edits[0].agent:
        stretches.add(Stretch(edits[0].thread, 0, edits[0].entry))
    names = _names_in(subject) | {re.split(r"[/\\]", edit.path)[-1].lower() for edit in edits}
    candidates: list[_Candidate] = []
    for thread, first, entry in sorted(stretches):
        replies = change_queries.replies_around(ledger, thread, first, entry, _REPLIES)
        own = [edit.entry for edit in edits if edit.thread == thread]
        before = {sum(reply.entry < at for reply in replies) - 1 for at in own}
        for number, reply in enumerate(replies):
            # The last reply sums up, so it is never far off, and in a short exchange it is all.
            distance = min(abs(number - at) for at in before) if own else _NEAR
            if reply is replies[-1]:
                distance = min(distance, _NEAR) if len(replies) > _NEAR else 0
            candidates += _candidates(ledger, reply, distance, number in before, names)
    best = max(candidates, key=lambda candidate: candidate.score, default=None)
    if best is None:
        return None
    role = best.reply.role if best.reply.role == Role.PLAN else Role.ASSISTANT
    return Quote(best.text, role, place_of(ledger, best.reply.message, best.start)[0])


def _candidates(
    ledger: Ledger, reply: Spoken, distance: int, leads_to_edit: bool, names: set[str]
) -> Iterator[_Candidate]:
    """Yield each sentence of a reply that may be a reason, with its score.

    A sentence is joined with a neighbour that it refers back to, or that goes on from it.
    """
    text = message_text(ledger, reply.message)
    ranges = list(prose.sentences(text))
    is_plan = reply.role == Role.PLAN
    for number, (start, stop) in enumerate(ranges):
        # In any language, a plan opens with its grounds, and a diagnosis comes before the sentence
        # that announces the edit.
        is_grounds = is_plan and 0 < number < 3
        has_clauses = (
            bool(re.search("[,，、]", text[start:stop])) and not text[start:stop].isascii()
        )
        is_diagnosis = leads_to_edit and (number + 1 < len(ranges) or has_clauses)
        score = _score(text[start:stop], names, distance, is_grounds or is_diagnosis)
        if not score:
            continue
        if is_grounds:
            score += 4.5
        if number and _REFERS_BACK.match(text, start) and _adjoins(text, ranges[number - 1], start):
            start = ranges[number - 1][0]
        if number + 1 < len(ranges):
            after = ranges[number + 1]
            goes_on = _score(text[slice(*after)], names, 0, is_grounds)
            if goes_on and _adjoins(text, (start, stop), after[0]) and after[1] - start < _ROOM:
                stop = after[1]
        said = " ".join(text[start:stop].replace("**", "").split())
        if len(said) < 2 * _ROOM:
            yield _Candidate(score - number / 20, reply, start, re.sub(":$", ".", said))


def _score(sentence: str, names: set[str], distance: int, is_in_place: bool) -> float:
    """Score a sentence as an edit's reason, with 0 if it is none.

    A reason says why in so many words, or stands where reasons do, as `is_in_place` tells. Unless
    it is the last thing said before the edit, at a `distance` of 0, it must name what was changed.
    """
    text = sentence.lower().replace("’", "'").replace("*", "")
    explains = bool(_EXPLAINS.search(text))
    if not (explains or is_in_place):
        return 0
    is_whole = prose.is_whole(re.sub(":$", ".", sentence) if explains else sentence)
    if not is_whole or len(text.encode(errors="replace")) < _SHORTEST or _DIGRESSES.search(text):
        return 0
    shared = min(len(names & _names_in(sentence)), 4)
    is_statement = not _NARRATES.match(text)
    if explains and not shared and text.startswith(("i ", "i'")):
        is_about_it = False  # it explains what the agent does, and not the code
    elif explains:
        is_about_it = is_in_place or shared >= min(distance, 2) or (is_statement and distance == 1)
    else:
        is_of_code = (shared > 0 or not text.isascii()) and not re.search(r"\bi\b", text)
        is_about_it = is_statement and is_of_code
    if not is_about_it or ((files := _FILE.findall(text)) and names.isdisjoint(files)):
        return 0
    nearness = 1 - min(distance, 10) / 10 if distance else 3
    return 1 + 2.5 * explains + 0.7 * shared + nearness


def _adjoins(text: str, before: prose.Range, start: int) -> bool:
    """True if a short sentence ends just before the given position, on the same line."""
    return text[before[1] : start] in (" ", "  ", "") and before[1] - before[0] < _ROOM


def _names_in(text: str) -> set[str]:
    """Collect a text's words that are long or shaped like code, and so seldom shared by chance."""
    words = set(re.findall(r"\w{4,}", text))
    return {w.lower() for w in words if len(w) > 6 or not (w.isalpha() and w[1:].islower())}


def _shortened(text: str) -> str:
    """Put a request on one line, and cut it off if it is too long."""
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_REQUEST else f"{line[:_LONGEST_REQUEST].rstrip()}…"
