"""A mine: saves each file that was found, and reports what came of it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from mempalace.agents import registry, session_files, setups
from mempalace.agents.contract import History
from mempalace.capture import config_check, discovery
from mempalace.capture.mine_saver import MineSaver
from mempalace.capture.project_files import ProjectSaver
from mempalace.capture.read_ahead import ReadAhead
from mempalace.conversation.cursor import Outcome
from mempalace.core import limits
from mempalace.core.config import Config
from mempalace.core.errors import UnreadableError, describe
from mempalace.core.locks import give_way
from mempalace.core.progress import Progress
from mempalace.core.skipping import is_fault_of_item
from mempalace.store import markers, origins, sources, tombstones
from mempalace.store.connection import Ledger
from mempalace.vectors.indexer import Embedding


@dataclass
class MineReport(Embedding):
    """What a mine did. `saved` and `unchanged` count files, `project_files` those of the saved
    that are no conversations.

    `skipped` gives the paths for each reason, and `failed` each path's error. Of the `cut_off`,
    only a part could be read. `known_messages` were in the palace already. `warnings` are about
    the config.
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
    reread: int = 0  # sessions that were read again from the archive
    warnings: list[str] = field(default_factory=list)


class Mine:
    """With no paths, it mines the agents' own folders, as far as `install` was allowed to.

    An `automatic` mine, one that nobody typed, does not refill a palace that was emptied, and
    keeps to the agents that are set up.
    """

    def __init__(self, ledger: Ledger, config: Config, progress: Progress) -> None:
        self._ledger = ledger
        self._config = config
        self._progress = progress
        self._position = 0
        self._report = MineReport()

    def run(
        self,
        paths: Sequence[str],
        mode: str | None,
        wing: str | None,
        automatic: bool,
        all_agents: bool = True,
    ) -> MineReport:
        ledger, config, report, scoped = self._ledger, self._config, self._report, not paths
        config = registry.DEFAULT.with_own_scopes(config)
        found = (
            discovery.configured(config, all_agents and not automatic)
            if scoped
            else discovery.given(ledger, paths, mode)
        )
        if refills := not automatic and bool(markers.emptied(ledger)):
            self._reopen(found.conversations, everything=scoped)
        saver = MineSaver(
            ledger, config, wing, refills=refills, scoped=scoped, may_go_on=self._reach
        )
        projects, sizes = ProjectSaver(ledger, config, wing), found.oldest_first()
        report.skipped, report.failed = found.skipped, found.failed
        self._progress.start("Saving", sum(sizes.values()))
        # What nobody waits for keeps to one core.
        ahead = {
            path: sizes[path] for path in sizes if path in found.conversations and not automatic
        }
        with ReadAhead(ledger, config, ahead, refills, scoped) as read_ahead:
            saver.read_ahead = read_ahead.batches
            for path, size in sizes.items():
                with self._reporting(path, size):
                    if path in found.conversations:
                        agent = found.agents.get(path, registry.DEFAULT)
                        history, saver.coverage = (
                            agent.history(path),
                            setups.coverage(config, agent.name),
                        )
                        outcome = self._save_conversation(saver, history, mode == discovery.CONVOS)
                    else:
                        outcome = projects.save(path, found.project_files[path])
                        report.project_files += outcome == Outcome.SAVED
                    self._count(path, outcome if size else Outcome.UNCHANGED)
        for path, folder in discovery.memories(ledger, config, found, everywhere=scoped):
            with self._reporting(path, 0):
                outcome = projects.save_memory(path, folder, scoped, refills)
                report.project_files += outcome == Outcome.SAVED
                self._count(path, outcome)
        if refills:
            with ledger.writing():
                origins.mark_foreign_drawers(ledger)
        if too_long := saver.unknown.pop(limits.TOO_LONG, 0):
            saver.skipped[limits.TOO_LONG] += too_long
        report.cut_off, report.drawers = saver.cut_off, saver.drawers + projects.drawers
        report.messages, report.known_messages = saver.messages, saver.known
        report.unknown_records, report.skipped_records = dict(saver.unknown), dict(saver.skipped)
        left_out = report.skipped.get(Outcome.EXCLUDED, [])
        report.warnings = config_check.problems(config, found.conversations.intersection(left_out))
        return report

    @contextmanager
    def _reporting(self, path: str, size: int) -> Iterator[None]:
        self._position = 0
        try:
            yield
        except (OSError, UnreadableError) as error:
            self._report.failed[path] = describe(error)
        except MemoryError:
            self._report.failed[path] = "One of its records needs more memory than there is."
        except Exception as error:
            if not is_fault_of_item(error):
                raise
            self._report.failed[path] = describe(error)
        self._reach(size)

    def _save_conversation(self, saver: MineSaver, history: History, expects_chat: bool) -> str:
        path = history.path
        is_new = not sources.load_cursor(self._ledger, path).offset
        before = saver.messages + saver.known
        outcome = saver.save_any(history, expects_chat)
        if outcome == Outcome.SAVED and is_new and before == saver.messages + saver.known:
            if saver.screen.is_forgotten(tombstones.SESSION, session_files.session_of(path)):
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

    def _reach(self, position: int) -> bool:
        """So much of the current file is done. Long work gives way here."""
        give_way(self._config.palace)
        self._progress.advance(max(0, position - self._position))
        self._position = max(position, self._position)
        return True

    def _reopen(self, paths: Iterable[str], everything: bool) -> None:
        with self._ledger.writing():
            for path in paths:
                sources.reopen(self._ledger, path, session_files.side_folder(path))
            if everything:
                markers.set_emptied(self._ledger, 0)
