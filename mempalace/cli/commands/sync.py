"""`sync`."""

from __future__ import annotations

import click

from mempalace.cli.options import complete_wing, json_option, open_palace, palace_option
from mempalace.cli.reports import print_embedding, print_skipped_records
from mempalace.cli.terminal import TerminalProgress, note, print_json, say
from mempalace.core.wording import counted

_NOUNS = {
    **{noun: noun for noun in ("message", "note", "fact")},
    "archive": "archive block",
    "tombstone": "deletion",
}


@click.command()
@click.option(
    "--wing",
    "wings",
    shell_complete=complete_wing,
    multiple=True,
    metavar="NAME",
    help="Share this wing from now on; a git remote names one too.",
)
@click.option(
    "--archive/--no-archive",
    default=None,
    help="Also share the raw transcripts, so that `restore` works elsewhere.",
)
@click.option(
    "--stop", multiple=True, metavar="NAME", help="Stop sharing this wing, and do nothing else."
)
@click.option("--again", is_flag=True, help="Compare everything, as after the server was restored.")
@click.option("--no-embed", is_flag=True, help="Exchange text and reuse vectors, but make none.")
@json_option
@palace_option
def sync(
    wings: tuple[str, ...],
    archive: bool | None,
    stop: tuple[str, ...],
    again: bool,
    no_embed: bool,
    as_json: bool,
) -> None:
    """Push and pull the shared wings, through PostgreSQL.

    The server is MEMPALACE_SYNC_URL, or "sync_url" in the config. Nothing is shared until you name
    a wing; from then on, the background and cron mines sync it too.
    """
    palace = open_palace()
    if stop:
        if wings or again or archive is not None:
            raise click.UsageError("--stop goes with no other choice; run it alone.")
        palace.unshare(*stop)
        say(f"No longer sharing {', '.join(stop)}. What was sent stays until you delete it here.")
        return
    with TerminalProgress() as progress:
        report = palace.sync(
            *wings, archive=archive, again=again, embed=not no_embed, progress=progress
        )
    if as_json:
        print_json(report)
        return
    if report.wings:
        say(f"Synced {', '.join(report.wings)} with {report.server}, as {report.person}.")
    else:
        say(f"Connected to {report.server}. No wing is shared; name one with --wing.")
    for verb, counts in (("Pushed", report.pushed), ("Pulled", report.pulled)):
        if listed := [
            counted(counts[kind], noun) for kind, noun in _NOUNS.items() if kind in counts
        ]:
            say(f"{verb} {', '.join(listed)}.")
    if report.is_read_only:
        note("Your role may only read, so nothing was pushed.")
    print_skipped_records(report.skipped)
    if report.reused:
        say(f"Reused {counted(report.reused, 'vector')}.")
    print_embedding(report)
