"""Commands that delete: `forget`, `clean` and `nuke`. Each shows what will go, and asks."""

from __future__ import annotations

import sys

import click

from mempalace.cli import layout
from mempalace.cli.options import (
    complete_session,
    complete_wing,
    dry_run_option,
    open_palace,
    palace_option,
)
from mempalace.cli.terminal import dim, say
from mempalace.errors import PalaceError
from mempalace.results import Conversation, Deletion
from mempalace.wording import counted

_yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask.")
_NAMED = 5


@click.command()
@click.argument("any_id", shell_complete=complete_session, metavar="ID")
@_yes_option
@dry_run_option
@palace_option
def forget(any_id: str, yes: bool, dry_run: bool) -> None:
    """Delete a session, or the messages in a drawer, for good.

    The text leaves every file of the palace, and mining does not bring it back.
    """
    palace = open_palace()
    found = palace.show(any_id, context=0)
    if isinstance(found, Conversation):
        any_id = found.session_id
        click.echo(layout.heading(found.started, found.wing, found.title))
    else:
        any_id = found.drawer.id
        click.echo(layout.drawer_heading(found.drawer))
        click.echo(dim(layout.clipped(found.drawer.text, 2 * layout.width())))
    _preview(palace.forget(any_id, dry_run=True))
    if _is_confirmed(yes, dry_run):
        say(f"Forgot {counted(palace.forget(any_id).messages, 'message')}.")


@click.command()
@click.option(
    "--wing",
    shell_complete=complete_wing,
    required=True,
    metavar="NAME",
    help="The project to clean.",
)
@click.option("--room", metavar="NAME", help="Only this topic.")
@click.option("--before", metavar="DATE", help="Only what was said before this: 2026-03-02, 90d.")
@_yes_option
@dry_run_option
@palace_option
def clean(wing: str, room: str | None, before: str | None, yes: bool, dry_run: bool) -> None:
    """Delete a wing, or part of it, for good, as `forget` does."""
    palace = open_palace()
    preview = palace.clean(wing, room=room, before=before, dry_run=True)
    if not preview.messages:
        say("Nothing matches.")
        return
    _preview(preview)
    if _is_confirmed(yes, dry_run):
        deletion = palace.clean(wing, room=room, before=before)
        say(f"Forgot {counted(deletion.messages, 'message')}.")


@click.command()
@_yes_option
@dry_run_option
@palace_option
def nuke(yes: bool, dry_run: bool) -> None:
    """Empty the palace.

    What was forgotten stays forgotten. Hooks go on saving new talk, and only a `mine` that you run
    brings back what is still in transcripts.
    """
    palace = open_palace()
    if not (files := palace.maintenance.own_files()):
        say(f"There is no palace in {palace.path}.")
        return
    say("\n  ".join(["This deletes every saved session, note and fact, in:", *files]))
    say("Claude Code's own transcripts, backups and other programs' files are not touched.")
    if _is_confirmed(yes, dry_run):
        palace.maintenance.nuke()
        say("The palace is empty.")


def _is_confirmed(yes: bool, dry_run: bool) -> bool:
    if not dry_run and not yes and not sys.stdin.isatty():
        raise PalaceError("Nothing was deleted, as there is no terminal to ask in; add --yes.")
    return not dry_run and (yes or click.confirm("Delete it?"))


def _preview(deletion: Deletion) -> None:
    from mempalace.maintenance.forgetting import WHAT_REMAINS

    messages, drawers = counted(deletion.messages, "message"), counted(deletion.drawers, "drawer")
    say(f"This deletes {messages} from {drawers}.")
    for text, sessions in deletion.consequences:
        more = f" and {len(sessions) - _NAMED:,} more" if len(sessions) > _NAMED else ""
        say(f"{text}: {', '.join(sessions[:_NAMED])}{more}.")
    say(WHAT_REMAINS)
