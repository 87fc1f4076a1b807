"""Finds what the agent or the user said about a failure.

Often the next words are about something else. They count if they share words with the error or its
command, or if they stand right between the failure and its remedy, which holds in any language.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.store.connection import Ledger
from mempalace.store.texts import own_text, place_of
from mempalace.text import prose
from mempalace.work.command_queries import Speech
from mempalace.work.fix.attempts import Attempt, Follower
from mempalace.work.fix.similarity import words_in

_ROOM = 300  # characters
_REACH = 8  # calls after the failure
_NEXT = 2  # calls, within which words are still the next thing said
_SENTENCES = 4  # at the start of a message, that are looked at
_ENOUGH = 2  # signs, of which each shared word is one


class Remark(NamedTuple):
    """Whole sentences about a failure. A higher `fit` is a clearer sign that they are about it."""

    text: str = ""
    role: str = ""
    drawer: str = ""
    fit: float = 0

    @property
    def is_clear(self) -> bool:
        """True if the words are worth quoting even where no remedy was seen."""
        return self.fit >= _ENOUGH


def remark_on(ledger: Ledger, follower: Follower, attempt: Attempt) -> Remark:
    """Quote the words after a failure that are most clearly about it, if any are."""
    of_error = {word for word in attempt.failure.wording.words if len(word) > 3}
    typed = [word for run in follower.runs for word in run.step.words[:20]] + attempt.next_form[:20]
    of_command = {word for word in words_in(" ".join(typed).replace("/", " ")) if len(word) > 1}
    best = Remark()
    for said, calls, is_afterwards in _speech_after(follower, attempt):
        text = own_text(ledger, said.message)
        is_user = said.role == Role.USER
        ranges = prose.typed_sentences(text) if is_user else prose.opening_sentences(text)
        for number, (start, stop) in enumerate(ranges[:_SENTENCES]):
            is_next = number == 0 and calls <= _NEXT and not is_afterwards
            shared = _shared(text[start:stop], of_error if is_afterwards else of_error | of_command)
            signs = min(shared, 4) + is_next + (is_next and attempt.went_well)
            if signs >= _ENOUGH and (fit := signs - calls / _REACH) > best.fit:
                words = prose.passage(text, ranges[0 if stop <= _ROOM else number :], _ROOM)
                role = Role.USER if is_user else Role.ASSISTANT
                best = Remark(
                    re.sub(":$", ".", words), role, place_of(ledger, said.message, start)[0], fit
                )
    return best if best.text else Remark()


def _speech_after(follower: Follower, attempt: Attempt) -> Iterator[tuple[Speech, int, bool]]:
    """Yield what was said from a failure until just after its remedy, with the calls since it.

    The flag is set for words after the remedy, which as a rule are about the next thing.
    """
    calls, is_afterwards = 0, False
    for event in follower.sequel.events if attempt.is_first else []:
        if not isinstance(event, Speech):
            calls += 1
            is_afterwards = is_afterwards or event.id == attempt.first[0]
        elif event.message == attempt.last[0] or calls > _REACH:
            return
        elif event.role in (Role.USER, Role.ASSISTANT, Role.SUBAGENT_REPLY):
            yield event, calls, is_afterwards
            if is_afterwards:
                return


def _shared(sentence: str, cues: set[str]) -> int:
    """Count the cues that a sentence has. A long one may be part of a word, as in "gitignored"."""
    words, text = set(words_in(sentence)), sentence.lower()
    return sum(cue in words or (len(cue) > 5 and cue in text) for cue in cues)
