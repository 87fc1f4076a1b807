"""Finds the sentences that tell a returning developer what happened. The cues are English."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.core.model import Role, Section
from mempalace.ledger.knowledge.digests import Turn

_DECIDES = re.compile(
    r"\b(?:decided|decision is|we chose|i chose|agreed|settled on|let's (?:use|go|keep)|opted"
    r"|go(?:ing)? with|we(?:'ll| will| should) use|from now on|switch(?:ed)? to|stick with"
    r"|i recommend)\b|^(?:use|keep|always|never|don't|do not)\b"
)
_WEIGHS = re.compile(r"\b(?:instead of|rather than)\b")
_EXPLAINS = re.compile(r"\b(?:root cause|caused by|(?:cause|problem|issue|bug) (?:is|was))\b")
_COMPLAINS = re.compile(
    r"\b(?:fail(?:s|ed|ing|ure)|crash\w*|hangs?|hung|broken|broke|bug|traceback|exception|leaks?"
    r"|regression|deadlock\w*|times? out|flaky|off by|wrong|(?:doesn't|does not|won't) work)\b"
)
_DENIES = re.compile(r"\b(?:no|0|not|never|without)(?: \w+){0,2} (?:fail|crash|bug|hang|leak|brok)")
_FIXES = re.compile(
    r"\b(?:fixed|the fix (?:is|was)|fixes|resolved|solved|workaround|no longer)\b|\S now \w+s\b"
)
_FINISHES = re.compile(
    r"^(?:done|added|implemented|created|updated|removed|renamed|moved|merged|pushed|pulled|wrote"
    r"|committed|deployed|launched|replaced|refactored|all \w+)\b|\b(?:pass(?:es|ed)?|green)\b"
)
_LEAVES = re.compile(
    r"\b(?:todo|next steps?|still (?:needs?|open|to|fail\w*|have to)|not yet|remains? (?:open|to)"
    r"|left (?:open|to do)|follow[- ]up|ready for|blocked|untested|haven't|tomorrow|for later)\b"
)
_NARRATES = re.compile(
    r"(?:now|next|first|then|let me|let's (?:see|look|check)|i'll|i will|i'm going|i need|wait)\b"
    r"|\w+ing (?:the|a|an|them|how|it|my|for)\b"
)
_CHATS = re.compile(r"\b(?:let me know|would you like|want me to|can i help|ready when|feel free)")
_TELLING = 4  # words
_FENCE = re.compile(r"\s*(?:```|~~~)")
_NOT_PROSE = re.compile(r"\s*(?:#|\||<|[-=*_]{3})|    |\t|\s*\*\*[^*]+\*\*\W*(?:\(.*\))?\s*$")
_BULLET = re.compile(r"\s*(?:[-*+•>]\s+|\d+[.)]\s+)*(?:\[[ x]\]\s+)?")
_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)\s+(?=[^a-z\s])|(?<=[。！？])")
_WORD = re.compile(r"[^\W_]+")


class Pick(NamedTuple):
    worth: float
    section: str
    sentence: Sentence


def picks(found: list[Sentence]) -> list[Pick]:
    """The most needed first. Each further line of a section is worth less than the last."""
    candidates = [*_goals(found), *_left_open(found), *_cued(found)]
    candidates.sort(key=lambda pick: (-pick.worth, -pick.sentence.number))
    taken: dict[str, int] = {}
    ranked = {}
    for worth, section, sentence in candidates:
        if sentence.text not in ranked:
            ranked[sentence.text] = Pick(worth * 0.8 ** taken.get(section, 0), section, sentence)
            taken[section] = taken.get(section, 0) + 1
    return sorted(_with_fixes([*ranked.values()]), key=lambda pick: -pick.worth)


def _goals(found: list[Sentence]) -> Iterator[Pick]:
    """The first prompt that says something, and then each later one that opens a new matter."""
    openings = [each for each in found if each.is_typed and not each.place]
    telling = [each for each in openings if _is_telling(each.text)] or openings[:1]
    for number, sentence in enumerate(telling):
        yield Pick(3.5 if number else 100, Section.GOAL, sentence)


def _left_open(found: list[Sentence]) -> Iterator[Pick]:
    if not found:
        return
    if (last := found[-1]).is_typed and last.exchange > 1 and len(words_of(last.text)) > 1:
        yield Pick(7, Section.OPEN, last)
    for sentence in found:
        age = last.exchange - sentence.exchange
        if (sentence.concludes or sentence.is_typed) and _LEAVES.search(sentence.text.lower()):
            yield Pick(9 if age < 3 else 4, Section.OPEN, sentence)


def _cued(found: list[Sentence]) -> Iterator[Pick]:
    """The first sentence of an answer counts even with no cue. To a complaint, it is the cause."""
    last = max((each.exchange for each in found), default=0) or 1
    unanswered: dict[int, str] = {}
    for sentence in found:
        text = sentence.text.lower().replace("’", "'").replace("*", "")
        if sentence.is_typed and _COMPLAINS.search(text):
            unanswered[sentence.exchange] = Section.PROBLEM
        elif sentence.is_typed and _is_telling(text):
            unanswered.setdefault(sentence.exchange, Section.RESULT)
        if len(words_of(text)) < 3 or _CHATS.search(text):
            continue
        section, worth = _meaning(text, sentence)
        if sentence.concludes and sentence.exchange in unanswered and not _NARRATES.match(text):
            answer = unanswered.pop(sentence.exchange)
            section, worth = section or answer, max(worth + 1, 4)
        if section:
            is_specific = bool(re.search(r"[`\d/_]", text))
            worth += sentence.concludes + 0.5 * is_specific + 0.5 * sentence.exchange / last
            yield Pick(worth - min(sentence.place, 20) / 20, section, sentence)


def _meaning(text: str, sentence: Sentence) -> tuple[str, float]:
    is_question = text.endswith("?")
    if _EXPLAINS.search(text) and not is_question:
        return Section.PROBLEM, 8
    if _DECIDES.search(text) and not is_question and not _FIXES.search(text):
        return Section.DECISION, 7 + sentence.is_typed
    if text.endswith(":") or (not sentence.is_typed and (_NARRATES.match(text) or is_question)):
        return "", 0
    if not sentence.is_typed and _FIXES.search(text):
        return Section.FIX, 7
    if _WEIGHS.search(text) and not is_question:
        return Section.DECISION, 4.5 + 2 * sentence.is_typed
    if _COMPLAINS.search(text) and not _DENIES.search(text):
        return Section.PROBLEM, 4.5 + sentence.is_typed
    if not sentence.is_typed and _FINISHES.search(text):
        return Section.RESULT, 3.5
    return "", 0


def _with_fixes(ranked: list[Pick]) -> Iterator[Pick]:
    """A problem that is shown without its fix would read as unsolved."""
    worth_of: dict[int, float] = {}
    problem = None
    for pick in sorted(ranked, key=lambda pick: pick.sentence.number):
        if pick.section == Section.PROBLEM:
            problem = max(problem or pick, pick, key=lambda p: (p.sentence.exchange, p.worth))
        elif pick.section == Section.FIX and problem:
            if pick.sentence.exchange - problem.sentence.exchange < 3:
                worth_of[pick.sentence.number] = problem.worth
            problem = None
    for pick in ranked:
        yield pick._replace(worth=max(pick.worth, worth_of.get(pick.sentence.number, 0)))


def _is_telling(text: str) -> bool:
    """A command or "pull main" can be a whole goal, but is seldom the best one."""
    return len(words_of(text)) >= _TELLING or (not text.isascii() and len(text) > 2 * _TELLING)


class Sentence(NamedTuple):
    """`number` counts all of a session's, and `place` those of its message."""

    text: str
    drawer: str
    is_typed: bool
    exchange: int
    number: int
    place: int
    concludes: bool  # whether its message is the last reply of its exchange


def sentences(turns: list[Turn]) -> list[Sentence]:
    found: list[Sentence] = []
    exchange = 0
    for turn, following in zip(turns, [*turns[1:], None], strict=True) if turns else ():
        is_typed = turn.role != Role.ASSISTANT
        exchange += is_typed
        concludes = not is_typed and (not following or following.role != Role.ASSISTANT)
        for place, (drawer, text) in enumerate(_in_turn(turn)):
            found.append(Sentence(text, drawer, is_typed, exchange, len(found), place, concludes))
    return found


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _in_turn(turn: Turn) -> Iterator[tuple[str, str]]:
    in_code = is_cut = False
    for drawer, piece in turn.pieces:
        for line in piece.split("\n"):
            if _FENCE.match(line):
                in_code = not in_code
            elif not in_code and not _NOT_PROSE.match(line):
                # What runs on from the drawer before is the end of a sentence.
                for text in _END.split(_BULLET.sub("", line, 1))[is_cut:]:
                    if _WORD.search(text):
                        yield drawer, text.strip()
            is_cut = False
        is_cut = not piece.rstrip(" ").endswith((".", "!", "?", "。", "\n"))
