"""The platform layer for Linux, macOS and WSL.

Every hook loads this, so modules that only some need are imported on use.
"""

from __future__ import annotations

import fcntl
import os
import select
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

assert sys.platform != "win32"

if TYPE_CHECKING:
    import socket
    import subprocess

IS_WINDOWS = False
IS_MACOS = sys.platform == "darwin"

_UTILITY_CLASS = 0x11  # QOS_CLASS_UTILITY
_NETWORK_SYSTEMS = (
    "nfs nfs4 cifs smb3 smbfs afpfs afs webdav davfs 9p drvfs vboxsf ceph glusterfs lustre gpfs "
    "sshfs rclone s3fs gcsfuse"
)

# Paths

abspath = os.path.abspath
expanduser = os.path.expanduser
getcwd = os.getcwd
isabs = os.path.isabs
join = os.path.join
normpath = os.path.normpath
realpath = os.path.realpath
relpath = os.path.relpath
walk = os.walk


def slashed(path: str) -> str:
    """Return a path with forward slashes, which on this system it has already."""
    return path


# Files

read_at = os.pread
replace = os.replace


def is_ours(path: str) -> bool:
    """True if the current user owns this file or folder."""
    return os.lstat(path).st_uid == os.getuid()


def free_and_total(path: str) -> tuple[int, int]:
    """Return the free and total bytes of the disk that has this file or folder."""
    disk = os.statvfs(path)
    return disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize


def network_drive(path: str) -> str | None:
    """Return the kind of network drive that a path is on, or None if it is local."""
    import psutil

    folder = realpath(path) + "/"
    kind, longest = "", -1
    for mount in psutil.disk_partitions(all=True):
        point = mount.mountpoint.rstrip("/") + "/"
        if folder.startswith(point) and len(point) >= longest:
            kind, longest = mount.fstype.removeprefix("fuse."), len(point)
    return kind if kind in _NETWORK_SYSTEMS.split() else None


# Locks


def try_lock(path: str, shared: bool = False, create: bool = True) -> int | None:
    """Lock a file, or return None if it is taken.

    The lock lasts until the last copy of the returned descriptor is closed.
    """
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT if create else os.O_RDONLY, 0o600)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return None
        raise
    return descriptor


def try_lock_folder(path: str, shared: bool) -> int | None:
    """Lock a folder and return the lock's descriptor, or None if it is taken."""
    return try_lock(path, shared, create=False)


# Processes


def machine_name() -> str:
    return os.uname().nodename


def child_python() -> tuple[str, dict[str, str]]:
    """Return the interpreter for our child processes, and the variables that it needs."""
    return sys.executable, {}


def start_detached(
    command: Sequence[str], locks: Sequence[int] = (), **options: Any
) -> subprocess.Popen[bytes]:
    """Start a child that shares these locks, and that neither Ctrl-C nor a closed terminal ends."""
    import subprocess

    return subprocess.Popen(command, pass_fds=locks, start_new_session=True, **options)


def run_unawaited(work: Callable[[], object]) -> None:
    """Run `work` in a fork, without waiting. We must have one thread and no open database."""
    if os.fork():
        return
    try:
        os.setsid()
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):  # a client waits until they are closed
            os.dup2(nowhere, stream)
        work()
    finally:
        os._exit(0)


def number_for_child(lock: int) -> int:
    """Return the number to pass to a child process so that it can take over a lock."""
    return lock


def inherited(number: int) -> int:
    """Turn the number that the parent process passed into the descriptor of its lock."""
    return number


def lower_thread_priority() -> None:
    """Lower the calling thread's priority for good. Other threads keep theirs."""
    if sys.platform == "darwin":
        import ctypes

        ctypes.CDLL(None).pthread_set_qos_class_self_np(_UTILITY_CLASS, 0)
    elif sys.platform == "linux":  # where each thread has its own value
        os.nice(19)


def lower_priority(process: int) -> None:
    """Give a process the lowest CPU priority."""
    os.setpriority(os.PRIO_PROCESS, process, 19)


def limit_files(folder: str, size: int) -> None:
    """Stop this process from growing any file past `size` bytes, in `folder` or elsewhere."""
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    limit = size if hard == resource.RLIM_INFINITY else min(size, hard)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


# Pipes and terminals

is_terminal = os.isatty


def is_readable(pipe: int, timeout: float) -> bool:
    """Wait until reading a pipe would not block. False if `timeout` seconds pass first."""
    return bool(select.select([pipe], [], [], max(0, timeout))[0])


def write_within(pipe: int, data: bytes, timeout: float) -> bool:
    """Write data to a pipe. False if the reader has not taken it all in `timeout` seconds."""
    left = memoryview(data)
    deadline = time.monotonic() + timeout
    os.set_blocking(pipe, False)
    while left:
        if not select.select([], [pipe], [], max(0, deadline - time.monotonic()))[1]:
            return False
        left = left[os.write(pipe, left) :]
    return True


def widen(pipe: IO[Any], size: int) -> None:
    """Enlarge a pipe's buffer to `size` bytes, where the system allows it."""
    with suppress(AttributeError, OSError):  # only Linux has the option, and it may refuse
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, size)


def prepare_streams() -> None:
    """Do nothing: on this system the standard streams already handle any text, and colour."""


def local_socket() -> socket.socket:
    """Create a Unix socket. Raises OSError on a system that has none."""
    import socket

    return socket.socket(socket.AF_UNIX)


# Command lines


def quote(word: str) -> str:
    """Quote a word for the user's own shell."""
    import shlex

    return shlex.quote(word)


def split(line: str) -> list[str]:
    """Split a command line into words, as the shell would."""
    import shlex

    return shlex.split(line)


def shell_line(command: Sequence[str]) -> str:
    """Join a command into a line that another program will hand to a shell."""
    return " ".join(map(quote, command))
