import subprocess
import sys

import pytest

from mempalace import PalaceError
from tests.support.edits import commit, edit
from tests.support.mcp import McpServer
from tests.support.running import hook, run, run_json

LINE = "error: pool exhausted after 30 connections to ledger-db (/srv/app/db.py:41)"
AGAIN = "error: pool exhausted after 12 connections to ledger-db (/home/kim/shop/db.py:57)"
PASSED = "8 passed in 0.2s"
LATER = "2026-03-02T12:48"


def fail(session, command="pytest", output=LINE):
    return session.tool("Bash", {"command": command}, f"Exit code 1\n{output}", is_error=True)


def fixes(palace, error=AGAIN, **options):
    palace.mine(embed=False)
    return [(each.outcome, each.files or each.commands) for each in palace.fix(error, **options)]


@pytest.fixture
def told(palace, new_session):
    """The lines that a new session is given after a command."""

    def after(output, command="pytest", has_failed=True):
        palace.mine(embed=False)
        result = {"error": output} if has_failed else {"tool_response": {"stdout": output}}
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        answer = hook("tool", new_session(start=None), **call, **result)
        text = answer.get("hookSpecificOutput", {}).get("additionalContext", "")
        return [line for line in text.splitlines() if line.startswith("- ")]

    return after


@pytest.fixture
def failing(session):
    return fail(session.prompt("Run the tests"))


@pytest.fixture
def mended(failing):
    failing.reply("The pool leaks. I will close each connection:")
    return edit(failing, "db.py", "keep(c)\n", "close(c)\n").bash("pytest -q | tail -3", PASSED)


def test_a_change_after_which_the_command_passed_has_held(palace, mended):
    palace.mine(embed=False)
    (found,) = palace.fix(AGAIN)
    assert (found.text, found.outcome) == ("Edited db.py (`keep(c)` → `close(c)`)", "held")
    assert (found.evidence, found.error) == ("`pytest -q` then passed", LINE)
    assert found.remark == "The pool leaks. I will close each connection."
    assert "close(c)" in palace.drawer(found.drawer_id).drawer.text
    assert LINE in palace.drawer(found.error_drawer_id).drawer.text


def test_each_attempt_is_an_item_and_the_one_that_held_is_first(palace, failing):
    edit(failing, "settings.py").reply("Fixed!").bash("pytest | tail", f"{AGAIN}\n1 failed in 1s")
    fail(failing.bash("pip install -U pool", "ok"))
    edit(failing, "db.py").bash("pytest", PASSED)
    assert fixes(palace) == [
        ("held", ["db.py"]),
        ("failed", ["pip install -U pool"]),
        ("failed", ["settings.py"]),
    ]


def test_an_error_that_comes_back_in_another_session_undoes_held(palace, mended, new_session):
    new_session(start=LATER).prompt(f"CI says:\n{AGAIN}").reply("Let me look.")
    assert fixes(palace) == [("failed", ["db.py"])]
    assert palace.fix(LINE)[0].evidence.endswith("but the error came back 48 minutes later")


def test_the_same_error_in_another_file_leaves_it_unknown(palace, mended, new_session):
    fail(new_session(start=LATER).prompt("Test"), output=LINE.replace("db.py", "cache.py"))
    assert fixes(palace) == [("unknown", ["db.py"])]


def test_a_log_files_name_does_not_make_it_another_error(palace, session, new_session):
    error = "npm error Exit handler never called!\nnpm error A log is in /npm/{}-debug.log"
    edit(
        fail(session.prompt("Build"), "docker build .", error.format("2026-03-02T12_00")),
        "Dockerfile",
    )
    fail(
        new_session(start=LATER).prompt("Build"), "docker build .", error.format("2026-03-02T12_48")
    )
    assert fixes(palace, "Exit handler never called") == [("failed", ["Dockerfile"])]


