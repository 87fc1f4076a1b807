"""`Palace.maintenance`: checking, mending, copying and emptying a palace."""

import os
from dataclasses import replace
from functools import partial

from mempalace.agents import session_files
from mempalace.capture import mining
from mempalace.capture.discovery import Mode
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
    """The operations that check, mend, copy and empty a palace."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def doctor(self) -> list[Finding]:
        """Check the palace and all that saving depends on, changing nothing."""
        was_emptied = partial(opening.was_emptied, self._config.palace)

        def adapt(advice: str) -> str:
            """Rewrite the `mempalace` commands in a piece of advice to suit this palace."""
            return commands.adapt_advice(advice, self._config.named_palace, was_emptied)

        return [
            replace(each, detail=adapt(each.detail), fix=each.fix and adapt(each.fix))
            for each in doctor.run_checks(self._config)
        ]

    def verify(self, *, progress: Progress | None = None) -> verifying.VerifyReport:
        """Check the archive against its hashes, and against the files that are still on disk."""
        with open_snapshot(self._checked_config().palace, catch_up=False) as ledger:
            return verifying.verify(ledger, self._config, progress or Progress())

    def restore(
        self, session_id: str, *, to: AnyPath | None = None, dry_run: bool = False
    ) -> restoring.RestoreReport:
        """Write a session's files back from the archive, so that Claude Code can resume it."""
        if to == "":
            raise PalaceError("The folder's name is empty; give one, or leave the option out.")
        with open_snapshot(self._config.palace) as ledger:
            into = os.fspath(to) if to else None
            return restoring.restore(ledger, self._config, session_id, into, dry_run)

    def repair(self, *, progress: Progress | None = None) -> repairing.RepairReport:
        """Salvage a damaged ledger, mine what it lost or missed, and rebuild every index."""
        config = self._checked_config()
        # A palace that the hooks do not write to has missed nothing of theirs.
        has_hooks = config.is_everyday_palace or os.path.exists(damage_marker(config.palace))
        report = repairing.repair(config)
        if report.reread:
            owners = {path: session_files.transcript_of(path) for path in report.reread}
            files = {owner if os.path.isfile(owner) else path for path, owner in owners.items()}
            mining.mine(config, sorted(files), mode=Mode.CONVOS, embed=False, automatic=True)
        if report.kept and has_hooks:
            mining.mine(config, embed=False, automatic=True)
        indexer.embed_only(config, progress or Progress())
        return report

    def reread(self, *, everything: bool = False, progress: Progress | None = None) -> int:
        """Parse sessions again from the archive, and count them: outdated ones, or else all."""
        config = self._checked_config()
        with open_for_writing(config) as ledger:
            if everything:
                with ledger.writing():
                    refiling.request(ledger)
            count = reread(ledger, config, progress or Progress())
            legacy_copies.supersede_copies(ledger)
        indexer.embed_only(config, progress or Progress())
        return count

    def compact(self) -> None:
        """Rewrite the ledger and its indexes so that they take less room."""
        housekeeping.compact(self._checked_config())

    def backup(self, destination: AnyPath | None = None) -> str:
        """Copy the ledger and the settings, and return where the copy is."""
        target = os.fspath(destination) if destination else None
        return housekeeping.backup(self._checked_config(), target)

    def own_files(self) -> list[str]:
        """List the files that `nuke` would remove."""
        return housekeeping.own_files(self._config)

    def nuke(self) -> None:
        """Delete everything that the palace has saved."""
        housekeeping.nuke(self._checked_config())

    def _checked_config(self) -> Config:
        """Return the config, or raise an error if its palace does not exist."""
        require_palace(self._config.palace)
        return self._config
