"""Has child processes read and screen a large mine's transcripts, while this one stores them.

The children only read. A batch that comes late, or not at all, is read here instead.
"""

import gc
import os
import pickle
import sys
from collections import Counter, deque
from collections.abc import Container, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import IO, Any, NamedTuple

from mempalace.agents import registry, setups
from mempalace.agents.contract import History, LiveAgent
from mempalace.agents.reading.followed import FollowedFile
from mempalace.agents.reading.translated import history_in
from mempalace.capture.mine_saver import MineSaver
from mempalace.capture.save import Batch
from mempalace.conversation.cursor import SourceKind
from mempalace.core import platform, processes
from mempalace.core.config import Config
from mempalace.core.errors import UnreadableError
from mempalace.store.opening import open_for_reading

_MIN_UNSAVED_BYTES = 4_000_000  # for fewer, starting children costs more than it saves
_MAX_CHILDREN = 2  # filing is half of the work, so more would only wait
_PIPE_SIZE = 1 << 20
_BATCHES_AHEAD = 12  # that a child may hold, so that it need not wait while a slow one is filed


class _Task(NamedTuple):
    """A transcript for a child to read."""

    number: int  # its place in the order of saving
    path: str
    agent: str


class _Item(NamedTuple):
    """A batch that a child has read from one of a transcript's files."""

    number: int
    path: str = ""
    batch: Batch | None = None
    skipped: Counter[str] | None = None  # the batch's unreadable records, by reason


class _Child:
    """The pipe from one child process, which sends its batches in order."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._next = _Item(-1)

    def take_batches(self, number: int, history: History, taken: Container[str]) -> Iterator[Batch]:
        """Yield the batches of lines that this child process has read from one file.

        Batches of earlier transcripts, and of the files already `taken`, are discarded.
        """
        path, stored = history.path, None
        while self._next.number <= number:
            is_wanted = self._next.number == number and self._next.path == path
            if self._next.number == number and not is_wanted and self._next.path not in taken:
                return
            if is_wanted and (batch := self._next.batch):
                if stored:  # the child does not know the row that the first batch made
                    batch.cursor.id, batch.cursor.loaded_as = stored.id, stored.loaded_as
                history.skipped.update(self._next.skipped)
                self._next = _Item(number, path)
                stored = batch.cursor
                yield batch
            try:
                self._next = pickle.load(self._pipe)
            except (EOFError, pickle.UnpicklingError):
                self._next = _Item(sys.maxsize)


class ReadAhead(ExitStack):
    """The child processes that read ahead. `unsaved` has each transcript's new bytes.

    It is in the order of saving. `agents` has the agent that listed a transcript, if one did.
    """

    def __init__(
        self,
        config: Config,
        unsaved: Mapping[str, int],
        agents: Mapping[str, LiveAgent],
        *options: bool,
    ) -> None:
        super().__init__()
        self._assigned: dict[str, tuple[int, _Child]] = {}
        self._taken: set[str] = set()
        if sum(unsaved.values()) <= _MIN_UNSAVED_BYTES:
            return
        tasks = [
            _Task(number, path, agents.get(path, registry.DEFAULT).name)
            for number, path in enumerate(filter(unsaved.get, unsaved))
        ]
        count = min((os.cpu_count() or 1) - 1, _MAX_CHILDREN)
        for first in range(count):
            with suppress(OSError):
                self._start_child(config, tasks[first::count], *options)

    def take_batches(self, history: History, transcript: str) -> Iterator[Batch]:
        """Yield the batches that a child has read from one of a transcript's files."""
        # A file's batches are given only once: after a refused one, the rest would leave a gap.
        if transcript in self._assigned and history.path not in self._taken:
            self._taken.add(history.path)
            number, child = self._assigned[transcript]
            yield from child.take_batches(number, history, self._taken)

    def _start_child(self, config: Config, share: list[_Task], *options: bool) -> None:
        """Start a child process, and send it its share of the numbered transcripts."""
        process: Any = self.enter_context(processes.start_module(__name__))
        self.callback(process.kill)
        pickle.dump((config, share, *options), process.stdin)
        process.stdin.close()
        child = _Child(process.stdout)
        self._assigned |= {task.path: (task.number, child) for task in share}


def _read_share(config: Config, share: list[_Task], refills: bool, scoped: bool) -> Iterator[_Item]:
    """Read and screen a child's share of the transcripts. This runs in the child."""
    with open_for_reading(config.palace) as ledger:
        saver = MineSaver(ledger, config, refills=refills, scoped=scoped)
        for task in share:
            saver.coverage = setups.config_for_agent(config, task.agent)
            with suppress(OSError, UnreadableError):  # which the parent meets too, and reports
                yield from _read_transcript(saver, task)


def _read_transcript(saver: MineSaver, task: _Task) -> Iterator[_Item]:
    """Read and screen one transcript and its subagents', unless only the parent can."""
    main = registry.live_agent(task.agent).history(task.path)
    if main.kind == SourceKind.TRANSCRIPT:
        main = history_in(task.path) or main
    is_for_parent = main.is_rewritten

    def known_folders() -> list[str]:
        """Give the transcript up, since the parent may add a folder before it gets there."""
        nonlocal is_for_parent
        is_for_parent = True
        return []

    if isinstance(main, FollowedFile):
        main.surroundings.folders = known_folders
    if is_for_parent or saver.reason_to_skip(main):
        return
    for path in saver.changed_files(main):
        if history := main.conversation_in(path):
            history.skipped.clear()
            for batch in saver.read_batches(history, main):
                if is_for_parent:
                    return
                yield _Item(task.number, path, batch, history.skipped)
                history.skipped.clear()


def serve() -> None:
    """Read the share that the parent names on stdin, and send its batches to stdout."""
    platform.widen(sys.stdout, _PIPE_SIZE)
    gc.set_threshold(50_000)  # a batch has many objects, and few cycles
    with ThreadPoolExecutor(1) as sender:
        sending: deque[Future[None]] = deque()
        for item in _read_share(*pickle.load(sys.stdin.buffer)):
            sending.append(sender.submit(_send, pickle.dumps(item, pickle.HIGHEST_PROTOCOL)))
            if len(sending) > _BATCHES_AHEAD:
                sending.popleft().result()


def _send(data: bytes) -> None:
    """Write to the parent, waiting until it has read enough."""
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    from mempalace.capture import read_ahead  # under the name by which pickle finds its classes

    read_ahead.serve()
