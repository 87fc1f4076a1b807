"""`sync`: chooses what is shared, and exchanges it. The slow psycopg is imported only on use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mempalace import failure_log
from mempalace.core import locks, platform
from mempalace.core.config import Config
from mempalace.core.errors import LedgerBusyError, PalaceError, ServerError
from mempalace.core.locks import MineAlreadyRunningError, mine_palace_lock
from mempalace.core.progress import Progress
from mempalace.forget.purging import purge
from mempalace.store import legacy_copies, lookup, markers, shares, wings
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_reading, open_for_writing
from mempalace.store.shares import Share
from mempalace.vectors.indexer import EmbeddingReport, embed_pending

if TYPE_CHECKING:
    from mempalace.transfer.sync.server import Server

_STEP = "sync"
_LOCK_TIMEOUT = 120.0  # seconds


@dataclass
class SyncReport(EmbeddingReport):
    """The outcome of a sync: records of each kind pushed and pulled, and vectors `reused`."""

    server: str = ""
    person: str = ""
    wings: list[str] = field(default_factory=list)
    is_read_only: bool = False
    pushed: dict[str, int] = field(default_factory=dict)
    pulled: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    reused: int = 0


@dataclass(frozen=True)
class SyncRequest:
    """A sync's options: wings to start sharing, whether with archives, and whether to resend."""

    wings: Sequence[str] = ()
    archive: bool | None = None
    again: bool = False


def require_server(config: Config) -> None:
    """Raise if no sync server is configured."""
    if not config.sync_url:
        raise ServerError(
            f'No server is configured; set "sync_url" in {config.file}, or MEMPALACE_SYNC_URL, '
            "to a postgresql:// URL."
        )


def sync_after_mine(config: Config, embed: bool, progress: Progress) -> str | None:
    """Sync if any wing is shared, returning any error's text. It does not undo a `nuke`."""
    if not config.sync_url:
        return None
    with open_for_reading(config.palace) as ledger:
        is_named = config.sync_wings and not markers.emptied_at(ledger)
        is_wanted = is_named or shares.exist(ledger) or shares.count_waiting(ledger)
    try:
        if is_wanted:
            sync(config, SyncRequest(), embed, progress)
    except PalaceError as error:
        failure_log.tell_later(_STEP, f"could not sync, but saving goes on. {error}")
        return str(error)
    return None


def sync(config: Config, request: SyncRequest, embed: bool, progress: Progress) -> SyncReport:
    """Pull and push the shared wings, then embed new drawers and push their vectors too.

    Embedding comes last, so that it holds up no deletion.
    """
    require_server(config)
    report = SyncReport()
    _pull_and_push(config, request, report, progress)
    with open_for_writing(config) as ledger:
        purge(ledger, config)
        legacy_copies.supersede_copies(ledger)
        embed_pending(ledger, config, report, progress, embed)
    if report.embedded and not report.is_read_only:
        _pull_and_push(config, SyncRequest(), report, progress)
    failure_log.clear_notices(_STEP)
    return report


def stop_sharing(config: Config, chosen: Sequence[str]) -> None:
    """Stop sharing wings. What was sent stays on the server, until it is deleted here."""
    if listed := [name for name in chosen if name in config.sync_wings]:
        raise PalaceError(f'"sync_wings" in {config.file} names {listed[0]}; take it out there.')
    with _sync_lock(config), open_for_writing(config) as ledger, ledger.writing():
        shared = {share.wing: share for share in shares.all_shares(ledger)}
        for name in chosen:
            if not (share := shared.get(lookup.wing(ledger, name))):
                raise PalaceError(f"The wing {name!r} is not shared; `mempalace sync` lists those.")
            shares.store(ledger, share._replace(is_active=False))


