"""A mine: find transcripts, save what is new in them, and embed it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mempalace import projects
from mempalace.config import EVERY_PROJECT, Config
from mempalace.errors import ModelUnavailableError, NotFoundError, describe
from mempalace.indexer import Indexer
from mempalace.ingest import Outcome, Saver
from mempalace.ledger import sources, titles
from mempalace.ledger.connection import Ledger, open_for_writing
from mempalace.locks import MineAlreadyRunningError
from mempalace.maintenance.forgetting import purge
from mempalace.progress import Progress
from mempalace.readers import claude_files

BEFORE_INSTALL = "ended before `install --no-backfill`"
OUT_OF_SCOPE = "outside the projects that mempalace is installed in"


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
    progress: Progress | None = None,
) -> MineReport:
    """With no paths, mine Claude Code's own folder, as far as `install` was allowed to."""
    progress = progress or Progress()
    report = MineReport()
    transcripts = _find(paths) if paths else _find(filter(os.path.isdir, config.transcript_folders))
    with open_for_writing(config.palace) as ledger:
        saver = Saver(ledger, config, wing)
        progress.start("Saving", sum(transcripts.values()))
        for path, size in transcripts.items():
            try:
                outcome = (None if paths else _opted_out(ledger, config, path)) or saver.save(path)
            except OSError as error:
                report.failed[path] = describe(error)
            else:
                _count(report, path, outcome)
            progress.advance(size)
        titles.attach_loose_titles(ledger)
        purge(ledger)
        report.messages, report.drawers = saver.messages, saver.drawers
        report.unknown_records = saver.unknown
        indexer = Indexer(ledger, config, progress, foreground=True)
        if embed:
            _embed(indexer, report, progress)
        report.embedded, report.unembedded = indexer.embedded, indexer.pending
    return report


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


def _opted_out(ledger: Ledger, config: Config, transcript: str) -> str | None:
    """A session that was taken up on purpose, by a hook or by its path, is kept up to date."""
    if not config.scopes or config.scopes == {EVERY_PROJECT: 0}:
        return None
    if sources.load_cursor(ledger, transcript).offset:
        return None
    modified = os.stat(transcript).st_mtime_ns // 1_000_000
    if modified < min(config.scopes.values()):
        return BEFORE_INSTALL
    since = projects.covered_since(claude_files.starting_folder(transcript) or "", config)
    if since is None:
        return OUT_OF_SCOPE
    ended = min(modified, claude_files.last_timestamp(transcript) or modified)
    return BEFORE_INSTALL if ended < since else None


def _count(report: MineReport, path: str, outcome: str) -> None:
    if outcome == Outcome.SAVED:
        report.saved += 1
    elif outcome == Outcome.UNCHANGED or not os.path.getsize(path):
        report.unchanged += 1
    else:
        report.skipped.setdefault(outcome, []).append(path)
