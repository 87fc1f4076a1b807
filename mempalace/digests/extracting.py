"""Finds the sentences that tell a returning developer what happened. The cues are English."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, zip_longest
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.digests.digest_queries import Turn
from mempalace.digests.results import Section
from mempalace.text import prose

_DECISION_CUE = re.compile(
    r"\b(?:decided|decision is|we chose|i chose|agreed|settled on|let's (?:use|go|keep)|opted"
    r"|go(?:ing)? with|we(?:'ll| will| should) use|from now on|switch(?:ed)? to|stick with"
    r"|i recommend)\b|^(?:use|keep|always|never|don't|do not)\b"
)
_ALTERNATIVE_CUE = re.compile(r"\b(?:instead of|rather than)\b")
_CAUSE_CUE = re.compile(r"\b(?:root cause|caused by|(?:cause|problem|issue|bug) (?:is|was))\b")
_PROBLEM_CUE = re.compile(
    r"\b(?:fail(?:s|ed|ing|ure)|crash\w*|hangs?|hung|broken|broke|bug|traceback|exception|leaks?"
    r"|regression|deadlock\w*|times? out|flaky|off by|wrong|(?:doesn't|does not|won't) work)\b"
)
_NO_PROBLEM_CUE = re.compile(
    r"\b(?:no|0|not|never|without)(?: \w+){0,2} (?:fail|crash|bug|hang|leak|brok)"
)
_FIX_CUE = re.compile(
    r"\b(?:fixed|the fix (?:is|was)|fixes|resolved|solved|workaround|no longer)\b|\S now \w+s\b"
)
_RESULT_CUE = re.compile(
    r"^(?:done|added|implemented|created|updated|removed|renamed|moved|merged|pushed|pulled|wrote"
    r"|committed|deployed|launched|replaced|refactored|all \w+)\b|\b(?:pass(?:es|ed)?|green)\b"
)
_OPEN_CUE = re.compile(
    r"\b(?:todo|next steps?|still (?:needs?|open|to|fail\w*|have to)|not yet|remains? (?:open|to)"
    r"|left (?:open|to do)|follow[- ]up|ready for|blocked|untested|haven't|tomorrow|for later)\b"
    r"|\b(?:un|not |n't been )committed\b"
)
_NARRATION = re.compile(
    r"(?:now|next|first|then|let me|let's (?:see|look|check)|i'll|i will|i'm going|i need|wait)\b"
    r"|\w+ing (?:the|a|an|them|how|it|my|for)\b"
)
_CHAT = re.compile(
    r"\b(?:let me know|would you like|want me to|can i help|ready when|feel free|tell me)"
    r"|\b(?:the|my|first|second) (?:edit|earlier read)\b"
)
_ROUTINE = re.compile(
    r"test\w*|pass\w*|lint\w*|clean|green|checks?|typecheck|builds?|hooks?|pre|fail\w*|zero"
    r"|errors?|fixed|auto|files?|committed|pushed|suite|full|everything|successfully|[0-9a-f]{7,}"
)
_SUPPOSITION = re.compile(r"(?:if|unless|when|once|whether)\b")
_ENOUGH_WORDS = 4  # words
_LONGEST = 300  # characters; a longer sentence is left out, since part of one may mislead
_RECENT = 3  # exchanges at the end, in which something may be left open
_WORD = re.compile(r"[^\W_]+")


class Sentence(NamedTuple):
    """A quotable sentence of a session, and where it stands."""

    text: str
    drawer: str
    is_typed: bool
    exchange: int
    number: int  # its position in the session
    place: int  # its position in its message
    concludes: bool  # whether its message is the last reply of its exchange
    is_unanswered: bool  # whether it is of a prompt that nothing followed
    is_heading: bool  # whether it is the heading of a plan


class Pick(NamedTuple):
    """A sentence chosen for a section of the digest, with its score."""

    worth: float
    section: str
    sentence: Sentence


def pick_sentences(found: list[Sentence]) -> list[Pick]:
    """Choose sentences for a digest, best first, scoring each further pick of a section lower."""
    candidates = [*_goals(found), *_left_open(found), *_picks_by_cue(found)]
    candidates.sort(key=lambda pick: (-pick.worth, -pick.sentence.number))
    taken: dict[str, int] = {}
    ranked = {}
    for worth, section, sentence in candidates:
        if sentence.text not in ranked:
            ranked[sentence.text] = Pick(worth * 0.8 ** taken.get(section, 0), section, sentence)
            taken[section] = taken.get(section, 0) + 1
    return sorted(_promote_fixes(list(ranked.values())), key=lambda pick: -pick.worth)


def _goals(found: list[Sentence]) -> Iterator[Pick]:
    """Pick a digest's goals: the first meaningful sentence of each prompt, the earliest on top."""
    openings: dict[int, Sentence] = {}
    for each in found:
        if each.is_heading or (each.is_typed and prose.says_something(each.text)):
            openings.setdefault(each.exchange, each)
    for number, sentence in enumerate(openings.values()):
        if not number or _is_long_enough(sentence.text):
            yield Pick(3.5 if number else 100, Section.GOAL, sentence)


