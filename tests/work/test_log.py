import subprocess
import sys

import pytest

from mempalace.store import lookup
from mempalace.store.opening import open_snapshot
from mempalace.work.project_paths import ProjectPaths
from tests.support.edits import commit, edit, todos
from tests.support.running import run, run_in_terminal, run_json

URL = "https://github.com/acme/shop/pull/7"
LATER = "2026-03-03T09:00"


def entry_of(palace, session):
    palace.mine(embed=False)
    return next(entry for entry in palace.log() if entry.session_id == session.session)


@pytest.fixture
def shipped(palace, session):
    edit(session.prompt("Round the cart total once"), "src/cart.py")
    session.bash("pytest -q", "3 passed in 0.1s")
    commit(session, "Round totals once", branch="fix/rounding")
    session.bash("gh pr create --fill", URL)
    palace.mine(embed=False)
    return session


def test_it_tells_what_a_session_did(shipped):
    (entry,) = run_json("log")
    assert entry["session_id"] == shipped.session and entry["branch"] == "fix/rounding"
    assert [(c["sha"], c["subject"]) for c in entry["commits"]] == [
        ("1a2b3c4", "Round totals once")
    ]
    assert (entry["pull_requests"], entry["files"]) == ([URL], ["src/cart.py"])
    assert entry["last_test"]["outcome"] == "passed"
    assert entry["open_tasks"] == entry["uncommitted"] == []
    output = run("log").stdout
    assert "commit   1a2b3c4 Round totals once [" in output and shipped.session[:8] in output
    assert "git commit" in run("show", output.partition("once [")[2][:8]).stdout


def test_filters_and_order(palace, shipped, new_session):
    garden = new_session("/work/garden", start=LATER).exchange("Water the roses?")
    palace.mine(embed=False)
    assert [each.wing for each in palace.log()] == ["garden", "shop"]
    for filters in ({"limit": 1}, {"since": "2026-03-03"}, {"wing": "garden"}):
        assert [each.session_id for each in palace.log(**filters)] == [garden.session]
    assert [each.wing for each in palace.log(before="2026-03-03")] == ["shop"]
    assert "No session passes" in run("log", "--since", "2027-01-01").stderr
    assert "no wing" in run("log", "--wing", "nope", status=1).stderr


def test_only_a_terminal_is_spared_the_older_sessions(palace, new_session):
    for _ in range(21):
        new_session().exchange("Count the walruses")
    palace.mine(embed=False)
    assert run("log").stdout.count("walruses") == 21
    assert run_in_terminal("log")[1].count("walruses") == 20


def test_files_are_the_projects_and_only_if_the_edit_was_applied(palace, session):
    session.prompt("Tidy the project")
    for path in (
        "/work/other/lib.py",
        "/home/ann/.claude/plans/tidy.md",
        "/home/ann/.claude/projects/-work-shop/memory/MEMORY.md",
        "/private/tmp/probe.py",
        ".git/COMMIT_EDITMSG",
        ".claude/worktrees/two/a.py",
        "a.py",
        ".claude/settings.json",
    ):
        edit(session, path)
    edit(session.subagent().prompt("Do a part"), "b.py")
    session.refuse("Edit", {"file_path": "/work/shop/refused.py"}, "no")
    session.tool("Edit", {"file_path": "/work/shop/failed.py"}, "Not found", is_error=True)
    *own, other = entry_of(palace, session).files
    assert {*own} == {"a.py", "b.py", ".claude/settings.json"} and len(own) == 3
    assert other == "/work/other/lib.py"


@pytest.mark.parametrize(
    ("cwd", "path"), [("/tmp/shop", "/tmp/shop/src/a.py"), (r"C:\shop", r"C:\shop\src\a.py")]
)
def test_a_project_may_lie_anywhere(palace, new_session, cwd, path):
    session = edit(new_session(cwd).prompt("Tidy the project"), path)
    assert entry_of(palace, session).files == ["src/a.py"]


def test_edits_after_the_last_commit_are_open_until_a_later_one(palace, shipped, new_session):
    edit(shipped, "README.md")
    commit(new_session("/work/garden", start=LATER).prompt("Commit"), "Another project")
    assert entry_of(palace, shipped).uncommitted == ["README.md"]
    assert "No commit has followed the edits to README.md" in run("log").stdout
    commit(new_session(start=LATER).prompt("Commit"), "Explain rounding")
    assert entry_of(palace, shipped).uncommitted == []


