"""A whole mine: save what is new, finish what was left to do, and embed."""

from __future__ import annotations

from collections.abc import Sequence

from mempalace.capture import discovery
from mempalace.capture.archive_compaction import merge_chunks
from mempalace.capture.mine import Mine, MineReport
from mempalace.capture.reread import reread
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.progress import Progress
from mempalace.core.skipping import SkippedOnError
from mempalace.forget.purging import purge
from mempalace.store import legacy_copies, titles
from mempalace.store.opening import open_for_writing
from mempalace.vectors.indexer import embed_pending
from mempalace.work import known_commands

_AT_REST = clock.DAY // 4  # after which a session is unlikely to grow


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
    progress = progress or Progress()
    discovery.check(paths, mode)
    with open_for_writing(config) as ledger:
        ledger.prepare_for_bulk()
        report = Mine(ledger, config, progress).run(paths, mode, wing, automatic, all_agents)
        report.reread = reread(ledger, config, progress)
        titles.attach_loose_titles(ledger)
        with SkippedOnError("comparing sessions with those from MemPalace 3.x"):
            legacy_copies.supersede_copies(ledger)
        purge(ledger, config)
        known_commands.refresh(ledger)
        merge_chunks(ledger, clock.now() - _AT_REST)
        embed_pending(ledger, config, report, progress, embed)
    return report
