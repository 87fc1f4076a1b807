"""Commands that move data between palaces: `import`, `export` and `sync`."""

import sys
from typing import Any

import click

from mempalace.cli import options
from mempalace.cli.options import complete_wing, open_palace
from mempalace.cli.reports import print_embedding, print_skipped_records
from mempalace.cli.terminal import TerminalProgress, note, print_json, say
from mempalace.core.wording import counted

# The types of record that are worth counting, in order, and the noun for each.
_IMPORTED = {
    "session": "session",
    "message": "message",
    "note": "note",
    "drawer": "drawer",
    "fact": "fact",
    "tunnel": "tunnel",
    "archive": "archive block",
    "tombstone": "tombstone",
    "identity": "identity",
}
_SYNCED = {
    "message": "message",
    "note": "note",
    "fact": "fact",
    "archive": "archive block",
    "tombstone": "deletion",
}


@click.command("import")
@click.argument("source")
@click.option(
    "--extras",
    multiple=True,
    metavar="FOLDER",
    help="Where else to look for a 3.x palace's facts, tunnels and identity.",
)
@click.option("--as-mine", is_flag=True, help="Count it as your own, whoever exported it.")
@options.no_embed
@options.as_json
def import_(
    source: str, extras: tuple[str, ...], as_mine: bool, no_embed: bool, as_json: bool
) -> int:
    """Bring in an export, or a palace of MemPalace 3.x.

    SOURCE is a file that `mempalace export` wrote, - for standard input, or the old palace's
    folder, which is only read. An import only adds, and is safe to interrupt and to repeat.
    """
    with TerminalProgress() as progress:
        report = open_palace().transfer.import_from(
            "/dev/stdin" if source == "-" else source,
            extras=extras,
            embed=not no_embed,
            as_mine=as_mine,
            progress=progress,
        )
    if as_json:
        print_json(report)
    else:
        say(
            f"Imported {_format_counts(report.added)}."
            if report.added
            else "Nothing new to import."
        )
        if report.known:
            say(f"Already here: {_format_counts(report.known)}.")
        print_skipped_records(report.skipped)
        for warning in report.warnings:
            note(f"Warning: {warning}")
        print_embedding(report)
    return 1 if report.is_partial else 0


@click.command()
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "markdown"]),
    default="jsonl",
    show_default=True,
    help="JSON Lines, which `import` reads back, or a Markdown file for each session.",
)
@click.option(
    "-o", "--output", metavar="PATH", help="A file, which may end in .gz; for Markdown, a folder."
)
@options.wing
@click.option("--room", metavar="NAME", help="Only this topic.")
@options.session
@options.since
@options.before
@click.option("--no-archive", is_flag=True, help="Leave out the raw transcripts.")
def export(form: str, output: str | None, no_archive: bool, **filters: Any) -> None:
    """Write out the palace, or part of it.

    JSON Lines go to standard output unless --output names a file.
    """
    palace = open_palace()
    transfer = palace.transfer
    if form == "markdown":
        if not output:
            raise click.UsageError("Markdown is a file for each session; name a folder with -o.")
        files = transfer.export_markdown(output, **filters)
        say(f"Wrote {counted(len(files), 'file')} in {output}.")
    elif output and output.endswith(".md"):
        raise click.UsageError("For Markdown, add --format markdown and name a folder with -o.")
    elif output and output != "-":
        written = transfer.export(output, archive=not no_archive, **filters)
        say(f"Wrote {counted(written, 'record')} to {output}.")
    else:
        transfer.export(sys.stdout.buffer, archive=not no_archive, **filters)
        if not palace.maintenance.own_files():
            note(f"Warning: there is no palace in {palace.path}, so this export is empty.")


def _format_counts(counts: dict[str, int], nouns: dict[str, str] = _IMPORTED) -> str:
    """Format counts of imported or synced records as text, such as "2 sessions, 1 note"."""
    return ", ".join(counted(counts[kind], noun) for kind, noun in nouns.items() if kind in counts)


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
@options.as_json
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
        if listed := _format_counts(counts, _SYNCED):
            say(f"{verb} {listed}.")
    if report.is_read_only:
        note("Your role may only read, so nothing was pushed.")
    print_skipped_records(report.skipped)
    if report.reused:
        say(f"Reused {counted(report.reused, 'vector')}.")
    print_embedding(report)
