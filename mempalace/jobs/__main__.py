"""Runs a job in a child process: `python -m mempalace.jobs JOB PALACE ARGUMENT`.

A hook waits for the checkpoint, so the other jobs import their large parts on use.
"""

import gc
import sys

from mempalace.agents import registry
from mempalace.capture.save import Saver
from mempalace.conversation.cursor import SourceKind
from mempalace.core import platform, processes
from mempalace.core.commands import adapt_advice
from mempalace.core.config import Config, keep_numpy_to_one_thread
from mempalace.core.errors import ModelUnavailableError, describe
from mempalace.core.locks import MineAlreadyRunningError
from mempalace.core.progress import Progress
from mempalace.core.wording import counted
from mempalace.store import shares, sources
from mempalace.store.opening import open_for_writing
from mempalace.vectors import index_maintenance
from mempalace.vectors.indexer import Indexer

_CHECKPOINT_SECONDS = 3.0
_CHECKPOINT_PATIENCE = 2.0


def checkpoint(config: Config, transcript: str) -> str:
    """Save a transcript, embed for a few seconds, and return the line that the user sees."""
    with open_for_writing(config, _CHECKPOINT_PATIENCE) as ledger:
        if sources.load_cursor(ledger, transcript).kind != SourceKind.TRANSLATED:
            Saver(ledger, config).save(registry.DEFAULT.history(transcript))
        indexer = Indexer(ledger, config, Progress(), foreground=False)
        try:
            indexer.run(_CHECKPOINT_SECONDS)
        except MineAlreadyRunningError:
            return "saved; a running mine is making it searchable by meaning."
        except ModelUnavailableError as error:
            return adapt_advice(f"saved, and searchable by keyword. {error}", config.named_palace)
        left = indexer.pending
        needs_sync = config.sync_url and shares.exist(ledger)
        has_work = left or needs_sync or sources.any_due(ledger)
        if has_work or index_maintenance.is_behind(ledger, config):
            processes.mine_in_background(config)
    if left:
        return f"saved; embedding {counted(left, 'drawer')} in the background."
    return "saved, and searchable by meaning."


def main(job: str, palace: str, argument: str = "") -> int:
    """Run the job `background`, `learn`, `tidy` or `checkpoint`, and return the exit status."""
    keep_numpy_to_one_thread()
    platform.prepare_streams()
    if job == "background":
        from mempalace.jobs import background

        return background.run(palace, platform.inherited(int(argument)))
    if job == "learn":
        from mempalace.jobs import learning

        return learning.run(palace)
    if job == "tidy":
        from mempalace.capture.mining import tidy

        config = Config(palace)
        with open_for_writing(config) as ledger:
            tidy(ledger, config)  # if this fails, `doctor` says so and the next mine goes on
        return 0
    gc.disable()  # a checkpoint is over before its garbage matters
    try:
        print(checkpoint(Config(palace), argument))
    except Exception as error:  # noqa: BLE001
        print(describe(error), file=sys.stderr)
        return 1
    gc.freeze()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
