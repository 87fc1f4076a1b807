"""Finds what the agent or the user said about a failure.

Often the next words are about something else. They count if they share words with the error or its
command, or if they stand right between the failure and its remedy, which holds in any language.
"""

import re
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.store.connection import Ledger
from mempalace.store.texts import own_text, place_of
from mempalace.text import prose
from mempalace.work.command_queries import Speech, StoredCall
from mempalace.work.fix.similarity import error_words, words_in
from mempalace.work.shell.outcomes import FAILED

CLEAR = 2  # signs, of which each shared word is one, from which a remark stands by itself

_ROOM = 300  # characters
_SENTENCES = 4  # at the start of a message, that are looked at
_REACH = 8  # calls after the failure
_NEXT = 2  # calls, within which words are still the next thing said


class Remark(NamedTuple):
    """Whole sentences about a failure. A higher `fit` is a clearer sign that they are about it."""

    text: str = ""
    role: str = ""  # user or assistant
    drawer: str = ""
    fit: float = 0


def remark_on(
    ledger: Ledger,
    error: frozenset[str],
    command: str,
    events: list[StoredCall | Speech],
    remedy: int,
) -> Remark:
    """Quote the words after a failure that are most clearly about it, if any are.

    `remedy` is the first call of an attempt that went well, or 0. What is said after that is as a
    rule about the next thing, so it needs the error's own words. With no remedy, a remark needs one
    of those too, and must come before any other failure.
    """
    of_error = {word for word in error if len(word) > 3}
    cues = of_error | {word for word in words_in(command.replace("/", " ")) if len(word) > 1}
    best, calls, is_afterwards = Remark(), 0, False
    for said in events:
        if isinstance(said, StoredCall):
            if not remedy and said.outcome == FAILED and error_words(said.output()) != error:
                break
            calls, is_afterwards = calls + 1, is_afterwards or said.id == remedy
        elif calls <= _REACH and said.role in (Role.USER, Role.ASSISTANT, Role.SUBAGENT_REPLY):
            text, is_users = own_text(ledger, said.message), said.role == Role.USER
            ranges = prose.before_any_paste(text) if is_users else prose.opening_sentences(text)
            for number, (start, stop) in enumerate(ranges[:_SENTENCES]):
                signs = min(4, _shared(text[start:stop], of_error if is_afterwards else cues))
                if number == 0 and calls <= _NEXT and not is_afterwards:
                    signs += 2 if remedy else 1
                words = prose.passage(text, ranges[0 if stop <= _ROOM else number :], _ROOM)
                if not (remedy or _shared(words, of_error)):
                    continue
                if words and signs >= CLEAR and (fit := signs - calls / _REACH) > best.fit:
                    drawer, _ = place_of(ledger, said.message, start)
                    best = Remark(
                        re.sub(":$", ".", words),
                        Role.USER if is_users else Role.ASSISTANT,
                        drawer,
                        fit,
                    )
            if is_afterwards:
                break
    return best


def _shared(sentence: str, cues: set[str]) -> int:
    """Count the cues that a sentence has. A long one may be part of a word, as in "gitignored"."""
    words, text = set(words_in(sentence)), sentence.lower()
    return sum(cue in words or (len(cue) > 5 and cue in text) for cue in cues)
