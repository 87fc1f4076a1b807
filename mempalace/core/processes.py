"""Starts our own child processes: the checkpoint, the one detached mine of a palace, and others.

`subprocess` is imported on use, since it is slow to load and most hooks start no child.
"""

from __future__ import annotations

import os
import re
import sys
import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING

from mempalace.core import locks, platform
from mempalace.core.config import Config, agent_environment, child_environment
from mempalace.core.files import write_atomically

if TYPE_CHECKING:
    import subprocess

EVERYTHING = "*"  # a request for the catch-up mine

# `python -m` looks in its starting folder first, so children run this very copy of the package
# and not something of the same name in the user's project.
_PACKAGE_PARENT = platform.abspath(platform.join(__file__, os.pardir, os.pardir, os.pardir))


def run_child(
    config: Config, *arguments: str, timeout: float
) -> subprocess.CompletedProcess[bytes]:
    """Run a job and wait for it. At the timeout it is killed and `TimeoutExpired` is raised."""
    import subprocess

    return subprocess.run(
        _job_command(config, *arguments),
        cwd=_PACKAGE_PARENT,
        env=_environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
        check=False,
    )


def mine_in_background(
    config: Config,
    request: str | None = None,
    launcher: Callable[[Callable[[], object]], object] = lambda launch: launch(),
) -> None:
    """Start a background mine that saves a transcript, or everything, and then embeds.

    If one is running already, that one finds the request and the new drawers before it ends.
    """
    if request:
        data = os.fsencode(request)
        path = platform.join(_request_folder(config), f"{zlib.crc32(data):08x}")
        write_atomically(path, data, is_precious=False)
    slot = claim_background_slot(config)
    if slot is None:
        return
    try:
        # The child inherits the locked file, so no second one can start in between.
        command = _job_command(config, "background", str(platform.number_for_child(slot)))
        launcher(lambda: _start(command, (slot,)))
    finally:
        os.close(slot)


def start_job(config: Config, job: str) -> None:
    """Start a job of `mempalace.jobs` in a detached process."""
    _start(_job_command(config, job), ())


def learn_in_background(config: Config) -> None:
    """Start the job that learns from sessions. Only this child is given the agents' credentials."""
    _start(_job_command(config, "learn"), (), variables=agent_environment())


def start_module(module: str, *locks: int) -> subprocess.Popen[bytes]:
    """Run a module in a child with pipes, which shares these locks.

    Ctrl-C does not reach the child: it ends when we do.
    """
    return _start([*_python_command(), module], locks, has_pipes=True)


def _start(
    command: list[str],
    locks: tuple[int, ...],
    has_pipes: bool = False,
    variables: dict[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Start a detached child that shares these locks, and also gets these `variables`."""
    import subprocess

    streams = subprocess.PIPE if has_pipes else subprocess.DEVNULL
    return platform.start_detached(
        command,
        locks,
        cwd=_PACKAGE_PARENT,
        env=(variables or {}) | _environment(),
        stdin=streams,
        stdout=streams,
        stderr=subprocess.DEVNULL,
    )


def claim_background_slot(config: Config) -> int | None:
    """Take the detached mine's lock and return its descriptor, or None if one is running."""
    return locks.claim(platform.join(config.palace, "background.lock"))


def take_requests(config: Config) -> list[str]:
    """Read and delete the queued paths of transcripts that the background mine is to save."""
    requests = []
    for path in request_files(config):
        with open(path, "rb") as file:
            requests.append(os.fsdecode(file.read()) or EVERYTHING)  # emptied by a power cut
        os.unlink(path)
    return requests


def request_files(config: Config) -> list[str]:
    """List the files that each ask the background mine to save a transcript, or everything."""
    folder = _request_folder(config)
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [platform.join(folder, name) for name in names if re.fullmatch("[0-9a-f]{8}", name)]


def _request_folder(config: Config) -> str:
    """Return the folder in which requests for the background mine are queued."""
    return platform.join(config.palace, "requests")


def _job_command(config: Config, job: str, *arguments: str) -> list[str]:
    """Build the command line that runs a job of `mempalace.jobs` on this palace."""
    return [*_python_command(), "mempalace.jobs", job, config.palace, *arguments]


def _python_command() -> list[str]:
    """Build the start of the command line that runs a Python module in a child process."""
    python, _ = platform.child_python()
    return [python, "-E", "-m"] if sys.flags.ignore_environment else [python, "-m"]


def _environment() -> dict[str, str]:
    """Build the environment variables for a child Python process."""
    _, variables = platform.child_python()
    return child_environment() | variables
