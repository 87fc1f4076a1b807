"""A mine that nobody waits for does not keep a hook out of the ledger."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from mempalace.cli.app import run as run_here
from mempalace.core import locks, platform, processes
from mempalace.jobs import background
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_writing
from mempalace.vectors.child import IndexChild
from tests.support.running import run, wait_until


def priority():
    """Of this thread. A lower one has a higher number."""
    if platform.IS_WINDOWS:
        import ctypes

        return -ctypes.WinDLL("kernel32").GetThreadPriority(ctypes.c_void_p(-2))
    return os.nice(0)


can_see_threads = pytest.mark.skipif(sys.platform == "darwin", reason="it has no number to read")


@can_see_threads
def test_only_the_calling_thread_is_lowered():
    before = priority()
    with ThreadPoolExecutor(1, initializer=platform.lower_thread_priority) as pool:
        assert pool.submit(priority).result() > before == priority()


@can_see_threads
@pytest.mark.parametrize("kind", ["detached", "scheduled", "typed"])
def test_only_embedding_has_a_low_priority(model, palace, session, monkeypatch, kind):
    usual, seen = priority(), {"execute_with_retry": set(), "embed_query": set()}

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(self, text):
            if name == "execute_with_retry" or "walrus" in text:
                seen[name].add(priority() > usual)
            return original(self, text)

        monkeypatch.setattr(owner, name, watched)

    watch(Ledger, "execute_with_retry")
    watch(type(model), "embed_query")
    session.exchange("Where is the walrus?")
    if kind == "detached":
        processes.mine_in_background(palace.config, processes.EVERYTHING, lambda launch: None)
        assert background.run(palace.path, processes.claim_background_slot(palace.config)) == 0
    else:
        assert run_here(["mine", "--scheduled"] if kind == "scheduled" else ["mine"]) == 0
    assert seen == {"execute_with_retry": {False}, "embed_query": {kind != "typed"}}


@pytest.mark.skipif(platform.IS_WINDOWS, reason="Windows has no cron, and no nice")
def test_the_index_is_built_at_low_priority_and_cron_lowers_nothing(palace, home):
    run("install", "--cron")
    assert "nice" not in (home / "crontab").read_text().split()
    palace.config.is_unattended = True
    with open(os.devnull) as lock:
        child = IndexChild(palace.config, "chroma", 3, lock.fileno(), 1 << 30, gives_way=False)
    assert os.getpriority(os.PRIO_PROCESS, child._process.pid) == 19
    child.close()


def test_one_who_waits_writes_between_two_transactions_of_another(palace, monkeypatch):
    monkeypatch.setattr(locks, "_START", locks.PATIENCE)  # so that a slow machine changes nothing
    order = []

    def hook():
        with open_for_writing(palace.config) as own, own.writing():
            order.append("hook")

    with open_for_writing(palace.config) as ledger, ThreadPoolExecutor(1) as pool:
        with ledger.writing():
            pool.submit(hook)
            wait_until(lambda: locks.is_locked(f"{palace.path}/writer.lock"))
        with ledger.writing():
            order.append("mine")
    assert order == ["hook", "mine"]


def test_one_who_waits_and_is_suspended_holds_nobody_up(palace):
    with (
        locks.requesting(f"{palace.path}/writer.lock"),
        open_for_writing(palace.config) as ledger,
        ledger.writing(),
    ):
        assert ledger.in_transaction
