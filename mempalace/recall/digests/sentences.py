"""Finds the sentences of prose in what was said, each within one drawer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.core.model import Role
from mempalace.ledger.knowledge.digests import Turn

_FENCE = re.compile(r"\s*(?:```|~~~)")
_NOT_PROSE = re.compile(r"\s*(?:#|\||<|[-=*_]{3})|    |\t|\s*\*\*[^*]+\*\*\W*(?:\(.*\))?\s*$")
_BULLET = re.compile(r"\s*(?:[-*+•>]\s+|\d+[.)]\s+)*(?:\[[ x]\]\s+)?")
_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)\s+(?=[^a-z\s])|(?<=[。！？])")
_WORD = re.compile(r"[^\W_]+")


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
