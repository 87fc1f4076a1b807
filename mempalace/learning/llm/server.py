"""Starts and stops the model's server. A pid alone never identifies it, since pids are reused."""

import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from mempalace.core import locks, platform
from mempalace.core.config import Config, child_environment
from mempalace.core.errors import ConfigError, LanguageModelError
from mempalace.core.files import encode_json, open_private, read_json_object, write_atomically
from mempalace.core.wording import printable
from mempalace.learning.llm import settings
from mempalace.learning.llm.client import ModelClient
from mempalace.learning.llm.settings import HOST, ModelSettings

_MARK = "MEMPALACE_LLM_RUN"  # marks the server and its descendants, in their environment
_POLL = 0.1
_STOP_PATIENCE = 20
_LOG_LIMIT = 5_000_000


@dataclass(frozen=True)
class ServerStatus:
    """The state of the model's server. `pid` is set only for ours; another's may be `ready` too."""

    running: bool
    ready: bool
    pid: int | None
    url: str
    log: str | None


class ModelServer:
    """The local language model's server, as `Palace.llm`. A user has one, whatever the palace."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: subprocess.Popen[bytes] | None = None
        self._state = platform.join(config.home, "llm.json")
        self._lock = platform.join(config.home, "llm.lock")
        self._log = platform.join(config.home, "llm.log")

    def status(self) -> ServerStatus:
        """Report whether our server runs, and whether the configured endpoint answers."""
        chosen = settings.load_server(self._config)
        leader = self._main_process()
        may_be_up = leader or not chosen.command
        is_up = may_be_up and ModelClient(chosen, self._config.llm_key).is_ready()
        log = self._log if chosen.command else None
        return ServerStatus(
            bool(leader), bool(is_up), leader.pid if leader else None, chosen.url, log
        )

    def is_running(self) -> bool:
        """True if the server that we started is still alive."""
        return bool(self._main_process())

    def start(self) -> bool:
        """Start the server and wait until it is ready. False if it was running already."""
        chosen = settings.load_server(self._config)
        if not chosen.command:
            raise ConfigError(
                f'"llm" in {self._config.file} names a server that someone else runs; '
                'give it a "preset" or "command" to have one started.'
            )
        busy = LanguageModelError("Another process is starting the server; try again later.")
        with locks.holding(self._lock, chosen.start_timeout, busy):
            if self._main_process():
                self._wait_until_ready(chosen)
                return False
            self._stop_processes()  # what a crashed one left behind may hold the port
            try:
                self._launch(chosen)
                self._wait_until_ready(chosen)
                self._require_loopback(chosen)
            except BaseException:
                self._stop_processes()
                raise
        return True

    def stop(self) -> bool:
        """Stop the server and its descendants. False if it was not running."""
        return self._stop_processes()

    def restart(self) -> None:
        """Check the settings, then stop the language model's server and start it again."""
        settings.load_server(self._config)  # so that faulty settings do not stop a running server
        self.stop()
        self.start()

    def _launch(self, chosen: ModelSettings) -> None:
        """Start the server's program detached, and record how to recognize its process."""
        program = shutil.which(chosen.command[0])
        if not program:
            raise LanguageModelError(
                f"There is no program {chosen.command[0]!r}; install it, or give its path in "
                f'the "command" of "llm" in {self._config.file}.'
            )
        try:
            socket.create_server((HOST, chosen.port)).close()
        except OSError:
            raise LanguageModelError(
                f'Port {chosen.port} is in use; free it, or set another "port" for "llm" in '
                f"{self._config.file}."
            ) from None
        if os.path.exists(self._log) and os.path.getsize(self._log) > _LOG_LIMIT:
            platform.replace(self._log, f"{self._log}.1")
        mark = secrets.token_hex(16)
        write_atomically(self._state, encode_json({"mark": mark}))
        with open(self._log, "ab", opener=open_private) as log:
            self._child = platform.start_detached(
                [platform.abspath(program), *chosen.command[1:]],
                cwd=self._config.home,
                env=child_environment() | {_MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        began = psutil.Process(self._child.pid).create_time()
        write_atomically(
            self._state, encode_json({"mark": mark, "pid": self._child.pid, "began": began})
        )

    def _wait_until_ready(self, chosen: ModelSettings) -> None:
        """Wait until the server answers, and raise if it ends or takes too long."""
        client = ModelClient(chosen, self._config.llm_key)
        deadline = time.monotonic() + chosen.start_timeout
        while not client.is_ready():
            if not self._main_process():
                raise LanguageModelError(
                    f"{chosen.command[0]} ended before it was ready ({self._last_log_line()}); "
                    f"see {self._log}."
                )
            if time.monotonic() > deadline:
                raise LanguageModelError(
                    f"{chosen.command[0]} was not ready on port {chosen.port} after "
                    f'{chosen.start_timeout} s; see {self._log}, or raise "start_timeout".'
                )
            time.sleep(_POLL)

    def _require_loopback(self, chosen: ModelSettings) -> None:
        """Raise if the server listens on an address that other machines can reach."""
        for process in self._all_processes():
            with suppress(psutil.Error):
                for link in process.net_connections("tcp"):
                    is_its_port = (
                        link.status == psutil.CONN_LISTEN and link.laddr.port == chosen.port
                    )
                    if is_its_port and not settings.is_loopback(link.laddr.ip):
                        raise LanguageModelError(
                            f"{chosen.command[0]} listened on {link.laddr.ip}, which others can "
                            "reach, so it was stopped; pass it {host} in its command."
                        )

    def _last_log_line(self) -> str:
        """Read the last line of the server's log."""
        with open(self._log, "rb") as log:
            log.seek(max(0, os.path.getsize(self._log) - 2000))
            lines = printable(log.read().decode(errors="replace")).strip().splitlines()
        return lines[-1][-200:] if lines else "it printed nothing"

    def _stop_processes(self) -> bool:
        """Terminate, and if need be kill, all the server's processes. True if it was running."""
        was_running = self.is_running()
        family = self._all_processes()
        for signal, patience in (("terminate", _STOP_PATIENCE), ("kill", 5)):
            for process in family:
                with suppress(psutil.Error):
                    getattr(process, signal)()
            deadline = time.monotonic() + patience
            while (family := set(filter(_is_alive, family))) and time.monotonic() < deadline:
                time.sleep(_POLL / 2)
        if self._child:
            self._child.poll()
        with suppress(FileNotFoundError):
            os.unlink(self._state)
        return was_running

    def _main_process(self) -> psutil.Process | None:
        """Find the server process that we started, by its start time or its environment's token.

        Either may fail: setting the clock moves the time, and a server may overwrite its
        environment.
        """
        with suppress(psutil.Error, ConfigError, KeyError, TypeError, ValueError):
            state = read_json_object(self._state)
            process = psutil.Process(state["pid"])
            is_ours = process.create_time() == state["began"] or _has_mark(process, state["mark"])
            return process if is_ours and _is_alive(process) else None
        return None

    def _all_processes(self) -> set[psutil.Process]:
        """Find the server's process, its descendants, and others that inherited its token."""
        family: set[psutil.Process] = set()
        with suppress(psutil.Error):
            if leader := self._main_process():
                family |= {leader, *leader.children(recursive=True)}
        with suppress(ConfigError):
            if mark := read_json_object(self._state).get("mark"):
                family.update(each for each in psutil.process_iter() if _has_mark(each, mark))
        return family


def _has_mark(process: psutil.Process, mark: str) -> bool:
    """True if a process's environment shows that it came from this start of the server."""
    with suppress(psutil.Error, OSError):
        return process.environ().get(_MARK) == mark
    return False


def _is_alive(process: psutil.Process) -> bool:
    """True if a process runs and is no zombie."""
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
