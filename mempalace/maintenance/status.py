"""`status`: what a palace holds. It writes nothing."""

from __future__ import annotations

from mempalace.capture.pauses import Pauses
from mempalace.core import clock, disk
from mempalace.core.config import Config
from mempalace.core.results.upkeep import OK, Status
from mempalace.ledger.conversations import counts
from mempalace.ledger.file.connection import Ledger, ledger_path
from mempalace.ledger.search import vectors
from mempalace.maintenance import doctor
from mempalace.vectors import upkeep
from mempalace.vectors.folder import IndexFolder


def status(ledger: Ledger, config: Config) -> Status:
    paused_since = Pauses(config.home).paused_since
    files = (ledger_path(config.palace) + suffix for suffix in ("", "-wal"))
    index = IndexFolder(config.palace)
    checks = (doctor.free_space(config), doctor.index_health(ledger, config))
    last_message = counts.last_message_time(ledger)
    return Status(
        palace=config.palace,
        drawers=counts.drawers(ledger),
        unembedded=vectors.count_pending(ledger, config.embed_everything),
        sessions=counts.sessions(ledger),
        messages=counts.messages(ledger),
        wings=counts.drawers_by_wing(ledger),
        backend=upkeep.backend_for(ledger, config),
        model=next((space.model for space in vectors.spaces(ledger)), None),
        size=sum(map(disk.size_of, files)),
        index_size=disk.size_of(index.live),
        quarantine_size=disk.size_of(index.quarantine),
        free_space=disk.free_and_floor(config)[0],
        warnings=[f"{c.check}: {c.detail}" for c in checks if c.state != OK],
        last_message=clock.to_iso(last_message) if last_message else None,
        paused_since=clock.to_iso(paused_since) if paused_since else None,
        unknown_records=counts.unknown_records(ledger),
    )
