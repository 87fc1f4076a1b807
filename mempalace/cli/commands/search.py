"""`search`, and how it shows the part of a hit that matched."""

from __future__ import annotations

import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import click

from mempalace.cli import layout, options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import command, dim, for_this_palace, note, one_line, print_json, styled
from mempalace.core.config import keep_numpy_to_one_thread
from mempalace.core.results.drawers import ROLES, Hit, Range
from mempalace.core.rooms import ROOMS
from mempalace.core.wording import printable

_LEAD = 50  # characters shown before the first match
# Control codes, which printable text never holds, mark the matches while it is wrapped.
_OPEN, _CLOSE = "\x01", "\x02"


@click.command()
@click.argument("words", nargs=-1, metavar="[QUERY]...")
@options.wing
@click.option("--room", metavar="NAME", help=f"Only this topic: {', '.join(ROOMS)}.")
@options.session
@click.option("--role", type=click.Choice(ROLES), help="Only what this speaker said.")
@click.option("--branch", metavar="NAME", help="Only what was said on this git branch.")
@click.option("--file", metavar="PATH", help="Only exchanges that read or edited this path.")
@options.since
@options.before
@click.option("--limit", type=int, default=10, show_default=True, help="How many hits.")
@click.option("--keyword", is_flag=True, help="Match words only, without loading the model.")
@click.option("--superseded", is_flag=True, help="Also search old versions of files and sessions.")
@click.option("--shared", is_flag=True, help="Search the server of `sync`, and not this palace.")
@options.as_json
def search(words: tuple[str, ...], file: str | None, as_json: bool, **filters: Any) -> None:
    """Find what was said, by its words and by its meaning.

    Identifiers and "quoted phrases" come first where they stand exactly, and a date such as "last
    Tuesday" counts in the ranking. With filters and no QUERY, this lists the latest exchanges that
    pass. Put `--` before a query that starts with a dash.
    """
    if file and file.split("/")[0] in (".", "..", "~"):
        file = os.path.abspath(os.path.expanduser(file))
    keep_numpy_to_one_thread()
    palace, query = open_palace(), " ".join(words)
    hits = palace.search(query, file=file, **filters)
    for text in hits.notes:
        note(for_this_palace(text))
    if as_json:
        print_json(hits)
    elif hits:
        if query.strip() and not any(hit.matches for hit in hits):
            note("These do not have the query's words, but are close to it in meaning or date.\n")
        blocks = (
            [
                layout.drawer_heading(hit),
                *_excerpt(hit),
                " " * layout.GUTTER + dim(_footer(hit, filters["shared"])),
            ]
            for hit in hits
        )
        click.echo("\n\n".join("\n".join(block) for block in blocks))
    elif filters["shared"] or not palace.browse.is_empty():
        note("No matches. Try other words, or fewer filters.")
    else:
        note(f"No matches: nothing is saved in {palace.path} yet. Run `mempalace install`.")


def _footer(hit: Hit, is_shared: bool) -> str:
    """`show` reads this palace only."""
    origin = one_line(f"saved by {hit.saved_by} on {hit.machine}") if hit.saved_by else ""
    return f"{hit.id if is_shared else command('show', hit.id)}  {origin}".rstrip()


def _excerpt(hit: Hit) -> Iterator[str]:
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
