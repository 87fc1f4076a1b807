"""Prints what a mine, an import or a sync did."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mempalace.cli.terminal import note, say
from mempalace.core.wording import counted

if TYPE_CHECKING:
    from mempalace.capture.results import MineReport
    from mempalace.vectors.indexer import EmbeddingReport


_MAX_EXAMPLES = 3


def print_mine_report(report: MineReport) -> None:
    """Print what a mine saved, skipped and failed on."""
    print_failures(report)
    for warning in report.warnings:
        note(f"Warning: {warning}")
    files = counted(report.saved, "file")
    unchanged = f"; {counted(report.unchanged, 'file')} unchanged" if report.unchanged else ""
    known = f"; {counted(report.known_messages, 'message')} known" if report.known_messages else ""
    drawers = counted(report.drawers, "drawer")
    if report.saved and report.project_files == report.saved:
        say(f"Saved {files} in {drawers}{unchanged}.")
    elif report.saved:
        messages = counted(report.messages, "message")
        say(f"Saved {messages} in {drawers} from {files}{known}{unchanged}.")
    elif report.unchanged:
        say(f"Nothing new in {counted(report.unchanged, 'file')}.")
    else:
        found = report.skipped or report.failed or report.without_messages
        say("Saved nothing." if found else "Found no transcripts.")
    if report.reread:
        say(f"Read {counted(report.reread, 'session')} again from the archive.")
    for reason, paths in report.skipped.items():
        note(f"Skipped {counted(len(paths), 'file')}: {reason}{_example_paths(paths)}.")
    print_skipped_records(report.skipped_records)
    if paths := report.without_messages:
        files = counted(len(paths), "file")
        note(f"Warning: found no message to save in {files}{_example_paths(paths)}.")
    if report.unknown_records:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in report.unknown_records.items())
        note(f"Kept in the archive, but not understood: {kinds}.")


def print_skipped_records(counts: dict[str, int]) -> None:
    """Print to stderr how many records were skipped, for each reason."""
    for reason, count in counts.items():
        note(f"Skipped {counted(count, 'record')}: {reason}.")


def print_embedding(report: EmbeddingReport) -> None:
    """Print how many drawers were embedded, or that another process is embedding them."""
    if report.embedded:
        say(f"Embedded {counted(report.embedded, 'drawer')}.")
    if report.already_running:
        say(report.already_running)


def _example_paths(paths: list[str]) -> str:
    """Format the first few paths in parentheses."""
    more = ", …" if len(paths) > _MAX_EXAMPLES else ""
    return f" ({', '.join(paths[:_MAX_EXAMPLES])}{more})"


def print_failures(report: MineReport) -> None:
    """Print an error for each file that a mine could not save, or saved only in part."""
    for path, error in report.failed.items():
        note(f"Error: {path} was not saved: {error}")
    for path in report.cut_off:
        note(f"Error: {path} is cut off or damaged, so only part of it is saved; get a new copy.")