def test_the_error_in_another_project_says_nothing_of_this_one(palace, mended, new_session):
    fail(new_session("/work/garden", start=LATER).prompt("Test"))
    assert fixes(palace) == [("held", ["db.py"])]
    assert fixes(palace, wing="garden") == [("unknown", [])]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("echo Fixed", "Fixed"),
        ("pytest tests/test_other.py", PASSED),
        ("pytest -k other", PASSED),
        ("pytest --deselect tests/test_db.py", PASSED),
        ("SKIP_DB=1 pytest", PASSED),
        ("pytest | tail -1", "collecting"),
        ("pytest > log.txt || true", ""),
        ("git stash && pytest; git stash pop", PASSED),
        ("git checkout v1 && pytest", PASSED),
        ("ruff check", "All checks passed!"),
    ],
)
def test_neither_a_claim_nor_another_command_is_evidence(palace, failing, command, output):
    edit(failing, "db.py").bash(command, output).reply("Fixed! All tests pass now.")
    assert fixes(palace) == [("unknown", ["db.py"])]


def test_a_wider_run_is_evidence(palace, session):
    fail(session.prompt("Test"), "go test ./db/ -run TestPool -v")
    edit(session, "db/pool.go").bash("go test ./... -count=1 | tail", "ok  \tshop/db\t0.1s")
    assert fixes(palace) == [("held", ["db/pool.go"])]


def test_a_command_that_prints_the_error_and_exits_with_0_has_not_passed(palace, session):
    edit(fail(session.prompt("Seed it"), "./seed.sh"), "db.py").bash("./seed.sh", AGAIN)
    assert fixes(palace) == [("failed", ["db.py"])]


def test_a_rerun_that_fails_without_saying_why_ends_the_attempt(palace, failing):
    edit(failing, "settings.py").bash("pytest | tail -1", "1 failed in 0.2s")
    edit(failing, "db.py").bash("pytest", PASSED)
    assert fixes(palace) == [("held", ["db.py"]), ("unknown", ["settings.py"])]
    assert palace.fix(LINE)[1].evidence == "`pytest` then failed again, without saying why"


def test_the_users_answer_to_an_attempt_is_quoted_in_any_language(palace, session):
    edit(session.prompt(f"$ npm ci\n{LINE}"), "a.js").reply("Fixed!").prompt("Geht nicht")
    edit(session, "b.js").bash("npm ci", "added 3 packages in 1s")
    assert fixes(palace) == [("unknown", ["b.js"]), ("unknown", ["a.js"])]
    passed, answered = (each.evidence for each in palace.fix(LINE))
    assert passed == "`npm ci` then passed, but other changes had come first"
    assert answered.endswith('the user said next: "Geht nicht"')


def test_a_pass_after_other_work_is_not_put_down_to_the_first_change(palace, failing):
    edit(failing, "settings.py").prompt("Now rewrite the database layer")
    edit(failing, "db.py").bash("pytest", PASSED)
    assert fixes(palace) == [("unknown", ["db.py"]), ("unknown", ["settings.py"])]


def test_work_on_a_pasted_error_may_begin_after_a_discussion(palace, session):
    session.prompt(f"What is this? {LINE}").reply("The pool is too small, or it leaks.")
    commit(edit(session.prompt("ok, do the second"), "db.py"), "Close connections")
    assert fixes(palace) == [("unknown", ["db.py"])]
    assert palace.fix(LINE)[0].text.endswith('; committed "Close connections"')


def test_a_pass_with_no_change_is_no_fix_and_another_form_is_told_as_such(palace, session):
    fail(session.prompt("Test")).bash("pytest", PASSED)
    assert fixes(palace) == [("unknown", [])]
    fail(session, "npm ci", "npm error peer conflict in widgets")
    session.bash("npm ci --legacy-peer-deps", "")
    assert fixes(palace, "peer conflict in widgets") == [("unknown", ["npm ci --legacy-peer-deps"])]


