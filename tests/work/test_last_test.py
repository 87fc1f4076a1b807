from mempalace.store.opening import open_for_reading
from mempalace.store.scope import OWN
from mempalace.work.last_test import last_test


def last_test_in(palace):
    palace.mine(embed=False)
    with open_for_reading(palace.path) as ledger:
        return last_test(ledger, 1, OWN)


def test_the_last_run_of_tests_is_judged_by_its_output_when_it_was_piped(palace, session):
    session.prompt("Fix the cart").bash("pytest", "3 passed in 0.1s")
    session.bash("cd api && pytest -q 2>&1 | tail -5", "1 failed, 2 passed in 0.1s")
    session.bash("git status", "clean").refuse("Bash", {"command": "pytest -x"}, "no")
    found = last_test_in(palace)
    assert (found.command, found.outcome) == ("pytest -q", "failed")
    assert found.drawer == palace.work(session.session).calls[1].drawer_id


def test_a_session_without_tests_has_no_last_run(palace, session):
    session.prompt("Look around").bash("ls tests", "test_a.py")
    assert last_test_in(palace) is None
