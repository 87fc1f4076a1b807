"""Locks that a waiter can ask for, so that long work can give way between its batches.

They are `flock`s, which the system drops when their holder dies.
"""

from __future__ import annotations

import fcntl
import os
import time
from contextlib import contextmanager, nullcontext

from mempalace.core.files import open_private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_POLL = 0.005


def take(descriptor: int, patience: float = 0, shared: bool = False) -> bool:
    """Lock an open file or folder. Closing it lets go."""
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL)
        else:
            return True


def claim(path: str, patience: float = 0) -> int | None:
    """A locked descriptor of a lock file, which a child may inherit; None if it is taken."""
    descriptor = open_private(path, os.O_RDWR)
    if take(descriptor, patience):
        return descriptor
    os.close(descriptor)
    return None


@contextmanager
def holding(path: str, patience: float, busy: Exception, bell: str = "") -> Iterator[int]:
    """Hold a lock file, or raise `busy` if it stays taken. `bell` rings while we wait."""
    with ringing(bell) if bell else nullcontext():
        descriptor = claim(path, patience)
    if descriptor is None:
        raise busy
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def ringing(bell: str) -> Iterator[None]:
    """Let whoever holds a lock know that we are waiting for it."""
    descriptor = open_private(bell, os.O_RDWR)
    try:
        take(descriptor, 0.1)  # if another is ringing already, that will do
        yield
    finally:
        os.close(descriptor)


def is_ringing(bell: str) -> bool:
    try:
        descriptor = os.open(bell, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not take(descriptor, shared=True)  # shared, so that listeners do not hear each other
    finally:
        os.close(descriptor)
