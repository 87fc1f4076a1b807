"""Runs a mine: saves what is new, finishes deferred work, and embeds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from mempalace.agents import registry, session_files, setups
from mempalace.agents.contract import History
from mempalace.capture import config_check, discovery
from mempalace.capture.archive_compaction import merge_chunks
from mempalace.capture.mine_saver import MineSaver
from mempalace.capture.project_files import ProjectSaver
from mempalace.capture.read_ahead import ReadAhead
from mempalace.capture.reread import reread
from mempalace.capture.results import MineReport
from mempalace.conversation.cursor import SaveOutcome
from mempalace.core import clock, limits, processes
from mempalace.core.config import Config
from mempalace.core.errors import UnreadableError, describe
from mempalace.core.locks import give_way
from mempalace.core.progress import Progress
from mempalace.core.skipping import SkippedOnError, is_fault_of_item
from mempalace.forget import mentions
from mempalace.forget.purging import purge
from mempalace.store import legacy_copies, markers, origins, sources, titles, tombstones
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_writing
from mempalace.vectors.indexer import embed_pending
from mempalace.work import known_commands

_MANY_MESSAGES = 10_000  # for which `tidy` takes about a third of a second
_IDLE_TIME = clock.DAY // 4  # after which a session is unlikely to grow


def mine(
    config: Config,
    paths: Sequence[str] = (),
    *,
    mode: str | None = None,
    wing: str | None = None,
    embed: bool = True,
    automatic: bool = False,
    progress: Progress | None = None,
    all_agents: bool = True,
) -> MineReport:
    """Save what is new at these paths, finish deferred work, embed, and report.

    With no paths, it mines the agents' own folders, as far as `install` was allowed to. An
    `automatic` mine, one that nobody typed, does not refill a palace that was emptied, and keeps to
    the agents that are set up.
    """
    progress = progress or Progress()
    discovery.check_arguments(paths, mode)
    with open_for_writing(config) as ledger:
        ledger.prepare_for_bulk()
        with ledger.syncing_once():
            report = _Miner(ledger, config, progress).run(paths, mode, wing, automatic, all_agents)
        report.reread = reread(ledger, config, progress)
        titles.attach_loose_titles(ledger)
        with SkippedOnError("comparing sessions with those from MemPalace 3.x"):
            legacy_copies.supersede_copies(ledger)
        if report.messages > _MANY_MESSAGES and not (automatic or mentions.last_purge(ledger)):
            processes.start_job(config, "tidy")
        else:
            tidy(ledger, config)
        merge_chunks(ledger, clock.now() - _IDLE_TIME)
        embed_pending(ledger, config, report, progress, embed)
    return report


def tidy(ledger: Ledger, config: Config) -> None:
    """Finish any deletion, and prepare what makes later deletions and wake-ups quick.

    No answer depends on the latter, so nobody has to wait for it after a large mine.
    """
    purge(ledger, config)
    known_commands.refresh(ledger)


class _Miner:
    """Saves the files of one mine, and keeps its progress bar and its report."""

    def __init__(self, ledger: Ledger, config: Config, progress: Progress) -> None:
        self._ledger = ledger
        self._config = registry.DEFAULT.with_plugin_scopes(config)
        self._progress = progress
        self._position = 0  # in the current file
        self._report = MineReport()

    def run(
        self,
        paths: Sequence[str],
        mode: str | None,
        wing: str | None,
        automatic: bool,
        all_agents: bool,
    ) -> MineReport:
        """Find and save conversations, project files and the agents' memory files."""
        ledger, config, report = self._ledger, self._config, self._report
        scoped = not paths
        if scoped:
            found = discovery.find_configured(ledger, config, all_agents and not automatic)
        else:
            found = discovery.find_in_paths(ledger, paths, mode)
        refills = not automatic and bool(markers.emptied_at(ledger))
        if refills:
            self._reopen(found.conversations, everything=scoped)
        saver = MineSaver(
            ledger, config, wing, refills=refills, scoped=scoped, may_go_on=self._advance_to
        )
        projects = ProjectSaver(ledger, config, wing)
        sizes = found.sizes_oldest_first()
        unsaved = {
            path: max(0, size - sources.load_cursor(ledger, path).offset)
            for path, size in sizes.items()
        }
        sizes = {path: sizes[path] for path in discovery.newest_first(unsaved)}
        report.skipped, report.failed = found.skipped, found.failed
        self._progress.start("Saving", sum(unsaved.values()))
        # Nobody waits for an automatic mine, so it keeps to one core.
        ahead = {} if automatic else {p: unsaved[p] for p in sizes if p in found.conversations}
        with ReadAhead(config, ahead, found.agents, refills, scoped) as read_ahead:
            saver.read_ahead = read_ahead.take_batches
            for path, size in sizes.items():
                with self._reporting_failure(path, size - unsaved[path], size):
                    if path in found.conversations:
                        agent = found.agents.get(path, registry.DEFAULT)
                        saver.coverage = setups.config_for_agent(config, agent.name)
                        outcome = self._save_conversation(saver, agent.history(path), mode)
                    else:
                        outcome = projects.save(path, found.project_files[path])
                    self._count(path, outcome if size else SaveOutcome.UNCHANGED)
        for path, folder in discovery.find_memory_files(ledger, config, found, everywhere=scoped):
            with self._reporting_failure(path):
                self._count(path, projects.save_memory(path, folder, scoped, refills))
        if refills:
            with ledger.writing():
                origins.mark_foreign_drawers(ledger)
        self._add_totals(saver, projects)
        excluded = found.conversations.intersection(report.skipped.get(SaveOutcome.EXCLUDED, []))
        report.warnings = config_check.find_problems(config, excluded)
        return report

    @contextmanager
    def _reporting_failure(self, path: str, saved: int = 0, size: int = 0) -> Iterator[None]:
        """Wrap the saving of one file: put its failure in the report, and advance the progress.

        The bytes that are `saved` already take no time, so they would falsify the time left.
        """
        self._position = saved
        try:
            yield
        except MemoryError:
            self._report.failed[path] = "One of its records needs more memory than there is."
        except Exception as error:
            if not (isinstance(error, OSError | UnreadableError) or is_fault_of_item(error)):
                raise
            self._report.failed[path] = describe(error)
        self._advance_to(size)

    def _save_conversation(self, saver: MineSaver, history: History, mode: str | None) -> str:
        """Save one transcript and return the outcome, reporting a new one that has no message."""
        path = history.path
        is_new = not sources.load_cursor(self._ledger, path).offset
        before = saver.messages + saver.known
        outcome = saver.save_any_format(history, expects_chat=mode == discovery.Mode.CONVOS)
        if outcome == SaveOutcome.SAVED and is_new and before == saver.messages + saver.known:
            if saver.screen.is_forgotten(tombstones.SESSION, session_files.session_of(path)):
                return SaveOutcome.FORGOTTEN
            self._report.without_messages.append(path)
        return outcome

    def _count(self, path: str, outcome: str) -> None:
        """Add one file's outcome to the report."""
        if outcome == SaveOutcome.SAVED:
            self._report.saved += 1
        elif outcome == SaveOutcome.UNCHANGED:
            self._report.unchanged += 1
        elif outcome == SaveOutcome.NO_MESSAGES:
            self._report.without_messages.append(path)
        else:
            self._report.skipped.setdefault(outcome, []).append(path)

    def _add_totals(self, saver: MineSaver, projects: ProjectSaver) -> None:
        """Copy the savers' counts into the report."""
        report = self._report
        if too_long := saver.unknown.pop(limits.TOO_LONG, 0):
            saver.skipped[limits.TOO_LONG] += too_long
        report.project_files = projects.files
        report.cut_off = saver.cut_off
        report.drawers = saver.drawers + projects.drawers
        report.messages, report.known_messages = saver.messages, saver.known
        report.unknown_records, report.skipped_records = dict(saver.unknown), dict(saver.skipped)

    def _advance_to(self, position: int) -> bool:
        """Move the progress bar to this byte of the file. Raise if `repair` or `nuke` waits."""
        give_way(self._config.palace)
        self._progress.advance(max(0, position - self._position))
        self._position = max(position, self._position)
        return True

    def _reopen(self, paths: Iterable[str], everything: bool) -> None:
        """Have these files read again from the start, to refill a palace that was emptied."""
        with self._ledger.writing():
            for path in paths:
                sources.reopen(self._ledger, path, session_files.side_folder(path))
            if everything:
                markers.set_emptied(self._ledger, 0)
