"""A fault in our own code costs only the item that it met."""

import os
import sqlite3

import pytest

from mempalace import PalaceError
from mempalace.core import skipping
from tests.support.inspecting import archived, said


@pytest.fixture
def break_on(monkeypatch):
    """Makes a function fail whenever it is given the word "poison"."""

    def patch(name):
        module, _, function = name.rpartition(".")
        real = getattr(__import__(module, fromlist=[function]), function)

        def failing(*arguments, **options):
            if "poison" in repr(arguments):
                raise IndexError("poison")
            return real(*arguments, **options)

        monkeypatch.setattr(name, failing)

    yield patch
    if os.path.exists(skipping.log_path()):
        os.unlink(skipping.log_path())


@pytest.mark.parametrize(
    "function",
    [
        "mempalace.work.shell.outcomes.steps_of",
        "mempalace.work.shell.outcomes.plain_output",
        "mempalace.work.shell.commits.commits_made",
        "mempalace.rules.statements.find_plain",
        "mempalace.text.prose.typed_sentences",
        "mempalace.agents.tools.call_of",
    ],
)
def test_all_else_is_saved_embedded_and_told(model, palace, new_session, break_on, function):
    good = new_session().exchange("Never push to main.")
    good.bash("pytest -q", "3 passed").bash("pytest -q", "3 passed")
    bad = new_session(start="2026-03-03T12:00").prompt("Always label the poison cabinet.")
    bad.bash("pytest poison && git commit -m poison", "poison: 1 passed").reply("It is labelled.")
    break_on(function)

    report = palace.mine()
    palace.compress()
    assert (report.saved, report.unembedded, report.failed) == (2, 0, {})
    assert said(palace, bad) == ["Always label the poison cabinet.", "It is labelled."]
    assert archived(palace, bad.path) == bad.path.read_bytes()
    assert "Never push to main." in palace.wake_up(wing="shop")
    assert len(palace.log()) == 2 and palace.how("test", wing="shop")[0].command == "pytest -q"
    (finding,) = (each for each in palace.maintenance.doctor() if each.check == "skipped")
    assert "IndexError" in finding.detail and "poison" not in finding.detail


def test_a_file_that_cannot_be_saved_costs_only_itself(palace, new_session, break_on):
    bad = new_session().exchange("The poison")
    good = new_session().exchange("The cure")
    break_on("mempalace.text.chunking.split")
    assert [*palace.mine(embed=False).failed] == [str(bad.path)]
    assert [each.session_id for each in palace.sessions()] == [good.session]


def test_a_fault_of_the_whole_palace_is_not_skipped():
    with pytest.raises(sqlite3.OperationalError), skipping.SkippedOnError("an item"):
        sqlite3.connect("/no/such/folder/palace.sqlite3")
    for error in (PalaceError, OSError, KeyboardInterrupt):
        with pytest.raises(error), skipping.SkippedOnError("an item"):
            raise error