def test_a_subagents_edit_is_a_step_and_a_refused_one_is_not(palace, failing):
    failing.refuse("Edit", {"file_path": "/work/shop/settings.py"}, "ok, but not there")
    call = failing.call("Task", {"prompt": "Mend the pool"})
    edit(failing.subagent().user("Mend the pool"), "db.py")
    failing.result(call, "Done", toolUseResult={"agentId": "a1"}).bash("pytest", PASSED)
    assert fixes(palace) == [("held", ["db.py"])]


def test_a_fork_is_followed_where_the_work_went_on(palace, failing):
    edit(failing.fork(), "db.py").bash("pytest", PASSED)
    assert fixes(palace) == [("held", ["db.py"])]


def test_what_the_user_went_back_from_is_no_fix(palace, failing):
    edit(failing.prompt("fix it", parentUuid="p"), "settings.py").bash("pytest", PASSED)
    edit(failing.prompt("fix the leak", parentUuid="p"), "db.py")
    assert fixes(palace) == [("unknown", ["db.py"])]


def test_what_was_forgotten_is_not_told(palace, mended):
    palace.mine(embed=False)
    palace.forget(palace.fix(LINE)[0].drawer_id)
    assert fixes(palace) == [("unknown", [])]


def test_a_tools_own_error_is_followed_only_to_its_retry(palace, session):
    error, given = "Server refused the widget query", {"query": "select 1"}
    session.prompt("Ask").tool("mcp__db__query", given, error, is_error=True)
    session.bash("docker compose up -d db", "").tool("mcp__db__query", given, "1")
    assert fixes(palace, error) == [("held", ["docker compose up -d db"])]


@pytest.mark.parametrize(
    "error",
    [
        "pool exhausted after",
        "ol exhausted after 7 connections to ledg",
        f"Exit code 1\ncollected 9 items\n[api] \x1b[31m{AGAIN}\x1b[0m\n1 failed in 0.3s",
    ],
)
def test_a_part_of_the_error_or_more_of_it_finds_it(palace, mended, error):
    assert fixes(palace, error) == [("held", ["db.py"])]


@pytest.mark.parametrize(
    ("printed", "asked"),
    [
        ("E   KeyError: 'total'\nFAILED tests/test_a.py::test_sum - KeyError", "KeyError: 'total'"),
        ("src/a.ts(3,1): error TS2304: Cannot find name 'cart'.", "Cannot find name 'cart'"),
        ("error[E0308]: mismatched types\n --> src/a.rs:4:5", "error[E0308]: mismatched types"),
        ("npm error Exit handler never called!", "npm ERR! Exit handler never called!"),
        ("fatal: bad object 0fccf698a76114c9 in pack", "fatal: bad object 9b1d4e77a0c2 in pack"),
        ("#8 71.2 npm error Exit handler never called!", "npm error Exit handler never called!"),
        ("F401 [*] `os` imported but unused\nFound 1 error.", "F401 [*] `os` imported but unused"),
        ("[ERROR] A.java:[4,9] cannot find symbol", "cannot find symbol"),
        ("Error: 接続が拒否されました", "接続が拒否されました"),
    ],
)
def test_errors_of_any_toolchain_are_found(palace, session, printed, asked):
    edit(fail(session.prompt("Build"), "make", printed), "a").bash("make", "")
    assert fixes(palace, asked) == [("held", ["a"])]


def test_an_error_deep_in_a_long_output_is_found(palace, session):
    filler = "".join(f"test_{number} ran\n" for number in range(2000))
    edit(fail(session.prompt("Test"), output=f"{filler}{LINE}\n{filler}"), "db.py")
    assert fixes(palace) == [("unknown", ["db.py"])]


