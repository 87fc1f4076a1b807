"""Follows lines through patches. Lines are compared without their white space."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_NEIGHBOURS = 6  # on each side


class Hunk(NamedTuple):
    """`start` is the number of its first line in the new text, or None if the agent gave none."""

    start: int | None
    lines: list[tuple[str, str]]  # each a sign and a squeezed text

    def side(self, signs: str) -> list[str]:
        return [text for sign, text in self.lines if sign in signs]


def squeezed(line: str) -> str:
    return "".join(line.split())


def hunks(patch: str) -> list[Hunk]:
    found: list[Hunk] = []
    for line in patch.split("\n"):
        if line.startswith("@@"):
            numbers = re.match(r"@@ -\S+ \+(\d{1,9})", line)
            found.append(Hunk(int(numbers[1]) if numbers else None, []))
        elif line[:1] in ("+", "-", " "):
            found = found or [Hunk(None, [])]
            found[-1].lines.append((line[0], squeezed(line[1:])))
    # A patch that only adds, and does not say where, makes a new file.
    if len(found) == 1 and found[0].start is None and not found[0].side("- "):
        return [Hunk(1, found[0].lines)]
    return found


def worded(patch: list[Hunk], signs: str) -> set[str]:
    """Its lines with these signs, but for those that are only brackets or empty."""
    return {text for hunk in patch for text in hunk.side(signs) if re.search(r"\w", text)}


def wrote(patch: list[Hunk], text: list[str], index: int) -> bool:
    """Whether it added this very line: the neighbours that it shows must tell it from its like."""
    for hunk in patch:
        new = hunk.side("+ ")
        for at in _added(hunk):
            # An edit's own input may begin or end in the middle of a line.
            is_part = hunk.start is None and len(new[at]) > 7 and new[at] in text[index]
            if new[at] == text[index] or is_part:
                up, down = (_agreeing(new, at, text, index, step) for step in (-1, 1))
                window = text[index - up : index + down + 1]
                starts = (n for n, line in enumerate(text) if line == window[0])
                places = (n for n in starts if text[n : n + len(window)] == window)
                if re.search(r"\w", "".join(window)) and len([*places]) == 1:
                    return True
    return False


def number_before(patch: list[Hunk], number: int) -> int | None:
    """The number that a line had before the patch. 0 if it added it, and None if it cannot tell."""
    shift = 0
    for hunk in patch:
        if hunk.start is None:
            return None
        if number - hunk.start in _added(hunk):
            return 0
        at = hunk.start
        for sign, _ in hunk.lines:
            if at < number or (at == number and sign == "-"):
                shift += {"+": -1, "-": 1, " ": 0}[sign]
            at += sign != "-"
    return number + shift


def _added(hunk: Hunk) -> Iterator[int]:
    """Their places in the new text. A line that was only moved or indented is not new."""
    removed = set(hunk.side("-"))
    new = (line for line in hunk.lines if line[0] != "-")
    return (at for at, (sign, text) in enumerate(new) if sign == "+" and text not in removed)


def _agreeing(new: list[str], at: int, text: list[str], index: int, step: int) -> int:
    for count in range(_NEIGHBOURS):
        at, index = at + step, index + step
        if not (0 <= at < len(new) and 0 <= index < len(text) and new[at] == text[index]):
            return count
    return _NEIGHBOURS
