"""Answers the prompt hooks of a palace, from a thread of a process that keeps the model loaded."""

from __future__ import annotations

import json
import os
import socket
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

import psutil

from mempalace import failure_log
from mempalace.core import clock, platform
from mempalace.core.config import Config, Moment
from mempalace.core.errors import PalaceError
from mempalace.core.files import make_private_folder
from mempalace.recall.unasked import giving, warm
from mempalace.recall.unasked.situation import RecallTrigger
from mempalace.search.meaning import MeaningIndex
from mempalace.store.opening import open_snapshot

_RETRY = 20.0  # seconds, until a palace that has no vectors yet is looked at again


@contextmanager
def serving(config: Config, index: MeaningIndex) -> Iterator[None]:
    """Enter this before other threads start, since it changes folder for a moment."""
    with ExitStack() as stack:
        if Moment.PROMPT in config.recall_moments and os.path.isdir(config.home):
            with suppress(OSError):  # hooks then go by keyword
                listener = stack.enter_context(_bound(config))
                Thread(target=_serve, args=(listener, config, index), daemon=True).start()
        yield


@contextmanager
def _bound(config: Config) -> Iterator[socket.socket]:
    folder, name = warm.folder_of(config), warm.name_of(config, os.getpid())
    with socket.socket(fileno=platform.local_socket().detach()) as listener:
        make_private_folder(folder)
        for other in os.listdir(folder):
            if other == name or not _is_running(other.rpartition("-")[2]):
                os.unlink(platform.join(folder, other))
        with warm.within(folder):
            listener.bind(name)
        try:
            yield listener
        finally:
            with suppress(OSError):
                os.unlink(platform.join(folder, name))


def _is_running(process: str) -> bool:
    return process in map(str, psutil.pids())


def _serve(listener: socket.socket, config: Config, index: MeaningIndex) -> None:
    """Until it listens, a hook is refused at once and need not wait for the model."""
    while not _is_warm(config, index):
        time.sleep(_RETRY)
    with suppress(OSError):  # closed, as the process ends
        listener.listen()
        while True:
            with listener.accept()[0] as line:
                _answer(line, config, index)


def _is_warm(config: Config, index: MeaningIndex) -> bool:
    with suppress(PalaceError, OSError), open_snapshot(config.palace, catch_up=False) as ledger:
        # The second comparison keeps the vectors in memory.
        return all(index.compare(ledger, "ready", []) for _ in range(2))
    return False


def _answer(line: socket.socket, config: Config, index: MeaningIndex) -> None:
    try:
        line.settimeout(warm.PATIENCE)
        line.sendall(warm.GREETING)
        with line.makefile("rb") as request:
            occasion = RecallTrigger(**json.loads(request.readline(warm.LONGEST_MESSAGE)))
        current = Config(config.palace)
        with open_snapshot(config.palace, catch_up=False) as ledger:
            items = giving.find(ledger, current, occasion, clock.now(), index)
        line.sendall(json.dumps({"items": [[each.text, *each.drawers] for each in items]}).encode())
    except (PalaceError, OSError):
        pass  # the hook tries by keyword
    except Exception:  # noqa: BLE001
        failure_log.log("recall", traceback.format_exc())
