"""The platform layer for Windows. `posix.py` has the same names, and says what each is for.

Every hook loads this, so modules that only some need are imported on use.
"""

from __future__ import annotations

import _winapi  # no public module wraps these calls, such as PeekNamedPipe and OpenProcess
import ctypes
import io
import msvcrt
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any

from mempalace.core.errors import PalaceError

assert sys.platform == "win32"

if TYPE_CHECKING:
    import socket
    import subprocess

IS_WINDOWS = True
IS_MACOS = False

_Path = str | os.PathLike[str]
_POLL = 0.005
_REPLACE_PATIENCE = 2.0
_SIZE_POLL = 0.1
_SHARE_READ_AND_DELETE = 0x1 | 0x4
_OPEN_ALWAYS = 4
_SHARING_VIOLATION = 32
_ESCAPE_SEQUENCES = 0x4  # ENABLE_VIRTUAL_TERMINAL_PROCESSING
_THIS_THREAD = -2  # what GetCurrentThread gives
_LOWEST_PRIORITY = -2  # THREAD_PRIORITY_LOWEST
_PLAIN_WORD = r"[\w:./-]+"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = ctypes.c_ssize_t

# Paths


def slashed(path: str) -> str:
    """Give a Windows path forward slashes, and drop any long-path prefix."""
    path = path.replace("\\", "/")
    return path.replace("//?/UNC/", "//").removeprefix("//?/")


def abspath(path: _Path) -> str:
    """Make a path absolute, with forward slashes."""
    return slashed(os.path.abspath(path))


def expanduser(path: _Path) -> str:
    """Expand `~` in a path, and give it forward slashes."""
    return slashed(os.path.expanduser(path))


def getcwd() -> str:
    """Return the working folder, with forward slashes."""
    return slashed(os.getcwd())


def isabs(path: str) -> bool:
    """True if a path has a drive or share. `/home/me` is foreign, and must not gain our drive."""
    return bool(re.match(r"[A-Za-z]:[/\\]|[/\\]{2}", path))


def join(path: _Path, *parts: str) -> str:
    """Join the parts of a path, with forward slashes."""
    return slashed(os.path.join(path, *parts))


def normpath(path: _Path) -> str:
    """Normalize a path, with forward slashes."""
    return slashed(os.path.normpath(path))


def realpath(path: _Path) -> str:
    """Resolve a path's links, and give it forward slashes."""
    return slashed(os.path.realpath(path))


def relpath(path: _Path, start: _Path) -> str:
    """Make a path relative to `start`, or absolute if it is on another drive."""
    try:
        return slashed(os.path.relpath(path, start))
    except ValueError:  # on another drive
        return abspath(path)


def walk(
    top: str, onerror: Callable[[OSError], object] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Walk a folder as `os.walk` does, with forward slashes in the paths."""
    for parent, folders, names in os.walk(top, onerror=onerror):
        yield slashed(parent), folders, names


# Files


def read_at(descriptor: int, length: int, offset: int) -> bytes:
    """Read bytes at an offset without moving the file's position, as `os.pread` does."""
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, length)
    finally:
        os.lseek(descriptor, position, os.SEEK_SET)


def replace(source: str, target: str) -> None:
    """Replace a file, retrying while a hook or a virus scanner briefly has either one open."""
    deadline = time.monotonic() + _REPLACE_PATIENCE
    while True:
        try:
            return os.replace(source, target)
        except PermissionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(_POLL)


def is_ours(path: str) -> bool:
    """Report that the current user owns a temporary file, which on Windows is always so."""
    return True  # each user has a temporary folder of their own


def free_and_total(path: str) -> tuple[int, int]:
    """Return the free and total bytes of the disk that has this file or folder."""
    free, total = ctypes.c_uint64(), ctypes.c_uint64()
    folder = os.path.join(os.path.normpath(path if os.path.isdir(path) else f"{path}/.."), "")
    if not _kernel.GetDiskFreeSpaceExW(folder, ctypes.byref(free), ctypes.byref(total), None):
        raise _last_error(path)
    return free.value, total.value


def network_drive(path: str) -> str | None:
    """Return "a share" if a path is on a network drive, or else None."""
    return (
        "a share" if realpath(path).startswith("//") else None
    )  # a mapped drive resolves to // too


def _last_error(path: str) -> OSError:
    """Build an `OSError` about a path from the error of the last Windows call."""
    error = ctypes.WinError(ctypes.get_last_error())
    error.filename = path
    return error


# Locks


def try_lock(path: str, shared: bool = False, create: bool = True) -> int | None:
    """Lock a file by opening it so that nobody else can write, or return None if it is taken.

    Such a lock passes to a child, which one made by `LockFileEx` does not.
    """
    access = _winapi.GENERIC_READ if shared else _winapi.GENERIC_WRITE
    creation = _OPEN_ALWAYS if create else _winapi.OPEN_EXISTING
    handle = _kernel.CreateFileW(path, access, _SHARE_READ_AND_DELETE, None, creation, 0, None)
    if handle != -1:
        return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)
    if ctypes.get_last_error() == _SHARING_VIOLATION:
        return None
    raise _last_error(path)


def try_lock_folder(path: str, shared: bool) -> int | None:
    """Lock a folder through a file in it, and return the descriptor, or None if it is taken."""
    try:
        return try_lock(f"{path}/palace.lock", shared)
    except PermissionError:
        if not shared:
            raise
        return os.open(os.devnull, os.O_RDONLY)  # a folder that is read-only is not being repaired


# Processes


def machine_name() -> str:
    name, size = ctypes.create_unicode_buffer(256), ctypes.c_uint32(256)
    _kernel.GetComputerNameW(name, ctypes.byref(size))
    return name.value


