"""Commands that delete: `forget`, `remask`, `clean` and `nuke`. Each previews, and asks."""

import sys
from functools import partial

import click

from mempalace.cli import layout, options
from mempalace.cli.confirming import (
    confirm_and_delete,
    confirm_and_mask,
    drawer_preview,
    is_confirmed,
)
from mempalace.cli.options import complete_session, open_palace
from mempalace.cli.terminal import say
from mempalace.core import platform
from mempalace.store.results import Conversation


@click.command()
@click.argument("any_id", shell_complete=complete_session, metavar="[ID]", required=False)
@click.option("--exchange", is_flag=True, help="The drawer's prompt, with all that answered it.")
@click.option(
    "--matching",
    metavar="[TEXT]",
    is_flag=False,
    flag_value="-",
    help="Mask this text everywhere. With none, or -, it is asked for or read from stdin.",
)
@options.yes
@options.dry_run
@options.as_json
def forget(
    any_id: str | None,
    exchange: bool,
    matching: str | None,
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Delete a session, an exchange or the messages in a drawer, or mask a secret, for good.

    The text leaves every file of the palace, and mining does not bring it back.
    """
    palace = open_palace()
    if matching is not None and any_id is None and not exchange:
        text = _read_secret() if matching == "-" else matching
        mask = partial(palace.forget_matching, text)
        confirm_and_mask(palace, mask, yes, dry_run, as_json)
        return
    if any_id is None or matching is not None:
        raise click.UsageError("Give either an ID or --matching.")
    found = palace.drawer(any_id, context=0) if exchange else palace.show(any_id, context=0)
    if isinstance(found, Conversation):
        full_id = found.session_id
        heading = [layout.heading(found.started, found.wing, found.title)]
    else:
        full_id = found.drawer.id
        heading = drawer_preview(found.drawer)
    delete = partial(palace.forget, full_id, exchange=exchange)
    confirm_and_delete(palace, heading, delete, yes, dry_run, as_json)


@click.command()
@options.yes
@options.dry_run
@options.as_json
def remask(yes: bool, dry_run: bool, as_json: bool) -> None:
    """Apply today's masking rules to all that was saved before."""
    palace = open_palace()
    confirm_and_mask(palace, palace.remask, yes, dry_run, as_json)


def _read_secret() -> str:
    """Ask for the text to mask, or read it from stdin, to keep it out of the shell's history."""
    if platform.is_terminal(0):
        return str(click.prompt("Text to mask", hide_input=True, err=True))
    return sys.stdin.read().strip("\r\n")


@click.command()
@options.wing_with_help("The project to clean.", required=True)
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
    delete = partial(palace.clean, wing, room=room, before=before)
    confirm_and_delete(palace, [], delete, yes, dry_run, as_json)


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
    say("The agents' own transcripts, backups and other programs' files are not touched.")
    if is_confirmed("Delete it?", yes, dry_run):
        palace.maintenance.nuke()
        say("The palace is empty.")
