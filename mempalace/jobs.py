"""The work of our child processes: `python -m mempalace.jobs JOB PALACE ARGUMENT`."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from mempalace import failures, processes
from mempalace.config import Config
from mempalace.errors import ModelUnavailableError, describe
from mempalace.indexer import Indexer
from mempalace.ingest import Saver
from mempalace.intake.discovery import CONVOS
from mempalace.ledger import shares
from mempalace.ledger.connection import open_for_reading, open_for_writing
from mempalace.ledger.vectors import count_pending
from mempalace.locks import MineAlreadyRunningError
from mempalace.mining import MineReport, mine
from mempalace.progress import Progress
from mempalace.vectors import upkeep
from mempalace.wording import counted

_STEP = "background"
_CHECKPOINT_SECONDS = 3.0
_CHECKPOINT_PATIENCE = 2.0


def checkpoint(config: Config, transcript: str) -> str:
    """Save and embed for a few seconds, and give the line that the user sees."""
    with open_for_writing(config, _CHECKPOINT_PATIENCE) as ledger:
        Saver(ledger, config).save(transcript)
        indexer = Indexer(ledger, config, Progress(), foreground=False)
        try:
            indexer.run(_CHECKPOINT_SECONDS)
        except MineAlreadyRunningError:
            return "saved; a running mine is making it searchable by meaning."
        except ModelUnavailableError as error:
            return f"saved, and searchable by keyword. {error}"
        left, is_shared = indexer.pending, config.sync_url and shares.exist(ledger)
        if left or is_shared or upkeep.is_behind(ledger, config):
            processes.mine_in_background(config)
    if left:
        return f"saved; embedding {counted(left, 'drawer')} in the background."
    return "saved, and searchable by meaning."


def background(palace: str, slot: int | None) -> None:
    """Serve requests and embed, at low priority, until there is nothing left."""
    os.nice(19)
    while slot is not None:
        config = Config(palace)  # read again, for an exclusion made meanwhile
        could_embed = _serve(config, processes.take_requests(config))
        os.close(slot)
        # A hook that found the slot taken has left its work to us.
        with open_for_reading(palace) as ledger:
            has_drawers = could_embed and count_pending(ledger, config.embed_everything)
        if not has_drawers and not processes.request_files(config):
            return
        slot = processes.claim_background_slot(config)


def _serve(config: Config, requests: list[str]) -> bool:
    """False if the drawers that are left cannot be embedded by us."""
    from mempalace.digests.keeping import compress  # a checkpoint has no use for it

    reports: list[MineReport] = []
    if transcripts := [request for request in requests if os.path.isfile(request)]:
        reports.append(mine(config, transcripts, mode=CONVOS, embed=False, automatic=True))
    if processes.EVERYTHING in requests:
        reports.append(mine(config, embed=False, automatic=True))
    errors = [error for report in reports for error in report.failed.values()]
    if errors:
        failures.tell_later(
            _STEP, f"could not save {counted(len(errors), 'transcript')}. {errors[0]}"
        )
    _sync(config)
    compress(config, Progress())
    could_embed = False
    with (
        open_for_writing(config) as ledger,
        suppress(MineAlreadyRunningError, ModelUnavailableError),
    ):
        indexer = Indexer(ledger, config, Progress(), foreground=False)
        indexer.run()
        could_embed = True
    if could_embed and indexer.embedded:
        _sync(config)  # for the vectors
    if not errors:
        failures.resolved(_STEP)
    return could_embed


def _sync(config: Config) -> None:
    from mempalace.sync.syncing import after_mine

    after_mine(config, False, Progress())


def main(job: str, palace: str, argument: str) -> int:
    try:
        if job == "checkpoint":
            print(checkpoint(Config(palace), argument))
        else:
            background(palace, int(argument))
    except Exception as error:  # noqa: BLE001
        print(describe(error), file=sys.stderr)
        if job != "checkpoint":
            failures.tell_later(_STEP, f"the background mine failed. {describe(error)}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
