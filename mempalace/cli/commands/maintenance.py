"""Commands that check, repair and back up the palace: `status`, `doctor`, `repair` and others."""

from collections.abc import Iterator

import click

from mempalace.cli import options
from mempalace.cli.layout import Row
from mempalace.cli.options import complete_session, open_palace
from mempalace.cli.terminal import (
    TerminalProgress,
    adapt_advice,
    dim,
    local_time,
    note,
    one_line,
    print_json,
    say,
    styled,
)
from mempalace.core.findings import FAULT, OK, WARNING, Finding
from mempalace.core.wording import counted, megabytes
from mempalace.health.results import Status
from mempalace.learning.results import LearningStatus

_MARKS = {OK: ("ok", "green"), WARNING: ("warn", "yellow"), FAULT: ("FAIL", "red")}


@click.command()
@options.as_json
def doctor(as_json: bool) -> int:
    """Check that saving works, and say what would help. Changes nothing.

    Exits 1 if something is at fault.
    """
    findings = open_palace().maintenance.doctor()
    if as_json:
        print_json(findings)
    else:
        _print_findings(findings)
    return 1 if any(finding.state == FAULT for finding in findings) else 0


def _print_findings(findings: list[Finding]) -> None:
    """Print each of `doctor`'s checks with its result, and the command that fixes it, if any."""
    for finding in findings:
        mark, colour = _MARKS[finding.state]
        click.echo(
            f"{styled(f'{mark:<6}', fg=colour)}{finding.check:<14}{one_line(finding.detail)}"
        )
        if finding.fix:
            click.echo(f"{'':<20}run: {styled(finding.fix, bold=True)}")


@click.command()
@options.as_json
def verify(as_json: bool) -> int:
    """Check the archive against its hashes and the transcripts. Changes nothing.

    Exits 1 if a file is damaged in the archive, or differs from it.
    """
    with TerminalProgress() as progress:
        report = open_palace().maintenance.verify(progress=progress)
    if as_json:
        print_json(report)
    else:
        say(
            f"Matching the archive: {counted(report.matching, 'file')}. "
            f"Gone from disk or imported, and intact in the archive: {report.archive_only:,}."
        )
        for paths, text in (
            (report.unsaved, "has text that is not saved yet; run `mempalace mine`"),
            (report.different, "differs from the archive; `mempalace mine` saves this version too"),
            (report.damaged, "is damaged in the archive; run `mempalace repair`"),
        ):
            for path in paths:
                say(f"{path} {adapt_advice(text)}.")
    return 1 if report.different or report.damaged else 0


@click.command()
@click.argument("session_id", shell_complete=complete_session, metavar="SESSION")
@click.option("--to", "into", metavar="FOLDER", help="Write here, not into Claude Code's folder.")
@options.dry_run
@options.as_json
def restore(session_id: str, into: str | None, dry_run: bool, as_json: bool) -> None:
    """Write a session's files back, so that it can be resumed.

    It never overwrites a different file.
    """
    report = open_palace().maintenance.restore(session_id, to=into, dry_run=dry_run)
    if as_json:
        print_json(report)
        return
    verb = "Would write" if dry_run else "Wrote"
    done = f"{verb} {counted(len(report.written), 'file')}" if report.written else "Already there"
    say(" ".join([f"{done}: {report.transcript}.", *report.notes]))
    if not into and not dry_run:
        say(f"Resume it with: {report.resume_command or 'claude --resume'}")


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Accepted but not needed: repair never asks.")
@options.as_json
def repair(yes: bool, as_json: bool) -> None:
    """Derive every index again. A damaged ledger is salvaged into a new file, and kept."""
    palace = open_palace()
    with TerminalProgress() as progress:
        report = palace.maintenance.repair(progress=progress)
    if as_json:
        print_json(report)
        return
    if report.kept:
        say(f"The ledger was damaged, and has been salvaged. The old one is {report.kept}.")
        say("\n  ".join(["Lost:", *report.lost]) if report.lost else "Nothing was lost.")
    say(f"Every index is derived again, over {counted(palace.status().drawers, 'drawer')}.")


@click.command()
@click.option("--all", "everything", is_flag=True, help="Every session, and not only those due.")
@options.as_json
def reread(everything: bool, as_json: bool) -> None:
    """Read sessions again from the archive, with today's readers.

    After an upgrade this happens in the background. It is safe to interrupt and to repeat.
    """
    with TerminalProgress() as progress:
        count = open_palace().maintenance.reread(everything=everything, progress=progress)
    if as_json:
        print_json({"sessions": count})
    else:
        say(f"Read {counted(count, 'session')} again." if count else "No session was due.")


