"""The detached mine: it serves the hooks' requests, and ends when its work does."""

import os
from contextlib import suppress

from mempalace import failure_log
from mempalace.agents import session_files
from mempalace.capture.discovery import Mode
from mempalace.capture.mining import mine
from mempalace.capture.reread import reread
from mempalace.capture.results import MineReport
from mempalace.core import processes
from mempalace.core.config import Config
from mempalace.core.errors import ModelUnavailableError, describe
from mempalace.core.locks import MineAlreadyRunningError
from mempalace.core.progress import Progress
from mempalace.core.wording import counted
from mempalace.digests.compress import compress
from mempalace.store.opening import open_for_reading, open_for_writing
from mempalace.store.vectors import count_pending
from mempalace.transfer.sync.syncing import sync_after_mine
from mempalace.vectors.indexer import Indexer

_STEP = "background"


class _Notices(Progress):
    """Leaves what the indexer has to say for the next hook to show."""

    def __init__(self, palace: str) -> None:
        self._palace = palace

    def tell(self, text: str) -> None:
        failure_log.leave_notice("model", failure_log.with_palace_named(text, self._palace))

    warn = tell


def run(palace: str, slot: int) -> int:
    """Run the background mine, holding the lock that it inherited, and return the exit status."""
    try:
        _serve_until_done(palace, slot)
    except Exception as error:  # noqa: BLE001
        _report_failure(palace, f"the background mine failed. {describe(error)}")
        return 1
    return 0


def _report_failure(palace: str, text: str) -> None:
    """Log a failure, for the next hook that can show it to the user."""
    failure_log.tell_later(_STEP, failure_log.with_palace_named(text, palace))


def _serve_until_done(palace: str, slot: int | None) -> None:
    """Mine what the hooks have asked for and embed it, again and again until nothing is left."""
    while slot is not None:
        config = Config(palace)  # read again, for an exclusion made meanwhile
        config.is_unattended = True
        could_embed = _serve_requests(config, processes.take_requests(config))
        os.close(slot)
        # A hook that found the slot taken has left its work to us.
        with open_for_reading(palace) as ledger:
            has_drawers = could_embed and count_pending(ledger, config.embed_everything)
        if not has_drawers and not processes.request_files(config):
            return
        slot = processes.claim_background_slot(config)


def _serve_requests(config: Config, requests: list[str]) -> bool:
    """Mine what the hooks asked for, then sync, digest and embed. False if it cannot embed."""
    reports: list[MineReport] = []
    if transcripts := [request for request in requests if session_files.exists(request)]:
        reports.append(mine(config, transcripts, mode=Mode.CONVOS, embed=False, automatic=True))
    if processes.EVERYTHING in requests:
        reports.append(mine(config, embed=False, automatic=True))
    errors = [error for report in reports for error in report.failed.values()]
    if errors:
        failed = counted(len(errors), "transcript")
        _report_failure(config.palace, f"could not save {failed}. {errors[0]}")
    with open_for_writing(config) as ledger:
        reread(ledger, config, Progress())
    sync_after_mine(config, False, Progress())
    compress(config, Progress())
    could_embed = False
    with (
        open_for_writing(config) as ledger,
        suppress(MineAlreadyRunningError, ModelUnavailableError),
    ):
        indexer = Indexer(ledger, config, _Notices(config.palace), foreground=False)
        indexer.run()
        could_embed = True
    if could_embed and indexer.embedded:
        sync_after_mine(config, False, Progress())  # for the vectors
    if not errors:
        failure_log.clear_notices(_STEP)
    return could_embed
