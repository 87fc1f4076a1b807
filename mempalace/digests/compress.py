"""`compress`: gives each session that is new or has grown a digest."""

from collections.abc import Callable
from dataclasses import dataclass, field

from mempalace.core.config import Config
from mempalace.core.errors import LanguageModelError
from mempalace.core.locks import give_way
from mempalace.core.progress import Progress
from mempalace.core.skipping import SkippedOnError
from mempalace.digests import digest_queries
from mempalace.digests.composing import SessionText, extractive
from mempalace.digests.results import Digest
from mempalace.facts.proposals import propose
from mempalace.facts.results import Proposal
from mempalace.store import lookup, markers
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_reading, open_for_writing

DigestWriter = Callable[[SessionText], tuple[Digest, list[Proposal]]]


@dataclass
class CompressReport:
    """What a run of `compress` did. `speech` and `digested` count characters.

    `fell_back` gives the reason for each session that got an extractive digest and not a model's.
    """

    sessions: list[str] = field(default_factory=list)
    speech: int = 0
    digested: int = 0
    model_written: int = 0
    proposed: int = 0
    fell_back: dict[str, str] = field(default_factory=dict)


def digest_of(ledger: Ledger, session: int) -> Digest:
    """Return a session's current digest, or make an unsaved one. The caller holds a snapshot."""
    if stored := digest_queries.current_digest(ledger, session):
        return stored
    return digest_queries.without_closed_items(
        ledger, session, extractive(SessionText.read(ledger, session))
    )


def compress(
    config: Config,
    progress: Progress,
    wing: str | None = None,
    dry_run: bool = False,
    writer: DigestWriter | None = None,
) -> CompressReport:
    """Write a digest (a summary) of each new or grown session, by a model if one is given.

    A dry run asks no model, stores nothing, and reports the extractive digests' sizes.
    """
    report = CompressReport()
    with open_for_reading(config.palace) as ledger:
        wanted = digest_queries.outdated(
            ledger, lookup.wing(ledger, wing) if wing else None, bool(writer)
        )
    if not wanted:
        return report
    progress.start("Digesting", len(wanted))
    with open_for_reading(config.palace) if dry_run else open_for_writing(config) as ledger:
        ledger.relax_durability()
        for session in wanted:
            give_way(config.palace)
            with SkippedOnError(f"the digest of the session in row {session}"):
                _digest_session(ledger, session, None if dry_run else writer, dry_run, report)
            progress.advance(1)
    return report


def _digest_session(
    ledger: Ledger, session: int, writer: DigestWriter | None, dry_run: bool, report: CompressReport
) -> None:
    """Make and store one session's digest, and count it in the report."""
    with ledger.snapshot():
        if not digest_queries.last_entry(ledger, session):
            return  # it has been forgotten meanwhile
        deletions = markers.deletion_count(ledger)
        material = SessionText.read(ledger, session)
    digest = extractive(material)
    proposals: list[Proposal] = []
    if writer and material.turns:
        try:
            digest, proposals = writer(material)
        except LanguageModelError as error:
            report.fell_back[material.session_id] = str(error)
    if not dry_run:
        with ledger.writing():
            if deletions != markers.deletion_count(ledger):
                return  # it may quote what has just been deleted
            digest_queries.store(ledger, session, material.entry, digest)
            report.proposed += propose(ledger, session, proposals)
    report.sessions.append(material.session_id)
    report.speech += material.speech
    report.digested += sum(len(line.text) for line in digest.lines)
    if digest.model:
        report.model_written += 1
