"""A mine: find transcripts, save what is new in them, and embed it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mempalace.admission import Outcome, opted_out
from mempalace.config import Config
from mempalace.errors import LedgerBusyError, ModelUnavailableError, NotFoundError, describe
from mempalace.indexer import GAVE_WAY, Indexer
from mempalace.ingest import Saver
from mempalace.ledger import markers, sources, titles
from mempalace.ledger.connection import Ledger, is_wanted_alone, open_for_writing
from mempalace.locks import MineAlreadyRunningError
from mempalace.maintenance.forgetting import purge
from mempalace.progress import Progress
from mempalace.readers import claude_files


@dataclass
class MineReport:
    """What a mine did. `skipped` gives the paths for each reason, `failed` each path's error."""

    saved: int = 0
    unchanged: int = 0
    skipped: dict[str, list[str]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    messages: int = 0
    drawers: int = 0
    unknown_records: dict[str, int] = field(default_factory=dict)
    embedded: int = 0
    unembedded: int = 0
    already_running: str | None = None


def mine(
    config: Config,
    paths: Sequence[str] = (),
    *,
    wing: str | None = None,
    embed: bool = True,
    automatic: bool = False,
    progress: Progress | None = None,
) -> MineReport:
    """With no paths, mine Claude Code's own folder, as far as `install` was allowed to.

    An `automatic` mine, one that nobody typed, does not refill a palace that was emptied.
    """
    progress = progress or Progress()
    report = MineReport()
    transcripts = _find(paths) if paths else _find(filter(os.path.isdir, config.transcript_folders))
    with open_for_writing(config) as ledger:
        refills = not automatic and bool(markers.emptied(ledger))
        if refills:
            _reopen(ledger, transcripts, everything=not paths)
        saver = Saver(ledger, config, wing, refills=refills)
        progress.start("Saving", sum(transcripts.values()))
        for path, size in transcripts.items():
            if is_wanted_alone(config.palace):
                raise LedgerBusyError(GAVE_WAY)
            try:
                outcome = (None if paths else opted_out(ledger, config, path)) or saver.save(path)
            except OSError as error:
                report.failed[path] = describe(error)
            else:
                _count(report, path, outcome)
            progress.advance(size)
        titles.attach_loose_titles(ledger)
        purge(ledger, config)
        report.messages, report.drawers = saver.messages, saver.drawers
        report.unknown_records = saver.unknown
        indexer = Indexer(ledger, config, progress, foreground=True)
        if embed:
            _embed(indexer, report, progress)
        report.embedded, report.unembedded = indexer.embedded, indexer.pending
    return report


def embed_only(config: Config, progress: Progress) -> None:
    with open_for_writing(config) as ledger:
        _embed(Indexer(ledger, config, progress, foreground=True), MineReport(), progress)


def _reopen(ledger: Ledger, transcripts: Iterable[str], everything: bool) -> None:
    with ledger.writing():
        for path in transcripts:
            sources.reopen(ledger, path, claude_files.side_folder(path))
        if everything:
            markers.set_emptied(ledger, 0)


def _embed(indexer: Indexer, report: MineReport, progress: Progress) -> None:
    try:
        indexer.run()
    except MineAlreadyRunningError as error:
        report.already_running = str(error)
    except ModelUnavailableError as error:
        progress.warn(f"{error} The text is saved, and keyword search finds it.")


def _find(paths: Iterable[str]) -> dict[str, int]:
    """Each transcript and its size, oldest first, so that a session precedes its forks."""
    found: dict[str, os.stat_result] = {}
    for path in paths:
        if not os.path.exists(path):
            raise NotFoundError(f"{path} does not exist; give a transcript or a folder of them.")
        if not os.path.isdir(path) and not os.path.isfile(path):
            raise NotFoundError(f"{path} is not a plain file; save it as one, and mine that.")
        for transcript in claude_files.find_transcripts(path) if os.path.isdir(path) else [path]:
            if os.path.isfile(transcript):
                found[os.path.realpath(transcript)] = os.stat(transcript)
    oldest_first = sorted(found, key=lambda path: (found[path].st_mtime_ns, path))
    return {path: found[path].st_size for path in oldest_first}


def _count(report: MineReport, path: str, outcome: str) -> None:
    if outcome == Outcome.SAVED:
        report.saved += 1
    elif outcome == Outcome.UNCHANGED or not os.path.getsize(path):
        report.unchanged += 1
    else:
        report.skipped.setdefault(outcome, []).append(path)