@pytest.mark.parametrize(
    "error", ["Exit code 1", "exit status 2", "FAIL", "2 failed, 8 passed in 1s", '" OR (', "error"]
)
def test_generic_text_is_no_signature(palace, session, told, error):
    edit(fail(session.prompt("Test"), output=error), "db.py").bash("pytest", PASSED)
    assert fixes(palace, error) == told(error) == []


def test_reading_or_discussing_an_error_is_no_failure(palace, mended):
    mended.bash("grep -rn 'pool exhausted' logs", AGAIN).bash("cat old.log", AGAIN)
    mended.exchange("Why was the pool exhausted after 30 connections to ledger-db?", AGAIN)
    mended.bash("git stash && pytest | tail; git stash pop", f"{AGAIN}\n1 failed in 1s")
    mended.bash("mempalace fix 'pool exhausted'", AGAIN)
    assert fixes(palace) == [("held", ["db.py"])]


def test_a_hook_is_told_what_was_said_and_done(mended, told):
    (line,) = told(f"Exit code 1\n{AGAIN}")
    assert 'Claude said: "The pool leaks.' in line
    assert "Edited db.py (now `close(c)`); `pytest -q` then passed." in line


@pytest.mark.parametrize(
    ("earlier", "now"),
    [
        (LINE, "error: pool exhausted"),
        (
            "a.go:4:2: too few arguments in call to Push",
            "a.go:4:2: too few arguments in call to Pull",
        ),
        ("Error: Cannot find module 'left-pad'", "Error: Cannot find module '@shop/left'"),
        ("cp: /srv/a.txt: No such file or directory", "cp: /srv/b.txt: No such file or directory"),
        tuple(
            f"test cart::{n} ... FAILED\nerror: to rerun pass `--lib`" for n in ("sums", "taxes")
        ),
        ("error: upload to bucket gave http 401", "error: upload to bucket gave http 503"),
        (f"{LINE}\nerror: seal broken twice", f"{LINE}\nerror: widget went missing"),
    ],
)
def test_a_hook_is_told_nothing_of_a_failure_that_is_only_similar(
    palace, session, told, earlier, now
):
    edit(fail(session.prompt("Test"), output=earlier), "db.py").bash("pytest", PASSED)
    assert fixes(palace, earlier) == [("held", ["db.py"])]
    assert told(now) == []


def test_an_error_that_passing_tests_print_too_is_no_signature(palace, session, told):
    noise = "error: simulated outage of the payment gateway"
    session.prompt("Test").bash("npm test", f"{noise}\n 9 pass\n 0 fail")
    edit(fail(session, "npm test", f"{noise}\n{LINE}"), "db.py").bash("npm test", noise)
    assert told(f"{noise}\nerror: the cart is upside down") == []
    assert "Edited db.py" in told(f"{noise}\n{AGAIN}")[0]


def test_the_command_reads_stdin_and_keeps_control_codes_from_the_terminal(palace, failing):
    edit(failing, "db\x07.py").bash("pytest", PASSED)
    palace.mine(embed=False)
    (found,) = run_json("fix", input=AGAIN)
    assert found["outcome"] == "held"
    text = run("fix", "--- FAIL: TestPool\n" + AGAIN).stdout
    assert "held     Edited db\ufffd.py" in text
    assert found["drawer_id"] in text
    assert run("fix", "Exit code 1").stderr.startswith("No earlier failure")
    with pytest.raises(PalaceError, match="empty"):
        palace.fix(" ")


def test_claude_can_ask_both_questions(palace, mended):
    palace.mine(embed=False)
    with McpServer() as server:
        assert server("fix", error=AGAIN)["attempts"][0]["outcome"] == "held"
        assert server("how", words="test")["commands"][0]["command"] == "pytest -q"
        assert server("how", words="deploy")["commands"] == []


def test_what_hooks_use_imports_nothing_slow():
    code = "import sys, mempalace.work.fix.fixes; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "mempalace.work.fix.attempts" in loaded.split()
    assert {"dataclasses", "logging"}.isdisjoint(loaded.split())
