"""The `search` command, which shows the part of each hit that matched."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

import click

from mempalace.cli import layout, options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import dim, note, one_line, print_json, styled, suggested_command
from mempalace.conversation.messages import Role
from mempalace.core import platform
from mempalace.core.config import keep_numpy_to_one_thread
from mempalace.core.wording import printable, short_id
from mempalace.store.results import ROLES, Hit
from mempalace.text.rooms import ROOMS

_PROMPT_ROLES = (Role.USER, Role.COMMAND, Role.PLAN, Role.SUBAGENT_PROMPT)
# Control codes, which printable text never holds, mark the matches while it is wrapped.
_OPEN, _CLOSE = "\x01", "\x02"


@click.command()
@click.argument("words", nargs=-1, metavar="[QUERY]...")
@options.wing
@click.option("--room", metavar="NAME", help=f"Only this topic: {', '.join(ROOMS)}.")
@options.session
@options.agent
@click.option("--role", type=click.Choice(ROLES), help="Only what this speaker said.")
@click.option("--branch", metavar="NAME", help="Only what was said on this git branch.")
@click.option("--file", metavar="PATH", help="Only exchanges that read or edited this path.")
@options.since
@options.before
@options.limit_with_help("Only the best N.", 10)
@click.option("--everywhere", is_flag=True, help="Do not put this folder's project first.")
@click.option("--keyword", is_flag=True, help="Match words only, without loading the model.")
@click.option("--superseded", is_flag=True, help="Also search old versions of files and sessions.")
@click.option("--shared", is_flag=True, help="Search the server of `sync`, and not this palace.")
@options.as_json
def search(words: tuple[str, ...], file: str | None, as_json: bool, **filters: Any) -> None:
    """Find what was said, by its words and by its meaning.

    Identifiers and "quoted phrases" come first where they stand exactly, and a date such as "last
    Tuesday" counts in the ranking. An error can be pasted whole. Hits from this folder's project
    come first. With filters and no QUERY, this lists the latest exchanges that
    pass. Put `--` before a query that starts with a dash.
    """
    if file and platform.slashed(file).split("/")[0] in (".", "..", "~"):
        file = platform.abspath(platform.expanduser(file))
    keep_numpy_to_one_thread()
    palace = open_palace()
    query = " ".join(words)
    hits = palace.search(query, file=file, **filters)
    for text in hits.notes:
        note(text)
    if as_json:
        print_json(hits)
    elif hits:
        if hits.is_doubtful:
            note("Nothing saved seems to answer that. These come closest.\n")
        elif query.strip() and not any(hit.matches for hit in hits):
            note("These do not have the query's words, but are close to it in meaning or date.\n")
        click.echo("\n\n".join(_format_hit(hit, filters["shared"]) for hit in hits))
    elif filters["shared"] or not palace.browse.is_empty():
        note("No matches. Try other words, or fewer filters.")
    else:
        note(f"No matches: nothing is saved in {palace.path} yet. Run `mempalace install`.")


def _format_hit(hit: Hit, is_shared: bool) -> str:
    """Format a hit as its heading, its excerpt and a footer."""
    footer = " " * layout.GUTTER + dim(_footer(hit, is_shared))
    # By the session's id, `forget` finds the prompts in a saved copy of this output.
    session = f"(session {short_id(hit.session_id)})" if hit.session_id else ""
    return "\n".join([layout.drawer_heading(hit, session), *_excerpt_lines(hit), footer])


def _footer(hit: Hit, is_shared: bool) -> str:
    """Format a hit's last line: the command that opens it, and who saved it.

    A hit from the server gets only its id, since `show` reads the local palace.
    """
    origin = one_line(f"saved by {hit.saved_by} on {hit.machine}") if hit.saved_by else ""
    return f"{hit.id if is_shared else suggested_command('show', hit.id)}  {origin}".rstrip()


def _excerpt_lines(hit: Hit) -> Iterator[str]:
    """Yield a hit's prompt, the sentences that answer and the next prompt, with their speakers."""
    start = hit.text.find(hit.excerpt)
    end = start + len(hit.excerpt)
    shown = [span for span in hit.spans if span.start < end and span.end > start]
    if hit.prompt and not (shown and shown[0].role in _PROMPT_ROLES):
        yield layout.with_speaker(
            Role.USER, dim(layout.clipped(hit.prompt, layout.width() - layout.GUTTER))
        )
    yield from layout.call_line(hit)
    for span in shown:
        first, last = max(start, span.start), min(end, span.end)
        text = _mark_matches(hit, first, last)
        if hit.text[span.start : first].strip():
            text = f"…{text}"
        if hit.text[last : span.end].strip():
            text = f"{text} …"
        yield layout.with_speaker(span.role, _wrap_and_highlight(text), hit.client)
    if hit.next_prompt:
        said = f"Next: {printable(hit.next_prompt)} {dim(f'[{hit.next_prompt_id}]')}"
        yield layout.with_speaker(Role.USER, _wrap_and_highlight(said))


def _mark_matches(hit: Hit, start: int, end: int) -> str:
    """Return a slice of a hit's text, with control characters around each match of the query."""
    pieces: list[str] = []
    position = start
    for first, last in hit.matches:
        if start <= first and last <= end:
            before, match = hit.text[position:first], hit.text[first:last]
            pieces += [printable(before), _OPEN, printable(match), _CLOSE]
            position = last
    return ("".join(pieces) + printable(hit.text[position:end])).strip()


def _wrap_and_highlight(marked: str) -> str:
    """Wrap an excerpt to the terminal's width, and colour the matches that are marked in it."""
    wrapper = textwrap.TextWrapper(layout.width() - layout.GUTTER, break_on_hyphens=False)
    lines = [part for line in marked.split("\n") for part in wrapper.wrap(" ".join(line.split()))]
    parts = re.split(f"[{_OPEN}{_CLOSE}]", "\n".join(lines))
    return "".join(
        styled(part, fg="yellow", bold=True) if number % 2 else part
        for number, part in enumerate(parts)
    )
