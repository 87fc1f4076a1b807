"""Has child processes read and screen a backfill's transcripts, while this one files them.

They only read. A batch that comes late, or not at all, is read here as it would have been anyway.
"""

from __future__ import annotations

import gc
import os
import pickle
import sys
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any

from mempalace.agents import registry
from mempalace.capture.mine_saver import MineSaver
from mempalace.capture.save import Batch
from mempalace.core import platform, processes
from mempalace.core.config import Config, keep_numpy_to_one_thread
from mempalace.store import sources
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_reading

_WORTH_IT = 4_000_000  # unsaved bytes
_MOST_CHILDREN = 2  # filing is half of the work, so more would only wait
_PIPE_SIZE = 1 << 20  # whole batches fit, so that reading one never waits for its writer

# A transcript's number, one of its files, and a batch of that.
_Item = tuple[int, str, Batch | None]


class _Child:
    def __init__(self, items: IO[bytes]) -> None:
        self._items = items
        self._next: _Item = (-1, "", None)

    def batches(self, number: int, path: str, given: Container[str]) -> Iterator[Batch]:
        """What is left of earlier transcripts, and of the files `given`, is passed over."""
        stored = None
        while self._next[0] <= number:
            is_wanted = self._next[:2] == (number, path)
            if self._next[0] == number and not is_wanted and self._next[1] not in given:
                return
            if is_wanted and (batch := self._next[2]):
                if stored:  # the child does not know the row that the first batch made
                    batch.cursor.id, batch.cursor.loaded_as = stored.id, stored.loaded_as
                self._next, stored = (number, path, None), batch.cursor
                yield batch
            try:
                self._next = pickle.load(self._items)
            except (EOFError, pickle.UnpicklingError):
                self._next = (sys.maxsize, "", None)


class ReadAhead(ExitStack):
    """`sizes` has the transcripts in the order in which they will be saved."""

    def __init__(
        self, ledger: Ledger, config: Config, sizes: dict[str, int], refills: bool, scoped: bool
    ) -> None:
        super().__init__()
        self._turns: dict[str, tuple[int, _Child]] = {}
        self._given: set[str] = set()
        unsaved = {
            path: size - sources.load_cursor(ledger, path).offset for path, size in sizes.items()
        }
        numbered = list(enumerate(path for path in unsaved if unsaved[path] > 0))
        count = min((os.cpu_count() or 1) - 1, _MOST_CHILDREN)
        for first in range(count if sum(unsaved.values()) > _WORTH_IT else 0):
            with suppress(OSError):
                self._start(config, numbered[first::count], refills, scoped)

    def batches(self, path: str, transcript: str) -> Iterator[Batch]:
        """Each file's are given once: after one that was refused, the rest would leave a gap."""
        if transcript in self._turns and path not in self._given:
            self._given.add(path)
            number, child = self._turns[transcript]
            yield from child.batches(number, path, self._given)

    def _start(self, config: Config, share: Sequence[tuple[int, str]], *options: bool) -> None:
        process: Any = self.enter_context(processes.start_module(__name__))
        self.callback(process.kill)
        pickle.dump((config, share, *options), process.stdin)
        process.stdin.close()
        child = _Child(process.stdout)
        self._turns |= {path: (number, child) for number, path in share}


def _items(
    config: Config, share: Sequence[tuple[int, str]], refills: bool, scoped: bool
) -> Iterator[_Item]:
    with open_for_reading(config.palace) as ledger:
        saver = MineSaver(ledger, config, refills=refills, scoped=scoped)
        for number, transcript in share:
            with suppress(OSError):
                main = registry.DEFAULT.history(transcript)
                for path in () if saver.refusal(main) else saver.changed_files(main):
                    if history := main.conversation_in(path):
                        yield from ((number, path, each) for each in saver.batches(history, main))


if __name__ == "__main__":
    platform.widen(sys.stdout, _PIPE_SIZE)
    gc.set_threshold(50_000)
    keep_numpy_to_one_thread()
    for item in _items(*pickle.load(sys.stdin.buffer)):
        sys.stdout.buffer.write(pickle.dumps(item))
        sys.stdout.buffer.flush()
