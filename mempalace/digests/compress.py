"""`compress`: gives each session that is new or has grown a digest."""

from collections.abc import Callable
from functools import cache, partial

from mempalace.core.config import Config
from mempalace.core.locks import give_way
from mempalace.core.progress import Progress
from mempalace.core.skipping import SkippedOnError
from mempalace.digests import digest_queries
from mempalace.digests.composing import structural
from mempalace.digests.results import CompressReport, Digest
from mempalace.store import lookup, markers
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_reading, open_for_writing, open_snapshot
from mempalace.work.project_paths import ProjectPaths


def digest_of(ledger: Ledger, session: int) -> Digest:
    """Return a session's current digest, or make an unsaved one. The caller holds a snapshot."""
    return digest_queries.current_digest(ledger, session) or structural(ledger, session)


def compress(
    config: Config, progress: Progress, wing: str | None = None, dry_run: bool = False
) -> CompressReport:
    """Write a digest (a summary) of each new or grown session. A dry run stores nothing."""
    report = CompressReport()
    with open_snapshot(config.palace) as ledger:
        wanted = digest_queries.outdated(ledger, lookup.wing(ledger, wing) if wing else None)
    if not wanted:
        return report
    progress.start("Digesting", len(wanted))
    with open_for_reading(config.palace) if dry_run else open_for_writing(config) as ledger:
        ledger.relax_durability()
        paths_of = cache(partial(ProjectPaths, ledger))
        for session in wanted:
            give_way(config.palace)
            with SkippedOnError(f"the digest of the session in row {session}"):
                _digest_session(ledger, session, paths_of, dry_run, report)
            progress.advance(1)
    return report


def count_digest(report: CompressReport, ledger: Ledger, session: int, digest: Digest) -> None:
    """Add a session and its digest to a report's figures."""
    report.sessions.append(digest.session_id)
    report.speech += digest_queries.speech_length(ledger, session)
    report.digested += sum(len(line.text) for line in digest.lines)
    if digest.model:
        report.model_written += 1


def _digest_session(
    ledger: Ledger,
    session: int,
    paths_of: Callable[[int], ProjectPaths],
    dry_run: bool,
    report: CompressReport,
) -> None:
    """Make and store one session's digest, and count it in the report."""
    with ledger.snapshot():
        if not (entry := digest_queries.last_entry(ledger, session)):
            return  # it has been forgotten meanwhile
        deletions = markers.deletion_count(ledger)
        digest = structural(ledger, session, paths_of(lookup.session_place(ledger, session).wing))
    if not dry_run:
        with ledger.writing():
            if deletions != markers.deletion_count(ledger):
                return  # it may quote what has just been deleted
            if not digest_queries.current_digest(ledger, session):  # a model's may have come
                digest_queries.store(ledger, session, entry, digest)
    count_digest(report, ledger, session, digest)
