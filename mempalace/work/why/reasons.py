"""Finds what was asked before an edit, and the sentences that give its reason."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mempalace.conversation.messages import Role
from mempalace.store.connection import Ledger
from mempalace.store.texts import message_text, own_text, place_of
from mempalace.text import prose
from mempalace.work.results import Quote
from mempalace.work.why import change_queries
from mempalace.work.why.change_queries import AppliedEdit, Spoken

PASTE = "paste"

_PROMPTS = 8  # how far back a request is looked for
_REPLIES = 40
_NEAR = 2  # replies from the one before an edit
_ROOM = 320  # characters
_LONGEST_REQUEST = 600
_LEAST_WORTH = 2
_EXPLAINS = re.compile(
    r"\b(?:because|since|so that|otherwise|instead of|rather than|root cause|caused by|due to"
    r"|(?:cause|problem|issue|bug|reason|fix) (?:is|was)|to (?:avoid|prevent|ensure|keep|stop)"
    r"|which (?:means|causes|breaks)|that's why)\b|[,—] so (?!let|i\b)|^(?:problem|root cause|why):"
    r"|^let's (?:use|go with|switch)\b"
)
_FAULTS = re.compile(
    r"\b(?:needs?|must|fail\w*|missing|wrong|broke\w*|never|no longer|currently|stale|\w+n't)\b"
)
_NARRATES = re.compile(
    r"(?:\w+[.,!] |\w+ [—-] )?(?:now|next|first|then|also|finally|let me|let's|i'll|i will"
    r"|i'm going|i need|wait|here's|here is)\b|\w+ing (?:the|a|an|them|it)\b"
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


def request_for(ledger: Ledger, thread: int, entry: int, exchange: int) -> tuple[Quote | None, int]:
    """The nearest prompt before an entry that says something, and that prompt's entry."""
    prompts = change_queries.prompts_up_to(ledger, thread, entry, _PROMPTS)
    for prompt in prompts:
        text = message_text(ledger, prompt.message)
        said, role = prose.request_in(own_text(ledger, prompt.message), _ROOM), prompt.role
        if role == Role.COMMAND:  # one that edits followed asked for them, even with no words
            said = own_text(ledger, prompt.message).strip() if prompt.message == exchange else ""
        elif not said:
            said, role = prose.pasted_error(text), PASTE
        if said:
            drawer = place_of(ledger, prompt.message, text.find(said[:30]))[0]
            return Quote(_bounded(said), role, drawer), prompt.entry
    return None, prompts[0].entry if prompts else 0


def reason_for(
    ledger: Ledger, edits: list[AppliedEdit], place: tuple[int, int, int], subject: str
) -> Quote | None:
    """`place` is the main thread, and the entries of the request and of the last edit in it.

    `subject` has the names of the files and the lines that changed.
    """
    threads = {place}
    threads |= {(edit.thread, 0, edit.entry) for edit in edits[:1] if edit.agent}
    names = _names_in(subject) | {re.split(r"[/\\]", edit.path)[-1].lower() for edit in edits}
    best = (_LEAST_WORTH - 0.01, 0, "", 0, "")
    for thread, first, entry in sorted(threads):
        replies = change_queries.replies_around(ledger, thread, first, entry, _REPLIES)
        own = [edit.entry for edit in edits if edit.thread == thread]
        before = {sum(reply.entry < at for reply in replies) - 1 for at in own}
        for number, reply in enumerate(replies):
            # The last reply sums up, so it is never far off, and in a short exchange it is all.
            distance = min(abs(number - at) for at in before) if own else _NEAR
            if reply is replies[-1]:
                distance = min(distance, _NEAR) if len(replies) > _NEAR else 0
            for worth, start, text in _candidates(ledger, reply, distance, names):
                if worth > best[0]:
                    best = worth, reply.message, reply.role, start, text
    _, message, role, start, text = best
    if not message:
        return None
    role = role if role == Role.PLAN else Role.ASSISTANT
    return Quote(text, role, place_of(ledger, message, start)[0])


def _candidates(
    ledger: Ledger, reply: Spoken, distance: int, names: set[str]
) -> Iterator[tuple[float, int, str]]:
    """Each sentence with its worth, and with a neighbour that it needs or that goes on from it."""
    text = message_text(ledger, reply.message)
    ranges = [*prose.sentences(text)]
    is_plan = reply.role == Role.PLAN
    for number, (start, stop) in enumerate(ranges):
        worth = _worth(text[start:stop], names, 1 if is_plan else distance)
        if not worth:
            continue
        worth += 4.5 * (is_plan and 0 < number < 3)  # a plan opens with its grounds
        if number and _REFERS_BACK.match(text, start) and _adjoins(text, ranges[number - 1], start):
            start = ranges[number - 1][0]
        for after in ranges[number + 1 : number + 2]:
            goes_on = prose.is_whole(text[slice(*after)]) and _worth(text[slice(*after)], names, 1)
            if goes_on and _adjoins(text, (start, stop), after[0]) and after[1] - start < _ROOM:
                stop = after[1]
        said = " ".join(text[start:stop].replace("**", "").split())
        if len(said) < 2 * _ROOM:
            yield worth - number / 20, start, re.sub(":$", ".", said)


def _worth(sentence: str, names: set[str], distance: int) -> float:
    """`distance` is 0 for what was said last before an edit."""
    text = sentence.lower().replace("’", "'").replace("*", "")
    explains = bool(_EXPLAINS.search(text))
    is_whole = prose.is_whole(re.sub(":$", ".", sentence) if explains else sentence)
    if not is_whole or len(prose.topic_words(text)) < 2 + bool(distance) or _DIGRESSES.search(text):
        return 0
    if _NARRATES.match(text) and not explains:
        return 0
    shared = min(len(names & _names_in(sentence)), 4) * 0.7
    if distance > _NEAR and not shared:
        return 0
    if (files := _FILE.findall(text)) and names.isdisjoint(files):
        return 0  # it is about another file
    nearness = -min(distance, 10) / 10 if distance else 2
    return max(0.1, 2.5 * explains + bool(_FAULTS.search(text)) + shared + nearness)


def _adjoins(text: str, before: prose.Range, start: int) -> bool:
    return text[before[1] : start] in (" ", "  ", "") and before[1] - before[0] < _ROOM


def _names_in(text: str) -> set[str]:
    """Words that are long or shaped like code, which two texts seldom share by chance."""
    words = set(re.findall(r"\w{4,}", text))
    return {w.lower() for w in words if len(w) > 6 or not (w.isalpha() and w[1:].islower())}


def _bounded(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _LONGEST_REQUEST else f"{line[:_LONGEST_REQUEST].rstrip()}…"