@click.command()
def compact() -> None:
    """Pack the ledger tighter, and give free space back. Nothing is deleted."""
    palace = open_palace()
    before = palace.status().size
    note("Compacting…")
    palace.maintenance.compact()
    say(f"The ledger went from {megabytes(before)} to {megabytes(palace.status().size)}.")


@click.command()
@click.argument("destination", required=False)
@options.as_json
def backup(destination: str | None, as_json: bool) -> None:
    """Copy the palace to a new folder, or to a .sqlite3 file. Hooks may write meanwhile.

    The default is a dated folder in ~/.mempalace/backups. Open a folder with --palace; a file
    is used by copying it into one, as palace.sqlite3.
    """
    path = open_palace().maintenance.backup(destination)
    if as_json:
        print_json({"path": path})
    else:
        say(f"Backed up to {path}")


@click.command()
@options.as_json
def status(as_json: bool) -> None:
    """Say what the palace holds. Writes nothing."""
    found = open_palace().status()
    if as_json:
        print_json(found)
        return
    for row in _status_rows(found):
        click.echo(f"{dim(row.label.ljust(10))}{one_line(adapt_advice(row.text))}")
    column = max(map(len, found.wings), default=0)
    for number, (wing, drawers) in enumerate(found.wings.items()):
        label = dim(("" if number else "Wings").ljust(10))
        click.echo(f"{label}{one_line(wing).ljust(column)}  {counted(drawers, 'drawer')}")


def _learning_rows(learning: LearningStatus) -> Iterator[Row]:
    """Yield the rows that say what learning has spent, and why it last failed."""
    parts = ["on" if learning.is_on else "off, unless you run `mempalace learn`"]
    if learning.tokens:
        parts.append(f"{learning.tokens:,} tokens for {counted(learning.sessions, 'session')}")
    if learning.is_on:
        parts.append(f"{learning.tokens_today:,} of {learning.daily_tokens:,} in the last day")
    yield Row("Learning", "; ".join(parts))
    if learning.failed:
        sessions = counted(learning.failed, "session")
        yield Row("Warning", f"could not learn from {sessions}: {learning.last_error}")


def _status_rows(found: Status) -> Iterator[Row]:
    """Yield the rows that `status` prints above the list of wings."""
    yield Row("Palace", f"{found.palace} ({megabytes(found.size)})")
    sizes = {
        "index": found.index_size,
        "quarantined": found.quarantine_size,
        "free": found.free_space,
    }
    yield Row("Disk", ", ".join(f"{megabytes(n)} {what}" for what, n in sizes.items() if n))
    for warning in found.warnings:
        yield Row("Warning", f"{warning}; see `mempalace doctor`")
    if found.paused_since:
        yield Row("Paused", f"since {local_time(found.paused_since)}; run `mempalace unpause`")
    if not found.drawers:
        advice = "`mempalace install` saves every turn, and `mine` those so far"
        yield Row("Saved", f"nothing yet; {advice}")
        return
    totals = {"session": found.sessions, "message": found.messages, "drawer": found.drawers}
    yield Row("Saved", ", ".join(counted(number, noun) for noun, number in totals.items()))
    if found.to_reread:
        done = f"{found.sessions - found.to_reread:,} of {counted(found.sessions, 'session')}"
        advice = "it goes on in the background, or `mempalace reread`"
        yield Row("Upgrade", f"{done} read again; {advice}")
    if found.last_message:
        yield Row("Latest", local_time(found.last_message))
    has_meaning = found.model and found.is_model_usable
    search = f"by keyword and meaning ({found.model})" if has_meaning else "by keyword only"
    if found.unembedded:
        search += f"; {counted(found.unembedded, 'drawer')} to embed with `mempalace mine`"
    yield Row("Search", search)
    yield from _learning_rows(found.learning)
    if found.recalls:
        moments = ", ".join(f"{times:,} at a {moment}" for moment, times in found.recalls.items())
        spoke = counted(sum(found.recalls.values()), "time")
        yield Row("Recall", f"spoke {spoke} ({moments}), in about {found.recall_tokens:,} tokens")
    if found.unknown_records:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in found.unknown_records.items())
        yield Row("Unknown", f"{kinds} (records kept in the archive only)")