def _left_open(found: list[Sentence]) -> Iterator[Pick]:
    """Pick unfinished work from the last exchanges. Earlier work has mostly been taken up since."""
    if not found:
        return
    last = found[-1]
    if last.is_unanswered and last.exchange > 1 and prose.says_something(last.text):
        yield Pick(7, Section.OPEN, last)
    for sentence in found:
        text = sentence.text.lower().strip("*")
        is_final = (sentence.concludes or sentence.is_typed) and not _SUPPOSITION.match(text)
        if is_final and last.exchange - sentence.exchange < _RECENT and _OPEN_CUE.search(text):
            yield Pick(9, Section.OPEN, sentence)


def _picks_by_cue(found: list[Sentence]) -> Iterator[Pick]:
    """Pick a digest's decisions, problems, fixes and results, by words such as "root cause".

    The first sentence of an answer counts even without such words. If the prompt reported a
    problem, that sentence is taken for the cause.
    """
    last = max((each.exchange for each in found), default=0) or 1
    unanswered: dict[int, str] = {}
    for sentence in found:
        text = sentence.text.lower().replace("’", "'").replace("*", "")
        if sentence.is_typed and _PROBLEM_CUE.search(text):
            unanswered[sentence.exchange] = Section.PROBLEM
        elif sentence.is_typed and _is_long_enough(text):
            unanswered.setdefault(sentence.exchange, Section.RESULT)
        if _is_aside(text):
            continue
        if is_routine(text):
            if sentence.concludes and _RESULT_CUE.search(text) and sentence.exchange == last:
                yield Pick(3, Section.RESULT, sentence)
            continue
        section, worth = _section_and_worth(text, sentence)
        if sentence.concludes and sentence.exchange in unanswered and not _NARRATION.match(text):
            answer = unanswered.pop(sentence.exchange)
            section = section or answer
            worth = max(worth + 1, 4)
        if section:
            is_specific = bool(re.search(r"[`\d/_]", text))
            lateness = 0.5 * sentence.exchange / last
            worth += float(sentence.concludes) + 0.5 * float(is_specific) + lateness
            yield Pick(worth - min(sentence.place, 20) / 20, section, sentence)


def is_routine(text: str) -> bool:
    """True if a sentence says no more than that checks were run or a commit was made."""
    topics = prose.topic_words(text)
    others = [word for word in topics if not _ROUTINE.fullmatch(word)]
    return len(others) < 2 and len(others) < len(topics)


def _is_aside(text: str) -> bool:
    """True if a sentence is no decision or result: too short, small talk, an "if" or a to-do."""
    is_slight = len(words_of(text)) < 3 or not prose.topic_words(text)
    return bool(
        is_slight or _CHAT.search(text) or _SUPPOSITION.match(text) or _OPEN_CUE.search(text)
    )


