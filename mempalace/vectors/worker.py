"""The child process in which a backend runs, so that its crashes and hangs stay its own.

It inherits the index's lock, and answers pickled calls from its parent. It closes the index when
the parent goes, or, if it only reads, when a writer asks for its turn.
"""

import os
import pickle
import sys
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, BinaryIO

from mempalace.core import locks, platform
from mempalace.core.errors import PalaceError
from mempalace.core.files import make_private_folder
from mempalace.vectors.contract import BUILT_IN, ENTRY_POINTS, Place, VectorIndex
from mempalace.vectors.folder import IndexFolder

_REQUEST_POLL = 0.05


def load_backend(name: str) -> type[VectorIndex]:
    """Import a backend's class by its name, built in or from an entry point."""
    backend: type[VectorIndex] = (
        resolve_name(BUILT_IN[name])
        if name in BUILT_IN
        else entry_points(group=ENTRY_POINTS)[name].load()
    )
    return backend


def serve(requests: BinaryIO, answers: BinaryIO) -> None:
    """Open the index, answer the parent's calls until it is time to stop, and close it cleanly."""
    palace, name, place, cap, gives_way = pickle.load(requests)
    folder = IndexFolder(palace)
    index = _open_index(folder, load_backend(name), place, cap)
    try:
        _answer(answers, True, sorted(index.maintenance_kinds))
        while not (gives_way and locks.is_locked(folder.request)):
            if platform.is_readable(requests.fileno(), _REQUEST_POLL):
                method, arguments = pickle.load(requests)
                _answer(answers, True, getattr(index, method)(*arguments))
    except (EOFError, BrokenPipeError):
        pass  # the parent is done, or gone
    index.close()
    folder.seal()


def _open_index(
    folder: IndexFolder, backend: type[VectorIndex], place: Place, cap: int
) -> VectorIndex:
    """Open a backend in a private folder, with a cap on the size of its files."""
    platform.limit_files(folder.live, cap)
    os.umask(0o077)
    make_private_folder(folder.live)
    folder.unseal()
    return backend(place)


def _answer(answers: BinaryIO, is_ok: bool, value: Any) -> None:
    """Send the parent a result, or an error's text."""
    pickle.dump((is_ok, value), answers)
    answers.flush()


def main() -> int:
    """Serve on standard input and output, report any error to the parent, and return the status."""
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # whatever a backend prints must not pass for an answer
        try:
            serve(sys.stdin.buffer, answers)
        except Exception as error:  # noqa: BLE001
            kind = "" if isinstance(error, PalaceError) else f"{type(error).__name__}: "
            _answer(answers, False, f"{kind}{error}"[:300])
            return 1
    return 0


if __name__ == "__main__":
    os._exit(main())  # a backend's threads may never end
