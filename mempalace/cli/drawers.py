"""Commands that change drawers by hand: `add`, `edit`, `forget` and `diary`."""

from __future__ import annotations

import sys

import click

from mempalace.cli import layout
from mempalace.cli.options import dry_run_option, json_option, open_palace, palace_option
from mempalace.cli.terminal import command, dim, note, print_json, say
from mempalace.errors import PalaceError
from mempalace.results import Conversation, Deletion, Note
from mempalace.rooms import GENERAL
from mempalace.wording import counted, printable

_wing_option = click.option("--wing", metavar="NAME", help="By default the current project.")
_agent_option = click.option("--agent", default="claude", show_default=True, help="Whose diary.")


@click.command()
@click.argument("text")
@_wing_option
@click.option("--room", default=GENERAL, show_default=True, help="The topic.")
@json_option
@palace_option
def add(text: str, wing: str | None, room: str, as_json: bool) -> None:
    """File a note for later sessions. With - as TEXT, read it from stdin."""
    _print_filed(open_palace().notes.add(_given(text), wing=wing, room=room), as_json)


@click.command()
@click.argument("drawer_id", metavar="ID")
@click.option("--text", help="Replace the text for good; - reads it from stdin.")
@click.option("--wing", metavar="NAME", help="Move it to this project.")
@click.option("--room", metavar="NAME", help="Move it to this topic.")
@palace_option
def edit(drawer_id: str, text: str | None, wing: str | None, room: str | None) -> None:
    """Move a drawer, or replace its text."""
    given = None if text is None else _given(text)
    drawer = open_palace().notes.update(drawer_id, text=given, wing=wing, room=room)
    say(f"Drawer {drawer.id} is in {drawer.wing}, room {drawer.room}.")


@click.command()
@click.argument("any_id", metavar="ID")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@dry_run_option
@palace_option
def forget(any_id: str, yes: bool, dry_run: bool) -> None:
    """Delete a session, or the messages in a drawer, for good.

    The text leaves every file of the palace, and mining does not bring it back.
    """
    palace = open_palace()
    found = palace.show(any_id, context=0)
    is_session = isinstance(found, Conversation)
    if isinstance(found, Conversation):
        any_id = found.session_id
        click.echo(layout.heading(found.started, found.wing, found.title))
    else:
        any_id = found.drawer.id
        click.echo(layout.drawer_heading(found.drawer))
        click.echo(dim(layout.clipped(found.drawer.text, 2 * layout.width())))
    _print_preview(palace.forget(any_id, dry_run=True), is_session)
    if dry_run:
        return
    if not yes and not sys.stdin.isatty():
        raise PalaceError("Nothing was deleted, as there is no terminal to ask in; add --yes.")
    if yes or click.confirm("Forget it?"):
        say(f"Forgot {counted(palace.forget(any_id).messages, 'message')}.")


@click.group()
def diary() -> None:
    """Write or read an agent's diary."""


@diary.command()
@click.argument("text")
@_agent_option
@click.option("--topic", help="What the entry is about.")
@_wing_option
@json_option
@palace_option
def write(text: str, agent: str, topic: str | None, wing: str | None, as_json: bool) -> None:
    """Add an entry. With - as TEXT, read it from stdin."""
    entry = open_palace().notes.write_diary(agent, _given(text), topic=topic, wing=wing)
    _print_filed(entry, as_json)


@diary.command()
@_agent_option
@click.option("--wing", metavar="NAME", help="Only this project.")
@click.option(
    "--limit", type=click.IntRange(1, sys.maxsize), default=10, help="The latest so many."
)
@json_option
@palace_option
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


def _given(text: str) -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape") if text == "-" else text


def _print_filed(filed: Note, as_json: bool) -> None:
    if as_json:
        print_json(filed)
    else:
        say(f"Filed in {filed.wing}, room {filed.room}: {command('show', filed.drawer_id)}")


def _print_preview(deletion: Deletion, is_session: bool) -> None:
    from mempalace.maintenance.forgetting import WHAT_REMAINS

    later = ", and all that the session says later" if is_session else ""
    messages, drawers = counted(deletion.messages, "message"), counted(deletion.drawers, "drawer")
    say(f"This deletes {messages} from {drawers}{later}.")
    if deletion.forks:
        say(
            f"These sessions share some of that text, and lose it too: {', '.join(deletion.forks)}."
        )
    say(WHAT_REMAINS)
