"""Answers the prompt hooks of a palace, from a thread of a process that keeps the model loaded."""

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
from mempalace.recall.unasked import injection, prompt_client
from mempalace.recall.unasked.state import RecallTrigger
from mempalace.search.meaning import MeaningIndex
from mempalace.store.opening import open_snapshot

_RETRY = 20.0  # seconds, until a palace that has no vectors yet is looked at again


@contextmanager
def serving(config: Config, index: MeaningIndex) -> Iterator[None]:
    """Answer prompt hooks from a background thread, for the length of a `with` block.

    Enter this before other threads start, since it changes the working folder for a moment.
    """
    with ExitStack() as stack:
        if Moment.PROMPT in config.recall_moments and os.path.isdir(config.home):
            with suppress(OSError):  # hooks then search by keyword
                listener = stack.enter_context(_bound_socket(config))
                Thread(target=_serve, args=(listener, config, index), daemon=True).start()
        yield


@contextmanager
def _bound_socket(config: Config) -> Iterator[socket.socket]:
    """Bind this process's socket, after removing those of dead servers, and remove it on exit."""
    folder = prompt_client.socket_folder(config)
    name = prompt_client.socket_name(config, os.getpid())
    with platform.local_socket() as listener:
        make_private_folder(folder)
        for other in os.listdir(folder):
            if other == name or not _is_running(other.rpartition("-")[2]):
                os.unlink(platform.join(folder, other))
        with prompt_client.working_in(folder):
            listener.bind(name)
        try:
            yield listener
        finally:
            with suppress(OSError):
                os.unlink(platform.join(folder, name))


def _is_running(process: str) -> bool:
    """True if a process with this id exists."""
    return process in map(str, psutil.pids())


def _serve(listener: socket.socket, config: Config, index: MeaningIndex) -> None:
    """Load the embedding model, and then answer prompt hooks on the socket until it is closed.

    While the model loads, a hook's connection is refused, so that the hook need not wait.
    """
    while not _warm_up(config, index):
        time.sleep(_RETRY)
    with suppress(OSError):  # closed, as the process ends
        listener.listen()
        while True:
            with listener.accept()[0] as connection:
                _answer(connection, config, index)


def _warm_up(config: Config, index: MeaningIndex) -> bool:
    """Load the model and the vectors, and return True if search by meaning now works."""
    with suppress(PalaceError, OSError), open_snapshot(config.palace, catch_up=False) as ledger:
        # The second comparison keeps the vectors in memory.
        return all(index.compare(ledger, "ready", []) for _ in range(2))
    return False


def _answer(connection: socket.socket, config: Config, index: MeaningIndex) -> None:
    """Read one hook's request from a connection, and send back the items to recall."""
    try:
        connection.settimeout(prompt_client.PATIENCE)
        connection.sendall(prompt_client.GREETING)
        with connection.makefile("rb") as request:
            trigger = RecallTrigger(**json.loads(request.readline(prompt_client.LONGEST_MESSAGE)))
        current = Config(config.palace)
        with open_snapshot(config.palace, catch_up=False) as ledger:
            items = injection.find_items(ledger, current, trigger, clock.now(), index)
        connection.sendall(json.dumps({"items": items}).encode())
    except (PalaceError, OSError):
        pass  # the hook tries by keyword
    except Exception:  # noqa: BLE001
        failure_log.log("recall", traceback.format_exc())
