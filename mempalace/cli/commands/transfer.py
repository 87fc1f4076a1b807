"""`import` and `export`."""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from mempalace.cli.options import (
    before_option,
    json_option,
    open_palace,
    palace_option,
    session_option,
    since_option,
    wing_option,
)
from mempalace.cli.reports import print_embedding, print_skipped_records
from mempalace.cli.terminal import TerminalProgress, note, print_json, say
from mempalace.core.wording import counted
from mempalace.ledger.file.connection import ledger_path

_NOUNS = {
    **{noun: noun for noun in ("session", "message", "note", "drawer", "fact", "tunnel")},
    "archive": "archive block",
    "tombstone": "tombstone",
    "identity": "identity",
}


@click.command("import")
@click.argument("source")
@click.option(
    "--extras",
    multiple=True,
    metavar="FOLDER",
    help="Where else to look for a 3.x palace's facts, tunnels and identity.",
)
@click.option("--no-embed", is_flag=True, help="Save the text only; a later mine embeds it.")
@json_option
@palace_option
def import_(source: str, extras: tuple[str, ...], no_embed: bool, as_json: bool) -> int:
    """Bring in an export, or a palace of MemPalace 3.x.

    SOURCE is a file that `mempalace export` wrote, - for standard input, or the old palace's
    folder, which is only read. An import only adds, and is safe to interrupt and to repeat.
    """
    with TerminalProgress() as progress:
        report = open_palace().transfer.import_from(
            "/dev/stdin" if source == "-" else source,
            extras=extras,
            embed=not no_embed,
            progress=progress,
        )
    if as_json:
        print_json(report)
    else:
        say(f"Imported {_listed(report.added)}." if report.added else "Nothing new to import.")
        if report.known:
            say(f"Already here: {_listed(report.known)}.")
        print_skipped_records(report.skipped)
        for warning in report.warnings:
            note(f"Warning: {warning}")
        print_embedding(report)
    return int(report.is_partial)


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
@wing_option
@click.option("--room", metavar="NAME", help="Only this topic.")
@session_option
@since_option
@before_option
@click.option("--no-archive", is_flag=True, help="Leave out the raw transcripts.")
@palace_option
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
        if not os.path.exists(ledger_path(palace.path)):
            note(f"Warning: there is no palace in {palace.path}, so this export is empty.")


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(counted(counts[kind], noun) for kind, noun in _NOUNS.items() if kind in counts)
