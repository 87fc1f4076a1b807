"""A mine: find conversations and project files, save what is new in them, and embed it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from mempalace.agents.claude_code import transcripts
from mempalace.capture import discovery
from mempalace.capture.exclusions import Outcome, opted_out
from mempalace.capture.project_files import ProjectSaver
from mempalace.capture.read_ahead import ReadAhead
from mempalace.capture.save_any import ConversationSaver
from mempalace.core import clock, limits
from mempalace.core.config import Config
from mempalace.core.errors import UnreadableError, describe
from mempalace.core.locks import give_way
from mempalace.core.progress import Progress
from mempalace.ledger.conversations import legacy_copies, sources, titles
from mempalace.ledger.conversations.archive_compaction import merge_chunks
from mempalace.ledger.deletion import tombstones
from mempalace.ledger.file import markers
from mempalace.ledger.file.connection import Ledger, open_for_writing
from mempalace.ledger.sharing import origins
from mempalace.maintenance.forgetting import purge
from mempalace.vectors.indexer import Embedding, embed_pending

_AT_REST = clock.DAY // 4  # after which a session is unlikely to grow


@dataclass
class MineReport(Embedding):
    """What a mine did. `saved` and `unchanged` count files, `project_files` those of the saved
    that are no conversations.

    `skipped` gives the paths for each reason, and `failed` each path's error. Of the `cut_off`,
    only a part could be read. `known_messages` were in the palace already.
    """

    saved: int = 0
    project_files: int = 0
    unchanged: int = 0
    skipped: dict[str, list[str]] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    without_messages: list[str] = field(default_factory=list)
    cut_off: list[str] = field(default_factory=list)
    messages: int = 0
    known_messages: int = 0
    drawers: int = 0
    skipped_records: dict[str, int] = field(default_factory=dict)
    unknown_records: dict[str, int] = field(default_factory=dict)
    sync_error: str | None = None


def mine(
    config: Config,
    paths: Sequence[str] = (),
    *,
    mode: str | None = None,
    wing: str | None = None,
    embed: bool = True,
    automatic: bool = False,
    progress: Progress | None = None,
) -> MineReport:
    """With no paths, mine the clients' own folders, as far as `install` was allowed to.

    An `automatic` mine, one that nobody typed, does not refill a palace that was emptied.
    """
    progress = progress or Progress()
    discovery.check(paths, mode)
    with open_for_writing(config) as ledger:
        ledger.prepare_for_bulk()
        found = discovery.given(ledger, paths, mode) if paths else discovery.configured(config)
        refills = not automatic and bool(markers.emptied(ledger))
        if refills:
            _reopen(ledger, found.conversations, everything=not paths)
        run = _Run(ledger, config, wing, refills, progress)
        report = run.save_all(found, mode == discovery.CONVOS, not paths, automatic)
        if refills:
            with ledger.writing():
                origins.mark_foreign_drawers(ledger)
        titles.attach_loose_titles(ledger)
        legacy_copies.supersede_copies(ledger)
        purge(ledger, config)
        merge_chunks(ledger, clock.now() - _AT_REST)
        embed_pending(ledger, config, report, progress, embed)
    return report


class _Run:
    def __init__(
        self, ledger: Ledger, config: Config, wing: str | None, refills: bool, progress: Progress
    ) -> None:
        self._ledger = ledger
        self._config = config
        self._progress = progress
        self._refills = refills
        self._position = 0
        self._report = MineReport()
        self._projects = ProjectSaver(ledger, config, wing)
        self._saver = ConversationSaver(
            ledger, config, wing, refills=refills, between_batches=self._reach
        )

    def save_all(
        self, found: discovery.Findings, expects_chat: bool, scoped: bool, automatic: bool
    ) -> MineReport:
        report, saver, files = self._report, self._saver, found.oldest_first()
        report.skipped = found.skipped
        self._progress.start("Saving", sum(files.values()))
        sizes = {path: size for path, size in files.items() if path in found.conversations}
        ahead = {} if automatic else sizes  # what nobody waits for keeps to one core
        with ReadAhead(self._ledger, self._config, ahead, self._refills, scoped) as read_ahead:
            saver.read_ahead = read_ahead.batches
            for path, size in files.items():
                self._save(path, size, found, expects_chat, scoped)
        report.cut_off = saver.cut_off
        report.messages, report.known_messages = saver.messages, saver.known
        report.drawers = saver.drawers + self._projects.drawers
        if too_long := saver.unknown.pop(limits.TOO_LONG, 0):
            saver.skipped[limits.TOO_LONG] += too_long
        report.unknown_records, report.skipped_records = saver.unknown, dict(saver.skipped)
        return report

    def _save(
        self, path: str, size: int, found: discovery.Findings, expects_chat: bool, scoped: bool
    ) -> None:
        report, self._position = self._report, 0
        try:
            if path in found.conversations:
                outcome = self._save_conversation(path, expects_chat, scoped)
            else:
                outcome = self._projects.save(path, found.project_files[path])
                report.project_files += outcome == Outcome.SAVED
        except (OSError, UnreadableError) as error:
            report.failed[path] = describe(error)
        except MemoryError:
            report.failed[path] = "One of its records needs more memory than there is."
        else:
            self._count(path, outcome if size else Outcome.UNCHANGED)
        self._reach(size)

    def _save_conversation(self, path: str, expects_chat: bool, scoped: bool) -> str:
        ledger, saver = self._ledger, self._saver
        if scoped and (refusal := opted_out(ledger, self._config, path)):
            return refusal
        is_new, before = not sources.load_cursor(ledger, path).offset, saver.messages + saver.known
        outcome = saver.save_any(path, expects_chat=expects_chat, scoped=scoped)
        if outcome == Outcome.SAVED and is_new and before == saver.messages + saver.known:
            if tombstones.has(ledger, tombstones.SESSION, transcripts.session_of(path)):
                return Outcome.FORGOTTEN
            self._report.without_messages.append(path)
        return outcome

    def _count(self, path: str, outcome: str) -> None:
        report = self._report
        if outcome == Outcome.SAVED:
            report.saved += 1
        elif outcome == Outcome.UNCHANGED:
            report.unchanged += 1
        elif outcome == Outcome.NO_MESSAGES:
            report.without_messages.append(path)
        else:
            report.skipped.setdefault(outcome, []).append(path)

    def _reach(self, position: int) -> None:
        """So much of the current file is done. Long work gives way here."""
        give_way(self._config.palace)
        self._progress.advance(max(0, position - self._position))
        self._position = max(position, self._position)


def _reopen(ledger: Ledger, paths: Iterable[str], everything: bool) -> None:
    with ledger.writing():
        for path in paths:
            sources.reopen(ledger, path, transcripts.side_folder(path))
        if everything:
            markers.set_emptied(ledger, 0)