def child_python() -> tuple[str, dict[str, str]]:
    """Return the real interpreter for our children, and the variables that it needs.

    A venv's python.exe only starts the real one and waits, and would keep the child's locks.
    """
    real = getattr(sys, "_base_executable", sys.executable)
    return real, {"__PYVENV_LAUNCHER__": sys.executable} if real != sys.executable else {}


def start_detached(
    command: Sequence[str], locks: Sequence[int] = (), **options: Any
) -> subprocess.Popen[bytes]:
    """Start a child that shares these locks, and that neither Ctrl-C nor a closed console ends."""
    import subprocess

    handles = [number_for_child(lock) for lock in locks]
    for handle in handles:
        os.set_handle_inheritable(handle, True)
    options["startupinfo"] = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
    flags = subprocess.DETACHED_PROCESS | subprocess.CREATE_NEW_PROCESS_GROUP
    with suppress(PermissionError):  # the job that we are in may let nobody leave it
        leaving = flags | subprocess.CREATE_BREAKAWAY_FROM_JOB
        return subprocess.Popen(command, creationflags=leaving, **options)
    return subprocess.Popen(command, creationflags=flags, **options)


def run_unawaited(work: Callable[[], object]) -> None:
    """Run `work` here and now, since Windows cannot fork."""
    work()


def number_for_child(lock: int) -> int:
    """Return the Windows handle to pass to a child process so that it can take over a lock."""
    return msvcrt.get_osfhandle(lock)


def inherited(number: int) -> int:
    """Turn the Windows handle that the parent process passed into the descriptor of its lock."""
    os.set_handle_inheritable(number, False)
    return msvcrt.open_osfhandle(number, os.O_NOINHERIT)


def lower_thread_priority() -> None:
    _kernel.SetThreadPriority(ctypes.c_void_p(_THIS_THREAD), _LOWEST_PRIORITY)


def lower_priority(process: int) -> None:
    """Give a process a CPU priority below normal."""
    handle = _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, process)
    _kernel.SetPriorityClass(ctypes.c_void_p(handle), _winapi.BELOW_NORMAL_PRIORITY_CLASS)
    _winapi.CloseHandle(handle)


def limit_files(folder: str, size: int) -> None:
    """End this process if a file in a folder grows too large. Windows has no limit to set."""
    from threading import Thread

    def watch() -> None:
        while True:
            time.sleep(_SIZE_POLL)
            for parent, _, names in os.walk(folder):
                with suppress(OSError):
                    if any(os.path.getsize(f"{parent}/{name}") > size for name in names):
                        os._exit(1)

    Thread(target=watch, daemon=True).start()


# Pipes and terminals


def is_terminal(descriptor: int) -> bool:
    """True if a descriptor is a console. `isatty` would be true of NUL too."""
    return _console_mode(descriptor) is not None


def is_readable(pipe: int, timeout: float) -> bool:
    """Wait until reading a pipe would not block. False if `timeout` seconds pass first."""
    deadline = time.monotonic() + timeout
    with suppress(OSError):  # it has ended, or is a file
        while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(pipe))[0]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL)
    return True


def write_within(pipe: int, data: bytes, timeout: float) -> bool:
    """Write to a pipe in a thread, which ends with the reader, since a write cannot time out."""
    from concurrent.futures import ThreadPoolExecutor, wait

    def write(copy: int) -> None:
        with open(copy, "wb") as file:
            file.write(data)

    pool = ThreadPoolExecutor(1)
    writing = pool.submit(write, os.dup(pipe))
    pool.shutdown(wait=False)
    if not wait([writing], timeout).done:
        return False
    writing.result()  # raises what the thread raised
    return True


def widen(pipe: IO[Any], size: int) -> None:
    """Do nothing: Windows cannot enlarge the buffer of an open pipe."""


def prepare_streams() -> None:
    """Turn on colour, and use UTF-8 in place of the local code page, which lacks most letters."""
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    for descriptor in (1, 2):
        if (mode := _console_mode(descriptor)) is not None:
            _kernel.SetConsoleMode(_handle(descriptor), mode | _ESCAPE_SEQUENCES)


def local_socket() -> socket.socket:
    """Raise `OSError`, since Python has no Unix sockets on Windows."""
    raise OSError("Python has no Unix sockets on Windows")


def _console_mode(descriptor: int) -> int | None:
    """Return a console's mode flags, or None if the descriptor is not a console."""
    mode = ctypes.c_uint32()
    with suppress(OSError):
        if _kernel.GetConsoleMode(_handle(descriptor), ctypes.byref(mode)):
            return mode.value
    return None


def _handle(descriptor: int) -> ctypes.c_void_p:
    """Return the Windows handle of a file descriptor, for use with ctypes."""
    return ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))


# Command lines


def quote(word: str) -> str:
    """Quote a word for PowerShell, which treats curly quotes as straight ones."""
    if re.fullmatch(_PLAIN_WORD, word):
        return word
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def split(line: str) -> list[str]:
    """Split a command line into words at spaces outside double quotes, and drop the quotes."""
    return [word.replace('"', "") for word in re.findall(r'(?:"[^"]*"|[^\s"])+', line)]


def shell_line(command: Sequence[str]) -> str:
    """Join a command into a line that cmd and PowerShell read alike, as agents use either.

    They disagree on how to run a program whose name is quoted, so cmd is asked to run it.
    """
    words = [word if re.fullmatch(_PLAIN_WORD, word) else f'"{word}"' for word in command]
    for word in command:
        if found := re.search('[%$`^&"\u201c-\u201e]', word):
            raise PalaceError(
                f"A hook's command cannot hold the {found[0]} in {word} on Windows; "
                "use a folder without it."
            )
    line = " ".join(words)
    return line if words[0] == command[0] else f"cmd /d /c call {line}"
