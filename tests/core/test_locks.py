import pytest

from mempalace.core import locks
from mempalace.core.errors import LedgerBusyError


def test_long_work_gives_way_only_while_a_repair_wants_the_palace(home):
    with locks.palace_exclusive(str(home)), pytest.raises(LedgerBusyError, match="Gave way"):
        locks.give_way(str(home))
    locks.give_way(str(home))


def test_a_lock_that_stays_taken_raises_the_given_error(home):
    path, busy = str(home / "lock"), LedgerBusyError("Taken.")
    with (
        locks.holding(path, 0, busy),
        pytest.raises(LedgerBusyError, match="Taken"),
        locks.holding(path, 0, busy),
    ):
        pass
    assert not locks.is_locked(path)
