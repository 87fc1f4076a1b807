"""Shows the part of a hit that matched."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence

from mempalace.cli import layout
from mempalace.cli.terminal import styled
from mempalace.core.results.drawers import Hit, Range
from mempalace.core.wording import printable

_LEAD = 50  # characters shown before the first match
# Control codes, which printable text never holds, mark the matches while it is wrapped.
_OPEN, _CLOSE = "\x01", "\x02"


def excerpt(hit: Hit) -> Iterator[str]:
    """The opening message, and those that match: up to three lines for the best of them."""
    yield from layout.call_line(hit)
    spans = hit.spans
    inside = [
        [
            (max(a, span.start), min(b, span.end))
            for a, b in hit.matches
            if a < span.end and b > span.start
        ]
        for span in spans
    ]
    best = max(range(len(spans)), key=lambda n: (_variety(hit.text, inside[n]), n == 1))
    for number in sorted({0, min(1, len(spans) - 1), best}):
        span, lines = spans[number], 3 if number == best else 2
        yield layout.spoken(
            span.role, _window(hit.text, span.start, span.end, inside[number], lines), hit.client
        )


def _variety(text: str, matches: Sequence[Range]) -> int:
    return len({text[start:end].lower() for start, end in matches})


def _window(text: str, start: int, end: int, matches: list[Range], lines: int) -> str:
    columns = layout.width() - layout.GUTTER
    room = lines * (columns - 10)
    first = start
    if matches and matches[-1][1] - start > room:
        densest = max(
            matches,
            key=lambda m: _variety(
                text, [o for o in matches if m[0] <= o[0] < m[0] + room - _LEAD]
            ),
        )
        first = max(start, min(densest[0] - _LEAD, end - room))
        if first > start and (space := re.search(r"\s", text[first : densest[0]])):
            first += space.end()
    pieces, position = ["…" * (first > start)], first
    for a, b in (match for match in matches if match[0] >= first):
        pieces += (printable(text[position:a]), _OPEN, printable(text[a:b]), _CLOSE)
        position = b
    marked = " ".join(("".join(pieces) + printable(text[position:end])).split())
    wrapped = textwrap.wrap(
        marked, columns, max_lines=lines, placeholder="…", break_on_hyphens=False
    )
    parts = re.split(f"[{_OPEN}{_CLOSE}]", "\n".join(wrapped))
    return "".join(
        styled(part, fg="yellow", bold=True) if number % 2 else part
        for number, part in enumerate(parts)
    )
