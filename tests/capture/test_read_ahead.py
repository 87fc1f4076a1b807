import os

import pytest

from mempalace import Palace
from mempalace.capture import read_ahead
from mempalace.capture.save import Saver
from mempalace.core import processes
from mempalace.core.progress import Progress
from tests.support.agent_histories import Codex
from tests.support.inspecting import archived, contents, every_byte

KEY = "ghp_" + "a1B2" * 9


@pytest.fixture
def history(new_session, monkeypatch):
    monkeypatch.setattr(read_ahead, "_MIN_UNSAVED_BYTES", 0)
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    first = new_session().exchange("The walrus?").exchange(f"Use {KEY}", "Long. " * 100_000)
    first.exchanges(3).spill("make", "built\n" * 900).subagent().exchanges(2)
    (first.path.parent / "other.jsonl").write_text('{"not": "a transcript"}\n')
    return [
        first,
        *(new_session().exchanges(9, f"n{n}") for n in range(4)),
        first.fork().exchanges(1),
    ]


def serial(home):
    palace = Palace(home / "serial")
    palace.mine(embed=False, scheduled=True)
    return palace


def test_the_children_read_all_and_the_palace_is_the_same(palace, history, home, monkeypatch):
    expected = serial(home)
    monkeypatch.setattr(
        Saver, "read_batches", lambda *_: pytest.fail("it was read in this process")
    )
    palace.mine(embed=False)
    assert contents(palace) == contents(expected)
    assert archived(palace, history[0].path) == archived(expected, history[0].path)
    assert b"b2a1b2a1" not in every_byte(palace)  # long enough not to be in a uuid by chance


def test_the_children_read_codex_too(palace, history, home, monkeypatch):
    Codex().exchange("The heron?").exchange(f"Use {KEY}")
    (expected := Palace(home / "serial")).mine(Codex.root(), embed=False, scheduled=True)
    monkeypatch.setattr(
        Saver, "read_batches", lambda *_: pytest.fail("it was read in this process")
    )
    palace.mine(Codex.root(), embed=False)
    assert len(palace.sessions()) == 1 and contents(palace) == contents(expected)


def test_a_child_that_dies_costs_nothing(palace, history, home, monkeypatch):
    children, start = [], processes.start_module
    monkeypatch.setattr(
        processes, "start_module", lambda name: children.append(start(name)) or children[-1]
    )

    class Killer(Progress):
        def advance(self, steps):
            for child in children:
                child.kill()

    palace.mine(embed=False, progress=Killer())
    assert len(children) == 2 and contents(palace) == contents(serial(home))


def test_a_deletion_overtakes_what_was_read_ahead(palace, history):
    class Forgetter(Progress):
        def advance(self, steps):
            if not self.forgot and (hits := palace.search("walrus")):
                self.forgot = palace.forget(hits[0].id)

    Forgetter.forgot = None
    palace.mine(embed=False, progress=Forgetter())
    assert b"walrus" not in every_byte(palace) and len(palace.sessions()) == 6


def test_a_batch_that_is_refused_leaves_no_gap(palace, history, home, monkeypatch):
    expected, commit, refusals = serial(home), Saver.commit, [False]
    monkeypatch.setattr(
        Saver, "commit", lambda *given: refusals.pop() if refusals else commit(*given)
    )
    palace.mine(history[0].path, embed=False)
    assert archived(palace, history[0].path) == archived(expected, history[0].path)
