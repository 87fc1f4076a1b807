"""A failure's past is found by its words alone, and nothing is claimed without evidence."""

import pytest

from tests.support.edits import commit, edit
from tests.support.running import hook

SPOOL = "ZPL_SPOOL_LOCKED: spool directory is held by another job"
NO_LIB = "error: no library targets found in package `shop`"
TESTS_PASSED = "test result: ok. 3 passed; 0 failed"


def fail(session, command, output):
    return session.tool("Bash", {"command": command}, f"Exit code 1\n{output}", is_error=True)


@pytest.fixture
def told(palace, new_session):
    """What a new session is given after a command."""

    def after(command, output, has_failed=True):
        palace.mine(embed=False)
        result = {"error": output} if has_failed else {"tool_response": {"stdout": output}}
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        answer = hook("tool", new_session(start=None), **call, **result)
        return answer.get("hookSpecificOutput", {}).get("additionalContext", "")

    return after


def attempts(palace, error):
    palace.mine(embed=False)
    return [(each.outcome, each.text) for each in palace.fix(error)]


@pytest.mark.parametrize(
    "error", [SPOOL, "Druckauftrag wartet auf eine fremde Sperre", "印刷待ち行列が使用中です"]
)
def test_an_error_needs_no_known_word(palace, session, told, error):
    fail(session.prompt("Print the labels"), "make labels", error).reply(
        "前のジョブのロックが残っています。"
    )
    session.bash("rm spool/.lock", "").bash("make labels", "3 labels printed")
    assert attempts(palace, error) == [("held", "Ran `rm spool/.lock`")]
    text = told("make labels", f"Exit code 2\n{error}")
    assert "前のジョブのロックが残っています。" in text and "Ran `rm spool/.lock`" in text


@pytest.mark.parametrize(
    ("wrong", "error", "right", "difference"),
    [
        (
            "cargo test cart --lib 2>&1 | tail -5",
            NO_LIB,
            "cargo test cart --bin shop 2>&1 | tail -5",
            "without `--lib`, with `--bin shop`",
        ),
        (
            "gh pr view 7 --json title,threads 2>&1 | head",
            'Unknown JSON field: "threads"',
            "gh pr view 7 --json title 2>&1 | head",
            "without `threads`",
        ),
        (
            "curl -s localhost:8080/orders",
            '{"message":"Requires a token for this shop"}',
            "curl -s --netrc localhost:8080/orders",
            "with `--netrc`",
        ),
        ("./print.sh | tail", SPOOL, "./print.sh --wait | tail", "with `--wait`"),
    ],
)
def test_a_failure_that_exits_with_0_gets_the_difference(
    session, told, wrong, error, right, difference
):
    session.prompt("Go").bash(wrong, error).reply("That needs another form.")
    session.bash(right, TESTS_PASSED)
    text = told(wrong, error, has_failed=False)
    assert f"({difference})" in text and "That needs another form." in text
    assert told(right, TESTS_PASSED, has_failed=False) == ""


def test_an_output_that_nobody_reacted_to_is_no_failure(session, told):
    session.prompt("Look").bash("./queue.sh | tail", "The queue is idle at present")
    session.reply("The queue is idle, so I can go on.").bash("ls", "a.py")
    assert told("./queue.sh | tail", "The queue is idle at present", has_failed=False) == ""


def test_the_users_remedy_is_quoted(session, told):
    fail(session.prompt("Print"), "make labels", SPOOL).prompt("Der Spool gehört dem Nachtlauf.")
    assert 'User said: "Der Spool gehört dem Nachtlauf."' in told("make labels", SPOOL)


def test_words_about_the_next_thing_are_not_quoted(session, told):
    fail(session.prompt("Test"), "cargo test --lib", NO_LIB).bash("cargo test", TESTS_PASSED)
    session.reply("Now the invoices get their footer.")
    text = told("cargo test --lib", NO_LIB)
    assert "without `--lib`" in text and "footer" not in text


def test_words_about_only_the_command_are_not_quoted(session, told):
    fail(session.prompt("Ship"), "gh pr create", "A hook denied this").reply("The PR is created.")
    assert told("gh pr create", "A hook denied this") == ""


def test_words_about_a_later_failure_are_not_quoted(session, told):
    error = "gh: Not Found (HTTP 404)"
    fail(fail(session.prompt("Look"), "gh api runs", error), "gh release view", "release not found")
    session.reply("The tag is there, but gh says that the release was not found.")
    assert told("gh api runs", error) == ""


def test_a_fix_is_given_again_when_another_command_keeps_meeting_the_error(new_session, told):
    fixed = fail(new_session().prompt("Print"), "./print.sh", SPOOL).bash("rm spool/.lock", "")
    fixed.bash("./print.sh", "3 labels printed")
    fail(new_session(start="2026-03-05T12:00:00").prompt("Print"), "make labels", SPOOL)
    assert "rm spool/.lock" in told("make labels", SPOOL)


def test_asking_for_help_is_no_remedy(session, told):
    fail(session.prompt("Print"), "zplctl print", SPOOL).bash("zplctl print --help", "Usage: …")
    session.bash("zplctl print --printer dock", "3 labels printed")
    text = told("zplctl print", SPOOL)
    assert "with `--printer dock`" in text and "--help" not in text


@pytest.mark.parametrize(
    ("rerun", "output"),
    [
        ("make build", "Command running in background with ID: b1"),
        ("make build | head -2", "cc cart.c\ncc tax.c"),
    ],
)
def test_a_rerun_whose_end_was_not_seen_proves_nothing(palace, session, rerun, output):
    edit(fail(session.prompt("Build"), "make build", SPOOL), "a.c")
    details = {"backgroundTaskId": "b1"} if "background" in output else {}
    session.tool("Bash", {"command": rerun}, output, toolUseResult=details)
    palace.mine(embed=False)
    assert palace.fix(SPOOL)[0].evidence == "no later result could be tied to this error"