def _pull_and_push(
    config: Config, request: SyncRequest, report: SyncReport, progress: Progress
) -> None:
    """Pull from the sync server and then push, so that nothing deleted elsewhere is sent again."""
    from mempalace.transfer.sync import drawers, pulling, pushing, search_indexes
    from mempalace.transfer.sync.server import open_server

    with open_server(config) as server, _sync_lock(config), open_for_writing(config) as ledger:
        ledger.prepare_for_bulk()
        _update_shares(ledger, server, config, request)
        _stop_lost_wings(ledger, server, progress)
        puller = pulling.Puller(ledger, server, config)
        pusher = pushing.Pusher(ledger, server, config)
        puller.pull(progress, [])
        purge(ledger, config)
        try:
            if server.may_write and shares.count_waiting(ledger):
                pusher.push(progress)
                puller.pull(progress, pusher.transactions)
                pusher.push(progress)
        finally:
            if not server.connection.closed:
                search_indexes.restore(server.connection)
        with suppress(MineAlreadyRunningError), mine_palace_lock(config.palace):
            report.reused += drawers.reuse_vectors(ledger, server, config)
        active = (share.wing for share in shares.all_shares(ledger) if share.is_active)
        report.wings = sorted(wings.wing_name(ledger, wing) for wing in active)
    report.server, report.person = server.place, server.person
    report.is_read_only = not server.may_write
    report.pushed = dict(pusher.pushed + Counter(report.pushed))
    report.pulled = dict(puller.applier.added + Counter(report.pulled))
    report.skipped = dict(puller.applier.skipped + Counter(report.skipped))


def _update_shares(ledger: Ledger, server: Server, config: Config, request: SyncRequest) -> None:
    """Store which wings are shared, and queue for pushing all of any new or resent wing."""
    from mempalace.transfer.sync.pairing import pair

    before = {share.wing: share for share in shares.all_shares(ledger)}
    known = {wing: share for wing, share in before.items() if share.server == server.id}
    if before and not known and not (request.wings or config.sync_wings):
        raise ServerError(
            f"This palace has shared with another database than that at {server.place}; "
            "name the wings to share there with --wing."
        )
    chosen = dict(known)
    named = []
    for name in (*config.sync_wings, *request.wings):
        share = known.get(wings.find_wing(ledger, name))
        wing, there = (share.wing, share.server_wing) if share else pair(ledger, server, name)
        share = known.get(wing) or Share(wing, server.id, there)
        chosen[wing] = share._replace(is_active=True)
        if name in request.wings:
            named.append(wing)
    if request.archive is not None:
        for wing in named or chosen:
            chosen[wing] = chosen[wing]._replace(has_archive=bool(request.archive))
    if chosen == before and not request.again:
        return
    with ledger.writing():
        shares.drop_all(ledger)
        for wing, share in chosen.items():
            old = known.get(wing)
            has_grown = (
                not old or share.is_active > old.is_active or share.has_archive > old.has_archive
            )
            is_fresh = share.is_active and (has_grown or request.again)
            shares.store(ledger, share._replace(cursor="") if is_fresh else share)
            if is_fresh:
                shares.queue_wing(ledger, wing)


def _stop_lost_wings(ledger: Ledger, server: Server, progress: Progress) -> None:
    """Stop sharing the wings to which our role no longer has access, with a warning."""
    allowed = {wing.id for wing in server.wings()}
    for share in shares.all_shares(ledger):
        if share.is_active and share.server_wing not in allowed:
            with ledger.writing():
                shares.store(ledger, share._replace(is_active=False))
            name = wings.wing_name(ledger, share.wing)
            progress.warn(f"Your role no longer has {name} at {server.place}, so it is not shared.")


def _sync_lock(config: Config) -> AbstractContextManager[int]:
    """Hold the lock that lets only one sync of a palace run at a time."""
    busy = LedgerBusyError(f"Another sync of {config.palace} is running; try again later.")
    return locks.holding(platform.join(config.palace, "sync.lock"), _LOCK_TIMEOUT, busy)


def send_waiting(config: Config) -> str | None:
    """Sync if changes such as deletions are waiting, and return a warning if that fails."""
    with open_for_reading(config.palace) as ledger:
        if not shares.count_waiting(ledger):
            return None
    try:
        sync(config, SyncRequest(), False, Progress())
    except PalaceError as error:
        return f"The sync server keeps its copy until `mempalace sync` reaches it. {error}"
    return None
