"""The parent's handle on an index in its child process. Every call has a timeout."""

import os
import pickle
import subprocess
import weakref
from contextlib import suppress
from threading import RLock
from typing import Any

from mempalace.core import platform, processes
from mempalace.core.config import Config
from mempalace.core.errors import IndexFailedError
from mempalace.core.hashing import digest
from mempalace.vectors.contract import Place
from mempalace.vectors.folder import IndexFolder

_CLOSE_PATIENCE = 20.0


class IndexChild:
    """A handle on the child process that runs a vector index.

    The child shares `lock`, a locked descriptor, and so holds it for as long as it lives. It may
    write files of up to `cap` bytes. With `gives_way`, it ends when a writer wants the index.
    """

    def __init__(
        self, config: Config, backend: str, dimension: int, lock: int, cap: int, gives_way: bool
    ) -> None:
        self.maintenance_kinds: list[str] | None = None
        self._call_lock = RLock()  # searches on several threads share one child
        self._timeout = config.index_timeout
        self._process = processes.start_module("mempalace.vectors.worker", lock)
        if config.is_unattended:
            with suppress(OSError):  # it has ended already
                platform.lower_priority(self._process.pid)
        self._finalizer = weakref.finalize(self, _stop_process, self._process)
        owner = os.fsencode(platform.machine_name() + config.palace)
        name = f"mempalace-{digest(owner, 8).hex()}"
        place = Place(IndexFolder(config.palace).live, name, dimension, config.index_url)
        self._send((config.palace, backend, place, cap, gives_way))

    @property
    def is_running(self) -> bool:
        """True if the index's child process has not ended."""
        return self._process.poll() is None

    def is_ready(self) -> bool:
        """True if the child has opened the index, which takes over a second. Does not wait."""
        if self.maintenance_kinds is None and platform.is_readable(self._answers.fileno(), 0):
            self.wait()
        return self.maintenance_kinds is not None

    def wait(self) -> list[str]:
        """Wait until the child has opened the index, and list the maintenance that it offers."""
        if self.maintenance_kinds is None:
            self.maintenance_kinds = list(self._receive(self._timeout))
        return self.maintenance_kinds

    def call(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        """Call a method of the index in the child. A failure or timeout ends the child."""
        with self._call_lock:
            if not self._finalizer.alive:
                raise IndexFailedError("its process has ended")
            self.wait()
            self._send((method, arguments))
            return self._receive(timeout or self._timeout)

    def close(self) -> bool:
        """Stop the child, and return True if it ended cleanly."""
        with self._call_lock:
            self._finalizer()
        return self._process.returncode == 0

    @property
    def _answers(self) -> Any:
        """The pipe on which the child answers."""
        return self._process.stdout

    def _send(self, message: object) -> None:
        """Write a pickled message to the child."""
        requests: Any = self._process.stdin
        try:
            if not platform.write_within(requests.fileno(), pickle.dumps(message), self._timeout):
                raise self._abort("it stopped reading")
        except (OSError, ValueError):
            raise self._abort("its process has ended") from None

    def _receive(self, timeout: float) -> Any:
        """Read the child's next answer, or raise IndexFailedError."""
        if not platform.is_readable(self._answers.fileno(), timeout):
            raise self._abort(f"it gave no answer in {timeout:g} s")
        try:
            is_ok, value = pickle.load(self._answers)
        except (EOFError, pickle.UnpicklingError):
            raise self._abort("its process has ended") from None
        if not is_ok:
            raise self._abort(value)
        return value

    def _abort(self, cause: str) -> IndexFailedError:
        """Kill the child, and return the error to raise."""
        self._process.kill()
        self.close()
        return IndexFailedError(cause)


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    """Close a child's input so that it ends, and kill it if it does not in time."""
    with suppress(OSError):
        if process.stdin:
            process.stdin.close()
    try:
        process.wait(_CLOSE_PATIENCE)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    if process.stdout:
        process.stdout.close()
