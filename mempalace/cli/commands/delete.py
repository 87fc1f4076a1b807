"""Commands that delete: `forget`, `remask`, `clean` and `nuke`. Each previews, and asks."""

from __future__ import annotations

import sys
from functools import partial

import click

from mempalace.cli import layout, options
from mempalace.cli.confirming import confirm_and_delete, confirm_and_mask, glimpse, is_confirmed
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
        text = _secret() if matching == "-" else matching
        mask = partial(palace.forget_matching, text)
        return confirm_and_mask(palace, lambda dry: mask(dry_run=dry), yes, dry_run, as_json)
    if any_id is None or matching is not None:
        raise click.UsageError("Give either an ID or --matching.")
    found = palace.drawer(any_id, context=0) if exchange else palace.show(any_id, context=0)
    if isinstance(found, Conversation):
        any_id, about = found.session_id, [layout.heading(found.started, found.wing, found.title)]
    else:
        any_id, about = found.drawer.id, glimpse(found.drawer)
    delete = partial(palace.forget, any_id, exchange=exchange)
    return confirm_and_delete(palace, about, delete, yes, dry_run, as_json)


@click.command()
@options.yes
@options.dry_run
@options.as_json
def remask(yes: bool, dry_run: bool, as_json: bool) -> None:
    """Apply today's masking rules to all that was saved before."""
    palace = open_palace()
    confirm_and_mask(palace, lambda dry: palace.remask(dry_run=dry), yes, dry_run, as_json)


def _secret() -> str:
    """Not from the command line, which the shell's history keeps."""
    if platform.is_terminal(0):
        return str(click.prompt("Text to mask", hide_input=True, err=True))
    return sys.stdin.read().strip("\r\n")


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