def _section_and_worth(text: str, sentence: Sentence) -> tuple[str, float]:
    """Choose a sentence's digest section and score by its telling words, or return "" and 0."""
    is_question = text.endswith("?")
    if _CAUSE_CUE.search(text) and not is_question:
        return Section.PROBLEM, 8
    if _DECISION_CUE.search(text) and not is_question and not _FIX_CUE.search(text):
        return Section.DECISION, 8 if sentence.is_typed else 7
    if text.endswith(":") or (not sentence.is_typed and (_NARRATION.match(text) or is_question)):
        return "", 0
    if not sentence.is_typed and _FIX_CUE.search(text):
        return Section.FIX, 7
    if _ALTERNATIVE_CUE.search(text) and not is_question:
        return Section.DECISION, 6.5 if sentence.is_typed else 4.5
    if _PROBLEM_CUE.search(text) and not _NO_PROBLEM_CUE.search(text):
        return Section.PROBLEM, 5.5 if sentence.is_typed else 4.5
    if not sentence.is_typed and _RESULT_CUE.search(text):
        return Section.RESULT, 3.5
    return "", 0


def _promote_fixes(ranked: list[Pick]) -> Iterator[Pick]:
    """Raise each fix's score to its problem's, as a problem shown alone would read as unsolved."""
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


def _is_long_enough(text: str) -> bool:
    """True if a sentence has enough words to state a goal, which "pull main" has not."""
    return len(words_of(text)) >= _ENOUGH_WORDS or (
        not text.isascii() and len(text) > 2 * _ENOUGH_WORDS
    )


def quotable_sentences(turns: list[Turn]) -> list[Sentence]:
    """Split a session's turns into the sentences that a digest may quote, in order."""
    found: list[Sentence] = []
    exchange = 0
    for turn, following in zip_longest(turns, turns[1:]):
        is_typed = turn.role != Role.ASSISTANT
        if is_typed:
            exchange += 1
        concludes = not is_typed and (not following or following.role != Role.ASSISTANT)
        whole = "".join(piece for _, piece in turn.pieces)
        is_plan = whole.startswith(prose.PLAN_LEAD)
        for place, (drawer, text) in enumerate(
            _within_one_drawer(turn, _quotable_ranges(whole, turn.role))
        ):
            flags = concludes, is_typed and not following, is_plan and not place
            found.append(Sentence(text, drawer, is_typed, exchange, len(found), place, *flags))
    return found


def words_of(text: str) -> list[str]:
    """Split a text into words, in lower case."""
    return _WORD.findall(text.lower())


def _quotable_ranges(text: str, role: str) -> list[prose.Range]:
    """Find the ranges of the sentences in a message that a digest may quote.

    A reply's sentence needs a capital and a full stop. A prompt's does not, as people omit them.
    """
    is_plan = text.startswith(prose.PLAN_LEAD)
    own = prose.typed_sentences(text) if is_plan or role in (Role.USER, Role.COMMAND) else []
    own = [(start, start + len(text[start:stop].rstrip(":, "))) for start, stop in own]
    if role in (Role.USER, Role.COMMAND) and not is_plan:
        return own
    return own + [each for each in prose.sentences(text) if prose.is_whole(text[slice(*each)])]


def _within_one_drawer(turn: Turn, ranges: list[prose.Range]) -> Iterator[tuple[str, str]]:
    """Yield the drawer id and text of each short sentence that is not split between drawers."""
    starts = [0, *accumulate(len(piece) for _, piece in turn.pieces)]
    for start, stop in ranges:
        number = bisect_right(starts, start) - 1
        if stop <= starts[number + 1] and stop - start <= _LONGEST:
            drawer, piece = turn.pieces[number]
            yield drawer, piece[start - starts[number] : stop - starts[number]]
