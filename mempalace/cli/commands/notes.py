"""Commands that change drawers by hand: `add`, `edit` and `diary`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

import click

from mempalace.cli import layout, options
from mempalace.cli.confirming import consequences, glimpse, is_confirmed, pass_on
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import command, note, print_json, say
from mempalace.core.wording import printable
from mempalace.palace import Palace
from mempalace.store.results import Note
from mempalace.text.rooms import GENERAL

_wing_option = options.wing_that("By default the current project.")
_agent_option = click.option("--agent", default="claude", show_default=True, help="Whose diary.")


@click.command()
@click.argument("text")
@_wing_option
@click.option("--room", default=GENERAL, show_default=True, help="The topic.")
@options.as_json
def add(text: str, wing: str | None, room: str, as_json: bool) -> None:
    """File a note for later sessions. With - as TEXT, read it from stdin."""
    with _noting_a_new_wing(palace := open_palace(), wing):
        _print_filed(palace.notes.add(_given(text), wing=wing, room=room), as_json)


@click.command()
@click.argument("drawer_id", metavar="ID")
@click.option("--text", help="Replace the text for good; - reads it from stdin.")
@options.wing_that("Move it to this project.")
@click.option("--room", metavar="NAME", help="Move it to this topic.")
@options.yes
@options.dry_run
@options.as_json
def edit(
    drawer_id: str,
    text: str | None,
    wing: str | None,
    room: str | None,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Move a drawer, or replace its text.

    The old text is forgotten, so --text asks first. A conversation stays verbatim: its edited
    messages leave the session and become a note.
    """
    palace, given = open_palace(), None if text is None else _given(text)
    drawer = palace.notes.update(drawer_id, text=given, wing=wing, room=room, dry_run=True)
    if given is not None:
        lost = consequences(palace.forget(drawer.id, drawer_only=True, dry_run=True))
        click.echo("\n".join([*glimpse(drawer), *lost]), err=as_json)
        if not is_confirmed("Replace it?", yes, dry_run):
            return
    elif dry_run:
        say(f"Would move {drawer.id} to {wing or drawer.wing}, room {room or drawer.room}.")
        return
    with _noting_a_new_wing(palace, wing):
        drawer = palace.notes.update(drawer.id, text=given, wing=wing, room=room)
    if given is not None:
        pass_on(palace, [])
    if as_json:
        print_json(drawer)
    else:
        done = "Moved" if given is None else "Replaced the text of"
        say(f"{done} drawer {drawer.id}. It is in {drawer.wing}, room {drawer.room}.")


@click.group()
def diary() -> None:
    """Write or read an agent's diary."""


@diary.command()
@click.argument("text")
@_agent_option
@click.option("--topic", help="What the entry is about.")
@_wing_option
@options.as_json
def write(text: str, agent: str, topic: str | None, wing: str | None, as_json: bool) -> None:
    """Add an entry. With - as TEXT, read it from stdin."""
    with _noting_a_new_wing(palace := open_palace(), wing):
        _print_filed(palace.notes.write_diary(agent, _given(text), topic=topic, wing=wing), as_json)


@diary.command()
@_agent_option
@options.wing
@options.limit_that("Only the latest N.", 10)
@options.as_json
def read(agent: str, wing: str | None, limit: int, as_json: bool) -> None:
    """Print the latest entries."""
    entries = open_palace().notes.read_diary(agent, limit=limit, wing=wing)
    if as_json:
        print_json(entries)
        return
    if not entries:
        note(f"The diary of {agent} is empty.")
    for entry in entries:
        click.echo(layout.heading(entry.timestamp, entry.wing, entry.topic, entry.drawer_id))
        click.echo(f"{printable(entry.text).rstrip()}\n")


@contextmanager
def _noting_a_new_wing(palace: Palace, wing: str | None) -> Iterator[None]:
    """Naming a wing makes it, so a slip of the hand would go unseen."""
    known = palace.graph.taxonomy() if wing else {}
    yield
    if wing and known and wing not in known:
        near = get_close_matches(wing.lower(), known, n=1)
        note(f"Note: {wing} is a new wing" + (f", beside {near[0]}." if near else "."))


def _given(text: str) -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape") if text == "-" else text


def _print_filed(filed: Note, as_json: bool) -> None:
    if as_json:
        print_json(filed)
    else:
        say(f"Filed in {filed.wing}, room {filed.room}: {command('show', filed.drawer_id)}")
