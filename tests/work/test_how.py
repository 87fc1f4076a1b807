import pytest

from mempalace import PalaceError
from mempalace.core import clock
from mempalace.store.opening import open_snapshot
from mempalace.store.scope import OWN
from mempalace.work.command_queries import Lookback
from mempalace.work.working_commands import working_commands
from tests.support.running import run, run_json

PASSED, FAILED = "8 passed in 0.2s", "1 failed, 7 passed in 0.2s"


def how(palace, words, **options):
    palace.mine(embed=False)
    return [(each.command, each.passes, each.failures) for each in palace.how(words, **options)]


def for_wake_up(palace, **options):
    palace.mine(embed=False)
    with open_snapshot(palace.path) as ledger:
        found = working_commands(ledger, Lookback(OWN, 1, **options))
        return [(each.purpose, each.command) for each in found]


@pytest.fixture
def worked(session):
    session.prompt("Round the totals")
    session.bash("uv run pytest -q 2>&1 | tail -20", FAILED)
    session.bash("uv run pytest tests/test_cart.py -k round", PASSED)
    session.bash("cd /work/shop && uv run pytest -q || true", PASSED)
    session.bash("uv run ruff check . && uv run pytest -q", f"All checks passed!\n{PASSED}")
    session.bash("grep -rn test tests", "tests/test_cart.py:def test_round():")
    return session.bash('git add tests/test_cart.py && git commit -m "Add a test"', "")


def test_near_duplicates_are_one_command_and_a_piped_failure_is_counted(palace, worked):
    assert how(palace, "how do I run the tests") == [("uv run pytest -q", 3, 1)]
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
    assert how(palace, "test", wing="shop") == [("uv run pytest -q", 3, 1)]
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
    assert lines[1].startswith("    passed 3 times, failed 1 time  2026-03-02 12:00  shop  ")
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