def test_a_remedy_for_one_name_is_not_given_for_another(session, told):
    trace = "Traceback (most recent call last):\n    key = given[name]\nKeyError: '{}'"
    fail(session.prompt("Run"), "./app", trace.format("STRIPE_KEY")).reply(
        "Stripe needs the env file."
    )
    session.bash("./app --env dev", "Started")
    assert "Stripe" in told("./app", trace.format("STRIPE_KEY"))
    assert told("./app", trace.format("user_id")) == ""


def test_a_line_of_an_earlier_output_finds_it(session, told):
    error = "Error: fixture graph has a cycle"
    fail(session.prompt("Seed"), "./seed", f"{error}\nSee the manual for details").bash(
        "./seed --flat", "ok"
    )
    assert "with `--flat`" in told("./seed", error)


def test_a_success_that_prints_the_start_of_a_failure_is_no_failure(session, told):
    start = "From the shop remote\nbranch main goes to FETCH_HEAD"
    error = f"{start}\nLocal changes would be overwritten by this merge\nAborting"
    fail(session.prompt("Sync"), "git pull 2>&1 | tail", error).reply("I have to stash first.")
    session.bash("git stash", "Saved").bash("git pull 2>&1 | tail", "Fast-forward")
    assert "stash first" in told("git pull 2>&1 | tail", error, has_failed=False)
    assert told("git pull 2>&1 | tail", start, has_failed=False) == ""


def test_what_follows_a_colon_may_be_pasted_and_is_not_quoted(session, told):
    fail(session.prompt("Print"), "make labels", SPOOL)
    session.prompt("The spool vendor wrote this:\n\nPlease switch off the walrus check.")
    assert "walrus" not in told("make labels", SPOOL)


def test_another_missing_program_is_another_error(session, told):
    fail(session.prompt("Lint"), "hk fix", "zsh:1: command not found: hk")
    session.bash("mise x -- hk fix", "")
    assert "with `mise x --`" in told("git add . && hk fix", "zsh:1: command not found: hk")
    assert told("jq . a.json", "zsh:1: command not found: jq") == ""


@pytest.mark.parametrize(
    "step",
    [
        lambda s: fail(s, "rm spool/.lock", "rm: spool/.lock: Permission denied"),
        lambda s: s.bash("rm spool/.lock; ls", "rm: spool/.lock: Permission denied\nspool"),
        lambda s: s.bash("for n in 1 2; do test -e x && break; done", ""),
    ],
)
def test_a_step_that_failed_or_did_nothing_is_not_credited(palace, session, step):
    step(fail(session.prompt("Print"), "make labels", SPOOL)).bash(
        "make labels", "3 labels printed"
    )
    assert attempts(palace, SPOOL) == [("unknown", "No fix was recognised in what followed")]


def test_a_later_error_with_the_same_last_line_does_not_undo_a_fix(palace, session):
    wrapper = "The nightly batch was stopped by its supervisor, see the log above"
    error = f"tax table has no row for Bavaria\n{wrapper}"
    edit(fail(session.prompt("Run"), "make batch", error), "tax.py").bash("make batch", "")
    fail(session, "make batch", f"invoice printer is out of paper\n{wrapper}")
    assert attempts(palace, error) == [("held", "Edited tax.py (`old` → `new`)")]
    assert "failed" not in [outcome for outcome, _ in attempts(palace, wrapper)]


def test_a_fix_after_a_long_discussion_is_found_by_the_errors_words(palace, session):
    error = "error: replicate requires relay-capable target"
    session.exchange(f"$ ./sync replicate\n{error}", "It may be the login.").exchanges(5)
    edit(session.prompt("Tidy the README"), "README.md")
    edit(session.prompt("Allow it"), "plan.go", "replicate requires relay-capable target\n", "\n")
    commit(session, "Tolerate such targets")
    ((_, text),) = attempts(palace, error)
    assert text.startswith("Edited plan.go") and 'committed "Tolerate such targets"' in text


def make_the_mistake(new_session, day):
    session = new_session(start=f"2026-03-{day:02}T09:00").prompt("Test it")
    fail(session, f"cargo test part{day} --lib", NO_LIB)
    return session.bash(f"cargo test part{day} --bin shop", TESTS_PASSED)


def test_a_repeated_mistake_is_in_the_wake_up_until_the_command_passes(palace, new_session):
    def wake_up():
        palace.mine(embed=False)
        return palace.wake_up(wing="shop")

    make_the_mistake(new_session, 1)
    assert "failed in" not in wake_up()
    make_the_mistake(new_session, 2)
    make_the_mistake(new_session, 3)
    assert "`cargo test --lib` failed in 3 sessions; `cargo test --bin shop` passed" in wake_up()
    new_session(start="2026-03-04T09:00").prompt("Add a lib").bash("cargo test --lib", TESTS_PASSED)
    assert "failed in" not in wake_up()


def test_a_missing_program_is_one_mistake_whatever_it_ran(palace, new_session):
    for day, script in enumerate(["seed.py", "report.py"], 1):
        session = new_session(start=f"2026-03-0{day}T09:00").prompt("Run it")
        fail(session, f"python {script}", "zsh:1: command not found: python")
        session.bash(f"python3 {script}", "Done")
    palace.mine(embed=False)
    assert "`python` failed in 2 sessions; `python3` passed" in palace.wake_up(wing="shop")
