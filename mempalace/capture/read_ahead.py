"""Has child processes read and screen a large mine's transcripts, while this one stores them.

The children only read. A batch that comes late, or not at all, is read here instead.
"""

import gc
import os
import pickle
import sys
from collections.abc import Container, Iterator
from contextlib import ExitStack, suppress
from typing import IO, Any, NamedTuple

from mempalace.agents import registry
from mempalace.capture.mine_saver import MineSaver
from mempalace.capture.save import Batch
from mempalace.core import platform, processes
from mempalace.core.config import Config, keep_numpy_to_one_thread
from mempalace.store import sources
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_reading

_MIN_UNSAVED_BYTES = 4_000_000  # for fewer, starting children costs more than it saves
_MAX_CHILDREN = 2  # filing is half of the work, so more would only wait
_PIPE_SIZE = 1 << 20  # whole batches fit, so that reading one never waits for its writer


class _Item(NamedTuple):
    """A batch that a child has read from one of a transcript's files."""

    number: int  # the transcript's place in the order of saving
    path: str = ""
    batch: Batch | None = None


class _Child:
    """The pipe from one child process, which sends its batches in order."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._next = _Item(-1)

    def take_batches(self, number: int, path: str, taken: Container[str]) -> Iterator[Batch]:
        """Yield the batches of lines that this child process has read from one file.

        Batches of earlier transcripts, and of the files already `taken`, are discarded.
        """
        stored = None
        while self._next.number <= number:
            is_wanted = self._next.number == number and self._next.path == path
            if self._next.number == number and not is_wanted and self._next.path not in taken:
                return
            if is_wanted and (batch := self._next.batch):
                if stored:  # the child does not know the row that the first batch made
                    batch.cursor.id, batch.cursor.loaded_as = stored.id, stored.loaded_as
                self._next = _Item(number, path)
                stored = batch.cursor
                yield batch
            try:
                self._next = _Item(*pickle.load(self._pipe))
            except (EOFError, pickle.UnpicklingError):
                self._next = _Item(sys.maxsize)


class ReadAhead(ExitStack):
    """The child processes that read ahead. `sizes` has the transcripts in the order of saving."""

    def __init__(
        self, ledger: Ledger, config: Config, sizes: dict[str, int], refills: bool, scoped: bool
    ) -> None:
        super().__init__()
        self._assigned: dict[str, tuple[int, _Child]] = {}
        self._taken: set[str] = set()
        unsaved = {
            path: size - sources.load_cursor(ledger, path).offset for path, size in sizes.items()
        }
        if sum(unsaved.values()) <= _MIN_UNSAVED_BYTES:
            return
        numbered = list(enumerate(path for path in unsaved if unsaved[path] > 0))
        count = min((os.cpu_count() or 1) - 1, _MAX_CHILDREN)
        for first in range(count):
            with suppress(OSError):
                self._start_child(config, numbered[first::count], refills, scoped)

    def take_batches(self, path: str, transcript: str) -> Iterator[Batch]:
        """Yield the batches that a child has read from one of a transcript's files."""
        # A file's batches are given only once: after a refused one, the rest would leave a gap.
        if transcript in self._assigned and path not in self._taken:
            self._taken.add(path)
            number, child = self._assigned[transcript]
            yield from child.take_batches(number, path, self._taken)

    def _start_child(self, config: Config, share: list[tuple[int, str]], *options: bool) -> None:
        """Start a child process, and send it its share of the numbered transcripts."""
        process: Any = self.enter_context(processes.start_module(__name__))
        self.callback(process.kill)
        pickle.dump((config, share, *options), process.stdin)
        process.stdin.close()
        child = _Child(process.stdout)
        self._assigned |= {path: (number, child) for number, path in share}


def _read_share(
    config: Config, share: list[tuple[int, str]], refills: bool, scoped: bool
) -> Iterator[_Item]:
    """Read and screen a child's share of the transcripts. This runs in the child."""
    with open_for_reading(config.palace) as ledger:
        saver = MineSaver(ledger, config, refills=refills, scoped=scoped)
        for number, transcript in share:
            with suppress(OSError):
                main = registry.DEFAULT.history(transcript)
                if saver.reason_to_skip(main):
                    continue
                for path in saver.changed_files(main):
                    if history := main.conversation_in(path):
                        for batch in saver.read_batches(history, main):
                            yield _Item(number, path, batch)


if __name__ == "__main__":
    platform.widen(sys.stdout, _PIPE_SIZE)
    gc.set_threshold(50_000)
    keep_numpy_to_one_thread()
    for item in _read_share(*pickle.load(sys.stdin.buffer)):
        # Here the class is in `__main__`, where the parent could not find it.
        sys.stdout.buffer.write(pickle.dumps(tuple(item)))
        sys.stdout.buffer.flush()
