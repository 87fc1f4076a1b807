"""Follows lines through patches. Lines are compared without their white space."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_NEIGHBOURS = 6  # on each side


class PatchLine(NamedTuple):
    """A line of a patch: its sign, which is `+`, `-` or a space, and its text without spaces."""

    sign: str
    text: str


class Hunk(NamedTuple):
    """One block of a patch.

    `start` is the number of its first line in the new text, or None if the agent gave none.
    """

    start: int | None
    lines: list[PatchLine]

    def texts(self, signs: str) -> list[str]:
        """List the texts of the hunk's lines that have one of these signs."""
        return [text for sign, text in self.lines if sign in signs]


def without_spaces(line: str) -> str:
    """Remove all white space from a line."""
    return "".join(line.split())


def hunks(patch: str) -> list[Hunk]:
    """Parse a unified patch into hunks."""
    found: list[Hunk] = []
    for line in patch.split("\n"):
        if line.startswith("@@"):
            numbers = re.match(r"@@ -\S+ \+(\d{1,9})", line)
            found.append(Hunk(int(numbers[1]) if numbers else None, []))
        elif line[:1] in ("+", "-", " "):
            found = found or [Hunk(None, [])]
            found[-1].lines.append(PatchLine(line[0], without_spaces(line[1:])))
    # A patch that only adds, and does not say where, makes a new file.
    if len(found) == 1 and found[0].start is None and not found[0].texts("- "):
        return [Hunk(1, found[0].lines)]
    return found


def lines_with_words(patch: list[Hunk], signs: str) -> set[str]:
    """Collect a patch's lines with these signs, leaving out empty ones and mere punctuation."""
    return {text for hunk in patch for text in hunk.texts(signs) if re.search(r"\w", text)}


def adds_line(patch: list[Hunk], text: list[str], index: int) -> bool:
    """True if a patch added the line `text[index]`, and not just one that reads the same.

    The neighbouring lines in the patch must fit only one place in the text.
    """
    for hunk in patch:
        new = hunk.texts("+ ")
        for at in _added_positions(hunk):
            # An edit's own input may begin or end in the middle of a line.
            is_part = hunk.start is None and len(new[at]) > 7 and new[at] in text[index]
            if new[at] == text[index] or is_part:
                up, down = (
                    _count_matching_neighbours(new, at, text, index, step) for step in (-1, 1)
                )
                window = text[index - up : index + down + 1]
                starts = (n for n, line in enumerate(text) if line == window[0])
                places = (n for n in starts if text[n : n + len(window)] == window)
                if re.search(r"\w", "".join(window)) and len(list(places)) == 1:
                    return True
    return False


def number_before(patch: list[Hunk], number: int) -> int | None:
    """Find the number that a line had before a patch.

    Returns 0 if the patch added the line, and None if the patch has no line numbers.
    """
    shift = 0
    for hunk in patch:
        if hunk.start is None:
            return None
        if number - hunk.start in _added_positions(hunk):
            return 0
        at = hunk.start
        for sign, _ in hunk.lines:
            if at < number or (at == number and sign == "-"):
                shift += {"+": -1, "-": 1, " ": 0}[sign]
            if sign != "-":
                at += 1
    return number + shift


def _added_positions(hunk: Hunk) -> Iterator[int]:
    """Yield the position of each added line in a hunk's new text.

    A line that was only moved or indented does not count as added.
    """
    removed = set(hunk.texts("-"))
    new = (line for line in hunk.lines if line.sign != "-")
    return (at for at, (sign, text) in enumerate(new) if sign == "+" and text not in removed)


def _count_matching_neighbours(
    new: list[str], at: int, text: list[str], index: int, step: int
) -> int:
    """Count the consecutive lines above, or below, a given line that match in a hunk and a file."""
    for count in range(_NEIGHBOURS):
        at, index = at + step, index + step
        if not (0 <= at < len(new) and 0 <= index < len(text) and new[at] == text[index]):
            return count
    return _NEIGHBOURS
