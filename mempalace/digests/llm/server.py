"""Starts and stops the model's server. A pid alone never identifies it, since pids are reused."""

from __future__ import annotations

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
from mempalace.digests.llm import settings
from mempalace.digests.llm.client import ModelClient
from mempalace.digests.llm.settings import HOST, ModelSettings

_MARK = "MEMPALACE_LLM_RUN"  # in the environment of all that one start gave rise to
_POLL = 0.1
_STOP_PATIENCE = 20
_LOG_LIMIT = 5_000_000


@dataclass(frozen=True)
class ServerStatus:
    """`pid` is that of the server that we started, if it runs. Another's may be `ready` too."""

    running: bool
    ready: bool
    pid: int | None
    url: str
    log: str | None


class ModelServer:
    """`Palace.llm`. There is one for the user, whatever the palace."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: subprocess.Popen[bytes] | None = None
        self._state, self._lock, self._log = (
            platform.join(config.home, name) for name in ("llm.json", "llm.lock", "llm.log")
        )

    def status(self) -> ServerStatus:
        chosen, leader = settings.load(self._config), self._leader()
        is_up = (leader or not chosen.command) and ModelClient(
            chosen, self._config.llm_key
        ).is_ready()
        log = self._log if chosen.command else None
        return ServerStatus(
            bool(leader), bool(is_up), leader.pid if leader else None, chosen.url, log
        )

    def is_running(self) -> bool:
        return bool(self._leader())

    def start(self) -> bool:
        """Return when it is ready. False if it was running already."""
        chosen = settings.load(self._config)
        if not chosen.command:
            raise ConfigError(
                f'"llm" in {self._config.file} names a server that someone else runs; '
                'give it a "preset" or "command" to have one started.'
            )
        busy = LanguageModelError("Another process is starting the server; try again later.")
        with locks.holding(self._lock, chosen.start_timeout, busy):
            if self._leader():
                self._wait_until_ready(chosen)
                return False
            self._end()  # what a crashed one left behind may hold the port
            try:
                self._launch(chosen)
                self._wait_until_ready(chosen)
                self._require_loopback(chosen)
            except BaseException:
                self._end()
                raise
        return True

    def stop(self) -> bool:
        """False if it was not running."""
        return self._end()

    def restart(self) -> None:
        settings.load(self._config)  # a fault in these must not cost a running server
        self.stop()
        self.start()

    def _launch(self, chosen: ModelSettings) -> None:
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
        client = ModelClient(chosen, self._config.llm_key)
        deadline = time.monotonic() + chosen.start_timeout
        while not client.is_ready():
            if not self._leader():
                raise LanguageModelError(
                    f"{chosen.command[0]} ended before it was ready ({self._last_words()}); "
                    f"see {self._log}."
                )
            if time.monotonic() > deadline:
                raise LanguageModelError(
                    f"{chosen.command[0]} was not ready on port {chosen.port} after "
                    f'{chosen.start_timeout} s; see {self._log}, or raise "start_timeout".'
                )
            time.sleep(_POLL)

    def _require_loopback(self, chosen: ModelSettings) -> None:
        for process in self._family():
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

    def _last_words(self) -> str:
        with open(self._log, "rb") as log:
            log.seek(max(0, os.path.getsize(self._log) - 2000))
            lines = printable(log.read().decode(errors="replace")).strip().splitlines()
        return lines[-1][-200:] if lines else "it printed nothing"

    def _end(self) -> bool:
        was_running, family = self.is_running(), self._family()
        for signal, patience in (("terminate", _STOP_PATIENCE), ("kill", 5)):
            for process in family:
                with suppress(psutil.Error):
                    getattr(process, signal)()
            deadline = time.monotonic() + patience
            while (family := {*filter(_is_alive, family)}) and time.monotonic() < deadline:
                time.sleep(_POLL / 2)
        if self._child:
            self._child.poll()
        with suppress(FileNotFoundError):
            os.unlink(self._state)
        return was_running

    def _leader(self) -> psutil.Process | None:
        """Setting the clock moves its start time, and a server may overwrite its environment."""
        with suppress(psutil.Error, ConfigError, KeyError, TypeError, ValueError):
            state = read_json_object(self._state)
            process = psutil.Process(state["pid"])
            is_ours = process.create_time() == state["began"] or _has_mark(process, state["mark"])
            return process if is_ours and _is_alive(process) else None
        return None

    def _family(self) -> set[psutil.Process]:
        family: set[psutil.Process] = set()
        with suppress(psutil.Error):
            if leader := self._leader():
                family |= {leader, *leader.children(recursive=True)}
        with suppress(ConfigError):
            if mark := read_json_object(self._state).get("mark"):
                family.update(each for each in psutil.process_iter() if _has_mark(each, mark))
        return family


def _has_mark(process: psutil.Process, mark: str) -> bool:
    with suppress(psutil.Error, OSError):
        return process.environ().get(_MARK) == mark
    return False


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
