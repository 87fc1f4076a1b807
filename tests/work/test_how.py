import pytest

from mempalace import PalaceError
from mempalace.core import clock
from mempalace.store.opening import open_snapshot
from mempalace.store.scope import OWN
from mempalace.work.command_queries import Lookback
from mempalace.work.how import finding
from mempalace.work.how.usual import usual_checks
from tests.support.running import run, run_json

PASSED, FAILED = "8 passed in 0.2s", "1 failed, 7 passed in 0.2s"


def how(palace, words, **options):
    palace.mine(embed=False)
    return [(each.command, each.passes, each.failures) for each in palace.how(words, **options)]


def for_wake_up(palace, **options):
    palace.mine(embed=False)
    with open_snapshot(palace.path) as ledger:
        found = usual_checks(ledger, Lookback(OWN, 1, **options))
        return [(each.run.purpose, each.form.text) for each in found]


@pytest.fixture
def worked(session):
    session.prompt("Round the totals")
    session.bash("uv run pytest -q 2>&1 | tail -20", FAILED)
    session.bash("uv run pytest tests/test_cart.py -k round", PASSED)
    session.bash("cd /work/shop && uv run pytest -q || true", PASSED)
    session.bash("uv run ruff check . && uv run pytest -q", f"All checks passed!\n{PASSED}")
    session.bash("grep -rn test tests", "tests/test_cart.py:def test_round():")
    return session.bash('git add tests/test_cart.py && git commit -m "Add a test"', "")


def test_the_counts_are_of_the_shown_form_and_take_in_a_piped_failure(palace, worked):
    assert how(palace, "how do I run the tests") == [("uv run pytest -q", 2, 1)]
    (found,) = palace.how("pytest")
    assert "ruff check . && uv run pytest" in palace.drawer(found.drawer_id).drawer.text


def test_each_step_of_a_chain_counts_for_itself(palace, worked):
    assert how(palace, "linting") == [("uv run ruff check .", 1, 0)]


def test_an_argument_chooses_among_the_forms(palace, worked):
    assert how(palace, "test cart") == [("uv run pytest tests/test_cart.py -k round", 1, 0)]


def test_a_command_is_found_by_its_description(palace, session):
    given = {"command": "./ship.sh blue", "description": "Deploy to staging"}
    session.prompt("Ship it").tool("Bash", given, "done")
    session.tool("Bash", {"command": "git add -A", "description": "Stage the deploy script"}, "")
    assert how(palace, "deploy") == [("./ship.sh blue", 1, 0)]


def test_what_never_passed_is_not_offered(palace, session):
    session.prompt("Build").tool("Bash", {"command": "make build"}, "Exit code 2", is_error=True)
    session.refuse("Bash", {"command": "npm run build"}, "no")
    session.bash("cargo build | tail -1", "Compiling shop v0.1.0")
    assert how(palace, "build") == []


def test_a_subfolder_is_kept_and_another_project_comes_last(palace, session):
    session.prompt("Test").bash("cd /work/shop/web && npm test", "")
    session.bash("cd ../garden && npm test", "").bash("cd ../garden && npm test", "")
    assert [each[0] for each in how(palace, "test")] == [
        "cd web && npm test",
        "cd ../garden && npm test",
    ]


def test_a_fork_counts_once_and_a_wing_keeps_to_itself(palace, worked, new_session):
    worked.fork().prompt("And now?")
    new_session("/work/garden").prompt("Test").bash("cargo test", "")
    assert how(palace, "test", wing="shop") == [("uv run pytest -q", 2, 1)]
    assert {each.wing for each in palace.how("test")} == {"shop", "garden"}


def test_the_current_folder_chooses_the_wing(palace, worked, new_session, home, monkeypatch):
    (garden := home / "garden").mkdir()
    new_session(garden).prompt("Test").bash("cargo test", "")
    palace.mine(embed=False)
    assert [each["command"] for each in run_json("how", "test", cwd=garden)] == ["cargo test"]


def test_the_command_line_gives_counts_and_says_when_there_is_nothing(palace, worked):
    palace.mine(embed=False)
    lines = run("how", "test").stdout.splitlines()
    assert lines[0] == "uv run pytest -q"
    assert lines[1].startswith("    passed 2 times, failed 1 time  2026-03-02 12:00  shop  ")
    nothing = run("how", 'deploy" OR', "--json")
    assert (nothing.stdout, nothing.stderr[:10]) == ("[]\n", "No command")
    with pytest.raises(PalaceError, match="a word or two"):
        palace.how("?!")