@pytest.mark.parametrize(
    "doubt",
    [
        lambda session: session.bash("git stash", "Saved working directory"),
        lambda session: session.call("Bash", {"command": "git commit -am wip"}),
        lambda session: session.user("<bash-input>git commit -am wip</bash-input>"),
    ],
)
def test_edits_are_not_called_uncommitted_in_doubt(palace, shipped, doubt):
    doubt(edit(shipped, "README.md"))
    assert entry_of(palace, shipped).uncommitted == []


def test_nothing_is_uncommitted_without_a_repository(palace, new_session):
    session = edit(new_session(gitBranch="").prompt("Write the notes"), "notes.md")
    entry = entry_of(palace, session)
    assert (entry.branch, entry.files, entry.uncommitted) == (None, ["notes.md"], [])


def test_a_commit_by_hand_is_seen_in_the_repository(palace, new_session, home):
    subprocess.run(["git", "init", "-q", home / "shop"], check=True)
    session = edit(new_session(home / "shop").prompt("Round the total"), "cart.py")
    assert entry_of(palace, session).uncommitted == ["cart.py"]
    git = ["git", "-C", home / "shop", "-c", "user.name=Ann", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "commit", "-qm", "By hand", "--allow-empty"], check=True)
    assert entry_of(palace, session).uncommitted == []


def test_tasks_stay_open_until_later_work_closes_them(palace, session, new_session):
    def still_open():
        return [task.subject for task in entry_of(palace, session).open_tasks]

    session.prompt("Add refunds")
    todos(session, Model="completed", Commit_it="in_progress", Docs="pending", Alert="pending")
    commit(session, "Add the refund model")
    assert still_open() == ["Docs", "Alert"]
    later = todos(new_session(start=LATER).prompt("Go on"), Docs="completed")
    commit(later, "Elsewhere", "2222222", branch="other")
    assert still_open() == ["Alert"]
    commit(later, "Finish refunds", "3333333")
    assert still_open() == []


def test_the_stand_up_note_tells_each_commit_of_the_period_once(palace, shipped):
    shipped.time = shipped.time.replace(day=4)
    commit(shipped, "Show <b>totals</b>", "2222222", branch="fix/rounding")
    fork = edit(shipped.fork().prompt("Try it with Decimal"), "src/money.py")
    fork.tool("Bash", {"command": "pytest -q"}, "Exit code 1\n1 failed in 0.1s", is_error=True)
    palace.mine(embed=False)
    text = run("log", "--markdown", "--since", "2026-03-04").stdout
    assert text.startswith("## 2026-03-04\n\n### shop\n\n- Round totals once (`fix/")
    assert text.count(r"Committed: Show \<b>totals\</b> (`2222222`)") == 1
    assert "Committed: Round totals once" not in text
    assert "**The last test run failed:** `pytest -q`" in text
    assert "**No commit yet:** `src/money.py`" in text


def test_a_forgotten_commit_is_not_told(palace, shipped):
    palace.forget(palace.log()[0].commits[0].drawer_id)
    assert palace.log()[0].commits == []


def test_a_hook_gets_a_files_paths_in_every_checkout(palace, shipped, new_session):
    later = new_session("/work/shop/.claude/worktrees/two", start=LATER).prompt("Again")
    edit(later, "src/cart.py")
    edit(new_session("/work/garden").prompt("Not ours"), "src/cart.py")
    palace.mine(embed=False)
    checkouts = ("", "/work/shop/", "/work/shop/.claude/worktrees/two/")
    with open_snapshot(palace.path) as ledger:
        paths = ProjectPaths(ledger, lookup.wing(ledger, "shop"))
        for path in ("src/cart.py", "/work/shop/src/cart.py"):
            assert set(paths.spellings(path)) == {f"{top}src/cart.py" for top in checkouts}


def test_what_hooks_use_imports_nothing_slow():
    code = "import sys, mempalace.work.work_state; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "mempalace.work.project_paths" in loaded.split()
    assert {"dataclasses", "logging"}.isdisjoint(loaded.split())
