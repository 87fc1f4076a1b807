"""Finds the sentences that tell a returning developer what happened. The cues are English."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.digests.digest_queries import Turn
from mempalace.digests.results import Section
from mempalace.text import prose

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
    r"|\b(?:un|not |n't been )committed\b"
)
_NARRATES = re.compile(
    r"(?:now|next|first|then|let me|let's (?:see|look|check)|i'll|i will|i'm going|i need|wait)\b"
    r"|\w+ing (?:the|a|an|them|how|it|my|for)\b"
)
_CHATS = re.compile(
    r"\b(?:let me know|would you like|want me to|can i help|ready when|feel free|tell me)"
    r"|\b(?:the|my|first|second) (?:edit|earlier read)\b"
)
_ROUTINE = re.compile(
    r"test\w*|pass\w*|lint\w*|clean|green|checks?|typecheck|builds?|hooks?|pre|fail\w*|zero"
    r"|errors?|fixed|auto|files?|committed|pushed|suite|full|everything|successfully|[0-9a-f]{7,}"
)
_SUPPOSES = re.compile(r"(?:if|unless|when|once|whether)\b")
_TELLING = 4  # words
_LONGEST = 300  # characters; a longer sentence is left out, since part of one may mislead
_RECENT = 3  # exchanges at the end, in which something may be left open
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
    openings: dict[int, Sentence] = {}
    for each in found:
        if each.is_heading or (each.is_typed and prose.says_something(each.text)):
            openings.setdefault(each.exchange, each)
    for number, sentence in enumerate(openings.values()):
        if not number or _is_telling(sentence.text):
            yield Pick(3.5 if number else 100, Section.GOAL, sentence)


def _left_open(found: list[Sentence]) -> Iterator[Pick]:
    """What was put off earlier has most often been taken up since."""
    if not found:
        return
    if (last := found[-1]).is_unanswered and last.exchange > 1 and prose.says_something(last.text):
        yield Pick(7, Section.OPEN, last)
    for sentence in found:
        text = sentence.text.lower().strip("*")
        is_final = (sentence.concludes or sentence.is_typed) and not _SUPPOSES.match(text)
        if is_final and last.exchange - sentence.exchange < _RECENT and _LEAVES.search(text):
            yield Pick(9, Section.OPEN, sentence)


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
        if _is_aside(text):
            continue
        if is_routine(text):
            if sentence.concludes and _FINISHES.search(text) and sentence.exchange == last:
                yield Pick(3, Section.RESULT, sentence)
            continue
        section, worth = _meaning(text, sentence)
        if sentence.concludes and sentence.exchange in unanswered and not _NARRATES.match(text):
            answer = unanswered.pop(sentence.exchange)
            section, worth = section or answer, max(worth + 1, 4)
        if section:
            is_specific = bool(re.search(r"[`\d/_]", text))
            worth += sentence.concludes + 0.5 * is_specific + 0.5 * sentence.exchange / last
            yield Pick(worth - min(sentence.place, 20) / 20, section, sentence)


def is_routine(text: str) -> bool:
    """Whether it says no more than that checks were run or a commit was made."""
    topics = prose.topic_words(text)
    others = [word for word in topics if not _ROUTINE.fullmatch(word)]
    return len(others) < 2 and len(others) < len(topics)


def _is_aside(text: str) -> bool:
    """What is left open has its own section, from which it goes when it is closed."""
    is_slight = len(words_of(text)) < 3 or not prose.topic_words(text)
    return bool(is_slight or _CHATS.search(text) or _SUPPOSES.match(text) or _LEAVES.search(text))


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
    is_unanswered: bool  # whether it is of a prompt that nothing followed
    is_heading: bool  # of a plan


def sentences(turns: list[Turn]) -> list[Sentence]:
    found: list[Sentence] = []
    exchange = 0
    for turn, following in zip(turns, [*turns[1:], None], strict=True) if turns else ():
        is_typed = turn.role != Role.ASSISTANT
        exchange += is_typed
        concludes = not is_typed and (not following or following.role != Role.ASSISTANT)
        whole = "".join(piece for _, piece in turn.pieces)
        is_plan = whole.startswith(prose.PLAN_LEAD)
        for place, (drawer, text) in enumerate(_in_drawers(turn, _quotable(whole, turn.role))):
            flags = concludes, is_typed and not following, is_plan and not place
            found.append(Sentence(text, drawer, is_typed, exchange, len(found), place, *flags))
    return found


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _quotable(text: str, role: str) -> list[prose.Range]:
    """People leave out full stops and capitals, which in a reply marks a fragment."""
    is_plan = text.startswith(prose.PLAN_LEAD)
    own = prose.own_words(text) if is_plan or role in (Role.USER, Role.COMMAND) else []
    own = [(start, start + len(text[start:stop].rstrip(":, "))) for start, stop in own]
    if role in (Role.USER, Role.COMMAND) and not is_plan:
        return own
    return own + [each for each in prose.sentences(text) if prose.is_whole(text[slice(*each)])]


def _in_drawers(turn: Turn, ranges: list[prose.Range]) -> Iterator[tuple[str, str]]:
    """Those that stand whole in one."""
    starts = [0, *accumulate(len(piece) for _, piece in turn.pieces)]
    for start, stop in ranges:
        number = bisect_right(starts, start) - 1
        if stop <= starts[number + 1] and stop - start <= _LONGEST:
            drawer, piece = turn.pieces[number]
            yield drawer, piece[start - starts[number] : stop - starts[number]]
