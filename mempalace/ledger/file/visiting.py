"""The lock on a palace's folder, which `repair` and `nuke` hold alone."""

from __future__ import annotations

import os
from contextlib import contextmanager

from mempalace.core import locks
from mempalace.core.config import Config
from mempalace.core.errors import LedgerBusyError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

PATIENCE = 60.0
GAVE_WAY = "Gave way to a `repair` or `nuke`; run this again afterwards."


@contextmanager
def alone(config: Config) -> Iterator[None]:
    """Have the palace to ourselves, so that its ledger can be replaced. Long work gives way."""
    with locks.ringing(_bell(config.palace)), visiting(config.palace, PATIENCE, shared=False):
        yield


def is_wanted_alone(palace: str) -> bool:
    return locks.is_ringing(_bell(palace))


def give_way(palace: str) -> None:
    """Long work calls this between its batches."""
    if is_wanted_alone(palace):
        raise LedgerBusyError(GAVE_WAY)


def _bell(palace: str) -> str:
    return os.path.join(palace, "repair.lock")


@contextmanager
def visiting(palace: str, patience: float, shared: bool = True) -> Iterator[None]:
    """Whoever has the ledger open shares a lock on its folder."""
    folder = os.open(palace, os.O_RDONLY)
    try:
        if not locks.take(folder, patience, shared):
            doing = "being repaired" if shared else "in use"
            raise LedgerBusyError(f"{palace} is {doing} by another process; try again later.")
        yield
    finally:
        os.close(folder)
