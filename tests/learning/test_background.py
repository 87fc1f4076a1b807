"""No token is spent without a yes, and after one only within the budget."""

import sqlite3
from contextlib import closing

import psutil
import pytest

from mempalace import Palace
from mempalace.core import clock
from tests.support.running import MEMPALACE, hook, run, run_in_terminal, wait_until


def end(session, **fields):
    """End a session, and wait for any job that learns."""
    hook("session-end", session, **fields)
    job = ["learn", Palace().path]

    def is_running(process):
        return (process.info["cmdline"] or [])[-2:] == job

    wait_until(lambda: not any(map(is_running, psutil.process_iter(["cmdline"]))))


@pytest.fixture
def days(new_session):
    return [new_session(start=f"2026-03-0{n}T12:00").exchange(f"Fix bug {n}.") for n in range(1, 6)]


def test_nothing_is_sent_without_a_yes(answering, days, sent):
    answering({})
    run("install"), run("mine", "--no-embed"), run("compress")
    hook("stop", days[0]), hook("session-start", days[0]), end(days[0])
    assert sent() == [] and Palace().config.learn is None


def test_install_asks_once_with_an_estimate(answering, days, sent):
    answering({})
    status, output = run_in_terminal("install", typed="y\n")
    assert status == 0 and "for the 5 saved so far, and never more than 100,000 a day" in output
    assert Palace().config.learn and sent() == []
    assert "Learn from" not in run_in_terminal("install")[1]
    run("install", "--no-learn")
    assert Palace().config.learn is False
    run("install", "--learn")
    assert Palace().status().learning.is_on
    run("learn", "--off")
    assert Palace().config.learn is False


def test_a_costly_run_in_a_terminal_asks_first(answering, days, sent):
    answering({}, learn_tokens=2000)
    assert "tokens on 5 sessions?" in run_in_terminal("learn", typed="n\n")[1] and sent() == []
    run_in_terminal("learn", "--limit", "1")
    assert ["bug 5" in each for each in sent()] == [True]


def test_an_ending_session_starts_it_newest_first_within_the_budget(answering, days, sent):
    palace = answering({}, learn=True, learn_tokens=2000)
    end(days[0], hook_event_name="StopFailure")
    assert sent() == []
    end(days[0]), end(days[0])
    first, second = sent()
    assert "bug 5" in first and "bug 4" in second
    assert 1000 < palace.status().learning.tokens_today <= 2000


def test_turning_it_off_stops_a_run_that_is_under_way(answering, days, sent):
    answering({"first_run": [*MEMPALACE, "learn", "--off"]}, learn=True)
    end(days[0])
    assert len(sent()) == 1


def test_a_failure_is_shown_once_and_tried_again_only_later(answering, days, sent):
    palace = answering({"fail": "Not logged in"}, learn=True)
    end(days[0]), end(days[0])
    assert len(sent()) == 3
    assert "Not logged in" in hook("stop", days[0])["systemMessage"]
    assert hook("stop", days[0]) == {}
    with closing(sqlite3.connect(f"{palace.path}/palace.sqlite3")) as ledger, ledger:
        ledger.execute("UPDATE learned SET failed_at = failed_at - ?", (clock.DAY,))
        ledger.execute("UPDATE model_calls SET timestamp = timestamp - ?", (clock.DAY,))
    answering({}, learn=True)
    end(days[0])
    assert len(sent()) == 8 and palace.status().learning.failed == 0