def test_the_wake_up_gets_only_checks_that_passed_twice(palace, worked):
    for _ in range(3):
        worked.bash("ls && git status", "").bash("./ship.sh", "")
        worked.bash("npx tsc --noEmit 2>&1 | head", "").bash("black cart.py", "")
    assert for_wake_up(palace) == [("test", "uv run pytest -q"), ("type check", "npx tsc --noEmit")]
    assert for_wake_up(palace, before=clock.parse("2026-03-02T12:00:05")) == []


def test_runs_are_counted_beyond_the_calls_that_a_command_is_picked_from(
    palace, session, monkeypatch
):
    monkeypatch.setattr(finding, "_CALLS", 2)
    session.prompt("Test").bash("pytest -q | tail", FAILED)
    session.bash(f"cat > notes <<E\n{'a line of notes ' * 200}\nE\npytest -q", PASSED)
    for command in ("CI=1 pytest -q", "cd api && pytest -q", "pytest -q -x", *["pytest -q"] * 3):
        session.bash(command, PASSED)
    assert how(palace, "test") == [("pytest -q", 4, 1)]


def test_counts_that_are_cut_off_say_since_when(palace, session, monkeypatch):
    session.prompt("Test")
    for _ in range(3):
        session.bash("pytest", PASSED)
    palace.mine(embed=False)
    assert [(each.passes, each.since) for each in palace.how("test")] == [(3, None)]
    monkeypatch.setattr(finding, "_COUNTED_CALLS", 2)
    (found,) = palace.how("test")
    assert (found.passes, clock.parse(found.since)) == (2, clock.parse("2026-03-02T12:00:04Z"))


def test_runs_without_the_description_are_counted_too(palace, session):
    session.prompt("Ship it").bash("./ship.sh blue", "done").bash("./ship.sh green", "done")
    session.tool("Bash", {"command": "./ship.sh blue", "description": "Deploy"}, "done")
    assert how(palace, "deploy") == [("./ship.sh blue", 2, 0)]


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("export DB=a && pytest", "export DB=a && pytest"),
        ("export DB=a\nls; export DB=b\npytest | tail", "export DB=b && pytest"),
        ("DB=a; export DB; pytest", "DB=a && export DB && pytest"),
        ("unset DB; pytest", "unset DB && pytest"),
        ('a=x; b=$a/y; c=z; pytest "$b"', 'a=x && b=$a/y && pytest "$b"'),
        ("PATH=bin:$PATH; pytest", "PATH=bin:$PATH && pytest"),
        (". env/bin/activate; cd api; pytest", ". env/bin/activate && cd api && pytest"),
        ("cd api; source env; cd ../web; pytest", "cd api && source env && cd ../web && pytest"),
        ("conda activate shop && pytest", "conda activate shop && pytest"),
        ("set -euo pipefail; pytest -k '$x'", "pytest -k '$x'"),
        ("(export DB=a; cd api); pytest", "pytest"),
        ("bash -lc 'export DB=a; pytest'", "export DB=a && pytest"),
        ("set -x DB a; and pytest", "set -x DB a && pytest"),
        ("set DB=a && pytest", "set DB=a && pytest"),
        ("$env:DB = 'a'; pytest 2>$null", "$env:DB = 'a'; pytest"),
        (r".venv\Scripts\Activate.ps1; pytest", r".venv\Scripts\Activate.ps1 && pytest"),
        (r'& "C:\My Tools\pytest.exe"', r'& "C:\My Tools\pytest.exe"'),
        ("pytest --db $DB < answers.txt", "pytest --db $DB < answers.txt"),
        ("GOCACHE=/tmp/go-build pytest > /tmp/a8f3", "GOCACHE=/tmp/go-build pytest"),
        ("for f in a b; do pytest $f; done", None),
        ("for F in a b; do pytest $F; done", None),
        ("pytest /tmp/tmp8f3a/test_a.py", None),
        ("cd /tmp/copy && pytest", None),
        ("export DB=/var/folders/x1/T/a.db; pytest", None),
        (r"pytest $env:TEMP\test_a.py", None),
        (f"export API_TOKEN={'ghp_' + 'a1B2' * 9}; pytest", None),
        ("nohup pytest &", None),
        ("pytest && echo done & wait", None),
    ],
)
def test_a_command_is_shown_with_what_it_needs_or_not_at_all(palace, session, typed, shown):
    session.prompt("Test").bash(typed, PASSED).bash(typed, PASSED)
    assert how(palace, "test") == ([(shown, 2, 0)] if shown else [])
    if not shown:
        assert for_wake_up(palace) == []


