"""Commands that delete: `forget`, `clean` and `nuke`. Each shows what will go, and asks."""

from __future__ import annotations

import click

from mempalace.cli import layout, options
from mempalace.cli.confirming import confirm_and_delete, glimpse, is_confirmed
from mempalace.cli.options import complete_session, open_palace
from mempalace.cli.terminal import say
from mempalace.core.results.maintenance import Deletion
from mempalace.core.results.sessions import Conversation


@click.command()
@click.argument("any_id", shell_complete=complete_session, metavar="ID")
@options.yes
@options.dry_run
@options.as_json
def forget(any_id: str, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Delete a session, or the messages in a drawer, for good.

    The text leaves every file of the palace, and mining does not bring it back.
    """
    palace = open_palace()
    found = palace.show(any_id, context=0)
    if isinstance(found, Conversation):
        any_id, about = found.session_id, [layout.heading(found.started, found.wing, found.title)]
    else:
        any_id, about = found.drawer.id, glimpse(found.drawer)
    confirm_and_delete(about, lambda dry: palace.forget(any_id, dry_run=dry), yes, dry_run, as_json)


@click.command()
@options.wing_that("The project to clean.", required=True)
@click.option("--room", metavar="NAME", help="Only this topic.")
@click.option("--before", metavar="DATE", help="Only what was said before this: 2026-03-02, 90d.")
@options.yes
@options.dry_run
@options.as_json
def clean(
    wing: str, room: str | None, before: str | None, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Delete a wing, or part of it, for good, as `forget` does."""
    palace = open_palace()

    def delete(dry: bool) -> Deletion:
        return palace.clean(wing, room=room, before=before, dry_run=dry)

    confirm_and_delete([], delete, yes, dry_run, as_json)


@click.command()
@options.yes
@options.dry_run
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
    if is_confirmed("Delete it?", yes, dry_run):
        palace.maintenance.nuke()
        say("The palace is empty.")
