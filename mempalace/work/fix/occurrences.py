"""Finds the earlier times that an error occurred, for a hook and for `fix`."""

from typing import NamedTuple

from mempalace.store.connection import Ledger
from mempalace.store.texts import text_ends
from mempalace.text import prose
from mempalace.work import command_queries
from mempalace.work.command_queries import Lookback
from mempalace.work.fix import failure_index
from mempalace.work.fix.failure_index import Failure
from mempalace.work.fix.similarity import (
    CLOSE,
    Likeness,
    Rarity,
    Wording,
    error_words,
    telling_lines,
    words_in,
)
from mempalace.work.shell.printed import plain_output

ALIKE = 0.75  # the likeness from which two failures of one command are one kind of mistake
_RETYPED = 0.65  # and from which a text may be an error that the user remembers or shortened
_MENTIONS = 30


class Occurrence(NamedTuple):
    """An earlier failure, with its likeness to the error in question.

    `line` is set if a search for a phrase found it.
    """

    failure: Failure
    likeness: Likeness
    line: str = ""


class Search:
    """Searches the failures within a lookback, weighing words by all the palace's latest ones."""

    def __init__(self, ledger: Ledger, lookback: Lookback) -> None:
        self.ledger = ledger
        self.lookback = lookback
        self._latest = failure_index.latest_words(ledger)
        self.rarity = Rarity(self._latest.values())

    def failures(self) -> list[Failure]:
        """List the failures, the latest first."""
        return failure_index.read(self.ledger, self._latest, self.lookback)

    def _candidates(self, wanted: Wording) -> list[Occurrence]:
        """Compare an error with the failures that share many of its words."""
        messages = failure_index.overlapping(self._latest, wanted.words)
        found = failure_index.read(self.ledger, messages, self.lookback)
        return [Occurrence(each, self.rarity.likeness(wanted, each.wording)) for each in found]

    def like_failure(self, wanted: Failure) -> list[Occurrence]:
        """List the occurrences of a command's failure, the latest first.

        Those of another command need the very same words. If several other programs have printed
        those, as with "permission denied", then the words say nothing by themselves.
        """
        candidates = self._candidates(wanted.wording)
        same = [each for each in candidates if each.likeness.exact >= CLOSE]
        programs = {name.partition(" ")[0] for each in same for name in each.failure.names}
        programs -= {name.partition(" ")[0] for name in wanted.names}
        return [
            each
            for each in candidates
            if (each.failure.names & wanted.names and each.likeness.in_kind >= ALIKE)
            or (each in same and len(programs) <= 1)
        ]

    def like_text(self, text: str) -> list[Occurrence]:
        """List the occurrences of an error that a user gave whole or in part, the latest first."""
        words = error_words(text)
        # A wrapper's last line is in many errors, so a line must be most of this one.
        line = self._weightiest_line(text, words)
        is_most = self.rarity.weight({*words_in(line)}) >= ALIKE * self.rarity.weight(words) > 0
        found = {each.failure.message: each for each in self._with_phrase(line)} if is_most else {}
        for each in self._candidates(Wording(words)):
            exact, in_kind, *_ = each.likeness
            is_part = in_kind >= CLOSE and exact >= _RETYPED / 2 and each.failure.is_certain
            if exact >= _RETYPED or is_part:
                found.setdefault(each.failure.message, each)
        return sorted(found.values(), key=lambda each: -each.failure.time)

    def returns_of(self, failure: Failure, found: list[Occurrence]) -> list[Occurrence]:
        """Compare a failure with the later ones of its project. Mere talk of an error is none."""
        return [
            Occurrence(later, self.rarity.likeness(later.wording, failure.wording))
            for later, _, _ in found
            if later.wing == failure.wing and later.time > failure.time
            if later.is_certain or later.names & failure.names
        ]

    def line_of(self, occurrence: Occurrence, wanted: frozenset[str]) -> str:
        """Pick the line of an earlier failure that has the most of some words."""
        message = occurrence.failure.message
        call = command_queries.stored_call(self.ledger, message)
        text = call.output() if call else prose.pasted_text(text_ends(self.ledger, message))
        return (occurrence.line or self._weightiest_line(text, wanted))[:500]

    def _weightiest_line(self, text: str, words: frozenset[str]) -> str:
        """Pick the telling line of a text whose share of some words is the rarest."""
        weights = {n: self.rarity.weight(words & {*words_in(n)}) for n in telling_lines(text)}
        return max(weights, key=weights.__getitem__, default="")

    def _with_phrase(self, line: str) -> list[Occurrence]:
        """Find the failures and prompts that have a line's words, the outer ones perhaps cut."""
        ledger, words = self.ledger, words_in(line)
        wanted = Wording(frozenset(words))
        inner = words[1:-1] if len(words) > 3 else words
        mentions = command_queries.mentions(ledger, inner, self.lookback, _MENTIONS)
        indexed = failure_index.read(ledger, [each.cause for each in mentions], self.lookback)
        known = {failure.message: failure for failure in indexed}
        found = []
        for each in mentions:
            text = text_ends(ledger, each.message, each.drawers)
            for theirs in plain_output(text, len(text)).split("\n"):
                if " ".join(words) in " ".join(words_in(theirs)):
                    place = each.message, each.time, each.wing
                    failure = known.get(each.cause) or Failure(wanted, frozenset(), False, *place)
                    likeness = self.rarity.likeness(wanted, failure.wording)
                    found.append(Occurrence(failure, likeness, theirs.strip()))
                    break
        return found