def test_the_wake_up_keeps_variables_and_leaves_out_single_tests(palace, session):
    session.prompt("Test")
    for _ in range(2):
        session.bash("export DB=a; pytest", PASSED).bash("timeout 9 tsc | tail", "")
        session.bash("cargo test cart::sums", "").bash("cargo test --all-features cart", "")
    assert for_wake_up(palace) == [("test", "export DB=a && pytest")]


@pytest.mark.parametrize("top", ["/work/shop", "/work/shop/.worktrees/tax", "C:\\work\\shop"])
def test_a_call_that_began_in_a_subfolder_is_shown_with_its_cd(palace, new_session, top):
    session = new_session(top).prompt("Test").bash("cd cli && npm test", "")
    session.cwd = f"{top}\\cli" if "\\" in top else f"{top}/cli"
    session.bash("npm test", "").bash(f"cd {top} && npm test", "")
    assert how(palace, "test") == [("cd cli && npm test", 2, 0), ("npm test", 1, 0)]


def test_a_command_that_only_looks_is_found_by_its_name(palace, session):
    session.prompt("Review").bash("gh api repos/a/b/pulls/7/comments", "[]")
    session.bash("gh api --help", "Usage").bash("grep api a.py", "api").bash("gh run list", "test")
    assert how(palace, "gh api") == [("gh api repos/a/b/pulls/7/comments", 1, 0)]
    assert how(palace, "api comments") == how(palace, "api") == how(palace, "gh api")
    assert how(palace, "test") == []


def test_a_file_of_variables_keeps_the_option_that_exports_them(palace, session):
    session.prompt("Test").bash("set -a; source .env; set +a; pytest", PASSED)
    session.tool("Bash", {"command": "source .env && pytest"}, FAILED, is_error=True)
    assert how(palace, "test") == [("set -a && source .env && pytest", 1, 0)]


def test_a_query_that_was_only_piped_is_listed_last_and_has_not_passed(palace, session):
    session.prompt("Review").bash("gh pr view 7 | head", "Lids").bash("gh pr view 7 | cat", "Lids")
    session.bash("gh pr list", "7 Lids").bash("gh pr list -L 1 | cat", "7 Lids")
    session.bash("gh pr diff 8 | head", "")
    palace.mine(embed=False)
    found = [(each.command, each.passes, each.unknown) for each in palace.how("gh pr")]
    assert found == [("gh pr list", 1, 0), ("gh pr view 7", 0, 2)]


READY, TAKEN = "ready on :3000", "listen EADDRINUSE :::3000"
BACKGROUND = {"toolUseResult": {"backgroundTaskId": "b1"}}
ERROR = {"is_error": True}


@pytest.mark.parametrize(
    ("command", "output", "fields", "shown"),
    [
        ("npm run dev", "Command running in background with ID: b1", BACKGROUND, "npm run dev"),
        ("npm run dev", f"Exit code 143\nCommand timed out\n{READY}", ERROR, "npm run dev"),
        ("npm run dev", "[Request interrupted by user for tool use]", ERROR, "npm run dev"),
        ("timeout 5 vite", f"Exit code 124\n{READY}", ERROR, "timeout 5 vite"),
        ("timeout 5 vite | head", READY, {}, "timeout 5 vite"),
        ("cd web && PORT=1 vite > log &\nsleep 2", "", {}, "cd web && PORT=1 vite"),
        ("nohup ./shop --server &", "", {}, "nohup ./shop --server"),
        ("npm run dev > log & sleep 2; cat log", TAKEN, {}, None),
        ("npm run dev & sleep 2; curl localhost", "Exit code 7", ERROR, None),
        ("timeout 5 vite | head", "sh: vite: command not found", {}, None),
        ("npm run dev", "Exit code 1\nno config", ERROR, None),
        ("npm run dev", "<tool_use_error>Sibling tool call errored", ERROR, None),
        ("./shop --server --check", "fine", {}, None),
    ],
)
def test_a_server_is_started_and_never_passed(palace, session, command, output, fields, shown):
    session.prompt("Run it").tool("Bash", {"command": command}, output, **fields)
    palace.mine(embed=False)
    found = [(each.command, each.passes, each.starts) for each in palace.how("dev server")]
    assert found == ([(shown, 0, 1)] if shown else [])


def test_the_command_line_says_that_a_server_was_started(palace, session):
    session.prompt("Run it").bash("npm run dev &", "").call("Bash", {"command": "npm run dev"})
    palace.mine(embed=False)
    told = "npm run dev\n    started 1 time, outcome unknown 1 time  2026-03-02"
    assert run("how", "dev").stdout.startswith(told)
