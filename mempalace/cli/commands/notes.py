"""Commands that change drawers by hand: `add`, `edit` and `diary`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

import click

from mempalace.cli import layout, options
from mempalace.cli.confirming import describe_deletion, drawer_preview, is_confirmed, sync_deletions
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import note, print_json, say, suggested_command
from mempalace.core.wording import printable
from mempalace.palace import Palace
from mempalace.store.results import Note
from mempalace.text.rooms import GENERAL

_wing_option = options.wing_with_help("By default the current project.")
_agent_option = click.option("--agent", default="claude", show_default=True, help="Whose diary.")


@click.command()
@click.argument("text")
@_wing_option
@click.option("--room", default=GENERAL, show_default=True, help="The topic.")
@options.as_json
def add(text: str, wing: str | None, room: str, as_json: bool) -> None:
    """File a note for later sessions. With - as TEXT, read it from stdin."""
    palace = open_palace()
    with _warn_if_wing_is_new(palace, wing):
        _print_filed(palace.notes.add(_text_or_stdin(text), wing=wing, room=room), as_json)


@click.command()
@click.argument("drawer_id", metavar="ID")
@click.option("--text", help="Replace the text for good; - reads it from stdin.")
@options.wing_with_help("Move it to this project.")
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
    palace = open_palace()
    given = None if text is None else _text_or_stdin(text)
    drawer = palace.notes.update(drawer_id, text=given, wing=wing, room=room, dry_run=True)
    if given is not None:
        lost = describe_deletion(palace.forget(drawer.id, drawer_only=True, dry_run=True))
        click.echo("\n".join([*drawer_preview(drawer), *lost]), err=as_json)
        if not is_confirmed("Replace it?", yes, dry_run):
            return
    elif dry_run:
        say(f"Would move {drawer.id} to {wing or drawer.wing}, room {room or drawer.room}.")
        return
    with _warn_if_wing_is_new(palace, wing):
        drawer = palace.notes.update(drawer.id, text=given, wing=wing, room=room)
    if given is not None:
        sync_deletions(palace, [])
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
    palace = open_palace()
    with _warn_if_wing_is_new(palace, wing):
        entry = palace.notes.write_diary(agent, _text_or_stdin(text), topic=topic, wing=wing)
        _print_filed(entry, as_json)


@diary.command()
@_agent_option
@options.wing
@options.limit_with_help("Only the latest N.", 10)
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
def _warn_if_wing_is_new(palace: Palace, wing: str | None) -> Iterator[None]:
    """Wrap a write, and afterwards tell the user if it created a wing.

    Naming a wing creates it, so a typo would otherwise go unseen.
    """
    known = palace.graph.taxonomy() if wing else {}
    yield
    if wing and known and wing not in known:
        similar = get_close_matches(wing.lower(), known, n=1)
        beside = f", beside {similar[0]}" if similar else ""
        note(f"Note: {wing} is a new wing{beside}.")


def _text_or_stdin(text: str) -> str:
    """Return the text, or the content of stdin if the text is `-`."""
    if text == "-":
        return sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    return text


def _print_filed(filed: Note, as_json: bool) -> None:
    """Print where a new note or diary entry was filed."""
    if as_json:
        print_json(filed)
    else:
        command = suggested_command("show", filed.drawer_id)
        say(f"Filed in {filed.wing}, room {filed.room}: {command}")
