"""A first run is of use before it has ended."""

import os

import pytest

from mempalace import Palace
from mempalace.capture import discovery, mining
from mempalace.core.progress import Progress
from mempalace.store import traces
from mempalace.store.opening import open_for_writing
from mempalace.work import known_commands
from tests.support.inspecting import query
from tests.support.running import hook, wait_until


def test_files_go_in_growing_waves_from_the_newest_back():
    megabytes = dict.fromkeys("abcdefgh", 1_000_000)
    assert "".join(discovery.newest_first(megabytes)) == "gh" + "cdef" + "ab"


def test_the_newest_session_can_be_searched_while_the_others_wait(palace, new_session, monkeypatch):
    monkeypatch.setattr(discovery, "_FIRST_WAVE", 1)
    for age, animal in enumerate(("heron", "marmot", "walrus")):
        os.utime(new_session().exchange(f"The {animal}?").path, (0, 10**9 - age))
    found = []

    class Searcher(Progress):
        def advance(self, steps):
            hits = Palace().search("heron marmot walrus", keyword=True)
            found.append({hit.text.split()[1] for hit in hits})

    palace.mine(embed=False, progress=Searcher())
    assert next(filter(None, found)) == {"heron?"} and len(found[-1]) == 3


def test_progress_counts_only_the_bytes_that_are_new(palace, session):
    palace.mine(session.exchanges(20).path, embed=False)
    saved, totals, done = session.path.stat().st_size, {}, []

    class Counter(Progress):
        start, advance = totals.__setitem__, done.append

    palace.mine(session.exchanges(1).path, embed=False, progress=Counter())
    assert totals["Saving"] == sum(done) == session.path.stat().st_size - saved


def test_a_large_mine_leaves_the_tidying_to_a_child(palace, session, monkeypatch):
    monkeypatch.setattr(mining, "_MANY_MESSAGES", 1)
    monkeypatch.setattr(mining, "tidy", None)
    for _ in range(3):
        session.prompt("Test it.").bash("make test", "ok")
    palace.mine(embed=False)
    wait_until(lambda: query(palace, "SELECT 1 FROM wing_commands"), 30)


@pytest.mark.parametrize("change", ["save", "forget", "remask"])
def test_others_write_while_commands_are_cached_and_nothing_deleted_gets_in(
    configure, session, new_session, monkeypatch, change
):
    token = "ghp_" + "Zq7" * 12
    for _ in range(3):
        session.prompt("Test it.").bash(f"make test WITH={token}", "ok")
    palace, other = configure(mask_secrets=False), configure()
    changes = {
        "save": lambda: hook("stop", new_session().exchange("The walrus?")),
        "forget": lambda: other.forget(session.session),
        "remask": other.remask,
    }
    find = known_commands._find_commands

    def find_and_be_overtaken(ledger, wing):
        found = find(ledger, wing)
        assert token in str(found)
        changes[change]()
        return found

    monkeypatch.setattr(known_commands, "_find_commands", find_and_be_overtaken)
    monkeypatch.setattr(traces, "empty_wal", lambda ledger: None)  # which waits for the reader
    palace.mine(embed=False)
    cached = query(palace, "SELECT commands FROM wing_commands")
    assert (token in str(cached)) == (change == "save")
    assert bool(other.search("walrus", keyword=True)) == (change == "save")


def test_commits_wait_for_the_disk_again_after_a_mine_has_saved(palace):
    with open_for_writing(palace.config) as ledger:
        full = ledger.number("PRAGMA synchronous")
        with ledger.syncing_once():
            assert ledger.number("PRAGMA synchronous") < full
        assert ledger.number("PRAGMA synchronous") == full
