"""The `index` folder of a palace: the index's files, what they cover, and whether to trust them.

lock          held while the index is open
bell          held by a writer that waits for the lock
state.json    what the index covers
live/         the backend's own files
seal.json     how those looked at the last clean close; absent while they are open
quarantine/   the last index that went wrong
"""

import os
import shutil
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass

from mempalace.core import platform
from mempalace.core.disk import size_of
from mempalace.core.errors import ConfigError
from mempalace.core.files import encode_json, read_json_object, write_atomically

_RUNAWAY = 10  # times the expected size
_EMPTY_SIZE = 4_000_000
_CHECKED_BYTES = 1 << 20  # of each file: headers and small link tables are checked whole


@dataclass(frozen=True)
class Coverage:
    """What an index holds: each block of the space `token` up to `revision`."""

    backend: str = ""
    url: str = ""
    token: str = ""
    revision: int = 0


def size_cap(vectors: int, dimension: int) -> int:
    """Compute the most bytes that an index of a given number of vectors may take on disk.

    That is ten times what floats and links should take, twice over for a write-ahead log.
    """
    return _RUNAWAY * (_EMPTY_SIZE + 2 * vectors * (4 * dimension + 200))


class IndexFolder:
    """The paths and state files of a palace's index. Whoever changes any holds `lock`."""

    def __init__(self, palace: str) -> None:
        self.path = platform.join(palace, "index")
        self.lock = platform.join(self.path, "lock")
        self.request = platform.join(self.path, "bell")
        self.live = platform.join(self.path, "live")
        self.quarantine = platform.join(self.path, "quarantine")
        self._state = platform.join(self.path, "state.json")
        self._seal = platform.join(self.path, "seal.json")

    def files(self) -> list[str]:
        """List the index's lock files, state files and subfolders that exist on disk."""
        ours = (self.lock, self.request, self.live, self.quarantine, self._state, self._seal)
        return [path for path in ours if os.path.lexists(path)]

    def coverage(self) -> Coverage:
        """Read which backend and vectors the index holds; empty if the state file is unreadable."""
        try:
            return Coverage(**read_json_object(self._state))
        except (ConfigError, TypeError):
            return Coverage()

    def record(self, coverage: Coverage) -> None:
        """Write to the state file which backend and vectors the index holds."""
        write_atomically(self._state, encode_json(asdict(coverage)))

    def unseal(self) -> None:
        """Remove the mark of a clean close, before the index is opened."""
        with suppress(FileNotFoundError):
            os.unlink(self._seal)

    def seal(self) -> None:
        """Mark the index as cleanly closed, by noting its files' sizes and checksums."""
        write_atomically(self._seal, encode_json({"files": self._fingerprint()}))

    def is_sealed(self) -> bool:
        """True if the index's files are unchanged since a clean close, and so safe to open.

        Otherwise Chroma may crash, or its files may grow without bound.
        """
        try:
            return read_json_object(self._seal) == {"files": self._fingerprint()}
        except (ConfigError, OSError):
            return False

    def discard(self, keep_under: int = 0) -> None:
        """Delete the index's files, or move them to quarantine if they are under a given size."""
        self.record(Coverage())
        self.unseal()
        if keep_under and 0 < size_of(self.live) < keep_under:
            shutil.rmtree(self.quarantine, ignore_errors=True)
            platform.replace(self.live, self.quarantine)
        shutil.rmtree(self.live, ignore_errors=True)

    def _fingerprint(self) -> dict[str, list[int]]:
        """Map each of the backend's files to its size and the checksum of its start."""
        files = {}
        for parent, _, names in platform.walk(self.live):
            for path in (platform.join(parent, name) for name in names):
                with open(path, "rb") as file:
                    checksum = zlib.crc32(file.read(_CHECKED_BYTES))
                files[platform.relpath(path, self.live)] = [os.path.getsize(path), checksum]
        return files
