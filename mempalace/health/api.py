"""`Palace.maintenance`: checking, mending, copying and emptying a palace."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial

from mempalace.agents import session_files
from mempalace.capture import mining
from mempalace.capture.discovery import CONVOS
from mempalace.capture.reread import reread
from mempalace.core import commands
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.files import AnyPath
from mempalace.core.findings import Finding
from mempalace.core.progress import Progress
from mempalace.health import doctor, housekeeping, repairing, restoring, verifying
from mempalace.store import legacy_copies, opening, refiling
from mempalace.store.opening import damage_marker, open_for_writing, open_snapshot, require_palace
from mempalace.vectors import indexer


class Maintenance:
    def __init__(self, config: Config) -> None:
        self._config = config

    def doctor(self) -> list[Finding]:
        def phrased(advice: str) -> str:
            was_emptied = partial(opening.was_emptied, self._config.palace)
            return commands.for_palace(advice, self._config.named_palace, was_emptied)

        return [
            replace(each, detail=phrased(each.detail), fix=each.fix and phrased(each.fix))
            for each in doctor.examine(self._config)
        ]

    def verify(self, *, progress: Progress | None = None) -> verifying.VerifyReport:
        with open_snapshot(self._existing().palace, catch_up=False) as ledger:
            return verifying.verify(ledger, self._config, progress or Progress())

    def restore(
        self, session_id: str, *, to: AnyPath | None = None, dry_run: bool = False
    ) -> restoring.RestoreReport:
        if to == "":
            raise PalaceError("The folder's name is empty; give one, or leave the option out.")
        with open_snapshot(self._config.palace) as ledger:
            into = os.fspath(to) if to else None
            return restoring.restore(ledger, self._config, session_id, into, dry_run)

    def repair(self, *, progress: Progress | None = None) -> repairing.RepairReport:
        """Afterwards it mines what a damaged ledger lost or missed, and embeds and indexes."""
        config = self._existing()
        # A palace that the hooks do not write to has missed nothing of theirs.
        has_hooks = config.is_everyday_palace or os.path.exists(damage_marker(config.palace))
        report = repairing.repair(config)
        if report.reread:
            owners = {path: session_files.transcript_of(path) for path in report.reread}
            files = {owner if os.path.isfile(owner) else path for path, owner in owners.items()}
            mining.mine(config, sorted(files), mode=CONVOS, embed=False, automatic=True)
        if report.kept and has_hooks:
            mining.mine(config, embed=False, automatic=True)
        indexer.embed_only(config, progress or Progress())
        return report

    def reread(self, *, everything: bool = False, progress: Progress | None = None) -> int:
        """Read the sessions that are due again from the archive, or all. Gives their number."""
        with open_for_writing(config := self._existing()) as ledger:
            if everything:
                with ledger.writing():
                    refiling.request(ledger)
            count = reread(ledger, config, progress or Progress())
            legacy_copies.supersede_copies(ledger)
        indexer.embed_only(config, progress or Progress())
        return count

    def compact(self) -> None:
        housekeeping.compact(self._existing())

    def backup(self, destination: AnyPath | None = None) -> str:
        return housekeeping.backup(
            self._existing(), os.fspath(destination) if destination else None
        )

    def own_files(self) -> list[str]:
        return housekeeping.own_files(self._config)

    def nuke(self) -> None:
        housekeeping.nuke(self._existing())

    def _existing(self) -> Config:
        require_palace(self._config.palace)
        return self._config
