"""The wake-up, `handoff` and `log` start from the current branch, and tell how its work went."""

import subprocess

import pytest

from tests.support.edits import commit, edit, todos
from tests.support.running import hook, run, run_json

PULL_REQUEST = "https://github.com/acme/shop/pull/7"
TICKET = "https://github.com/acme/shop/issues/8"
REPORT = (
    "Partial refunds work now, and the ledger records each part.\n\n"
    + "- The checkout has another case for them.\n" * 30
    + "\nWhat remains is to migrate the March orders."
)


@pytest.fixture
def shop(home, monkeypatch):
    folder = home / "shop"
    subprocess.run(["git", "init", "-q", "-b", "refunds", folder], check=True)
    monkeypatch.chdir(folder)
    return str(folder)


@pytest.fixture
def refunds(palace, new_session, shop):
    session = new_session(shop, gitBranch="refunds").prompt("Work on it now")
    commit(edit(session, "refunds.py"), "Add partial refunds", branch="refunds")
    session.bash('gh pr create --title "Refund part of an order" --body x', PULL_REQUEST)
    session.bash("gh issue create --title Later --body x", TICKET).reply(REPORT)
    later = new_session(shop, gitBranch="fonts", start="2026-03-05T09:00")
    commit(edit(later.prompt("Change the fonts"), "a.css"), "Use serif fonts", branch="fonts")
    palace.mine(embed=False)
    return session


def test_each_starts_from_the_current_branch(refunds, new_session, shop):
    woken = hook("session-start", new_session(shop), source="startup")
    wake_up = woken["hookSpecificOutput"]["additionalContext"]
    for text in (wake_up, run("handoff").stdout, run("log", "--limit", "1").stdout):
        text = " ".join(text.split())
        assert refunds.session[:8] in text and PULL_REQUEST in text and TICKET in text
        assert "Partial refunds work now" in text and "migrate the March orders." in text
    assert wake_up.index('"Refund part of an order"') < wake_up.index("Use serif fonts")
    assert [each["branch"] for each in run_json("log")] == ["refunds", "fonts"]


def test_a_passing_question_does_not_displace_the_work(palace, refunds, new_session, shop):
    asked = new_session(shop, gitBranch="refunds", start="2026-03-04T09:00")
    palace.mine(asked.exchange("What time is it in Tokyo?", "It is noon.").path, embed=False)
    for command in (["wake-up"], ["handoff"], ["log", "--limit", "1"]):
        assert "Partial refunds work now" in run(*command).stdout


def test_a_new_branch_starts_from_the_last_session(refunds):
    subprocess.run(["git", "checkout", "-q", "-b", "other"], check=True)
    assert "on fonts" in run("wake-up").stdout
    assert "Branch: fonts" in run("handoff").stdout


def test_a_trunk_is_followed_by_the_work_that_came_after(palace, refunds, new_session, shop):
    subprocess.run(["git", "checkout", "-q", "-b", "main"], check=True)
    new_session(shop, start="2026-03-01T09:00").exchange("Bump the version", "It is 2.0 now.")
    palace.mine(embed=False)
    text = run("wake-up").stdout
    assert text.index("It is 2.0 now.") < text.index("Committed 1a2b3c4: Use serif fonts")


def test_the_branch_of_another_project_does_not_count(palace, refunds, new_session):
    new_session("/work/blog", gitBranch="refunds").exchange("Write about refunds")
    new_session("/work/blog", start="2026-03-05T09:00").exchange("Write about walruses")
    palace.mine(embed=False)
    assert 'on main: "Write about walruses"' in run("wake-up", "--wing", "blog").stdout


def test_a_handoff_needs_a_session_outside_a_project(refunds, home, monkeypatch):
    monkeypatch.chdir(home)
    assert "no saved session" in run("handoff", status=1).stderr


def test_a_teammates_run_displaces_nothing(palace, refunds, new_session, shop):
    mate = new_session(shop, gitBranch="refunds", start="2026-03-06T09:00")
    mate.user('<teammate-message teammate_id="lead">Review the walrus</teammate-message>')
    edit(mate, "review.md").reply("The walrus is reviewed, and all is well with it.")
    palace.mine(embed=False)
    for command in (["wake-up"], ["handoff"], ["log", "--limit", "2"]):
        text = run(*command).stdout
        assert PULL_REQUEST in text and "walrus" not in text
    assert len(run_json("log")) == 3


def test_a_conclusion_is_followed_by_what_the_user_said_to_it(palace, session):
    session.exchange("Can we refund in parts?", REPORT).exchange("Nein, nur ganze Beträge.", "Gut.")
    palace.mine(embed=False)
    text = palace.wake_up(wing="shop")
    assert text.index("Partial refunds work") < text.index('then said: "Nein, nur ganze Beträge."')
    assert "What remains" not in text


def test_narration_is_no_conclusion(palace, session):
    edit(
        session.exchange("Speed up the export.", "The export is probably slow in its sorting."), "a"
    )
    palace.mine(embed=False)
    assert palace.log()[0].conclusion is None


def test_a_task_list_that_was_left_behind_is_not_open(palace, session):
    todos(session.prompt("Plan the refunds."), Write_the_docs="pending")
    palace.mine(embed=False)
    assert "Open task" in palace.wake_up(wing="shop")
    palace.mine(session.exchanges(4).path, embed=False)
    assert "Open task" not in palace.wake_up(wing="shop")


def test_a_rule_amid_a_task_names_that_task(palace, session):
    task = "Raise the test coverage. " + "There are many modules that lack any tests at all. " * 3
    session.exchange(f"{task}Never ask me any questions.")
    palace.mine(embed=False)
    assert 'only for the task "Raise the test coverage."' in palace.wake_up(wing="shop")
