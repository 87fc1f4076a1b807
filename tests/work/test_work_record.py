"""Calls, edits, commits, pull requests and tasks, as the palace gives them back."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mempalace.conversation import tool_input
from mempalace.work.shell.commits import commits_made
from tests.support.inspecting import every_byte, query
from tests.support.running import hook, run, run_json
from tests.support.transcripts import REFUSAL

EDIT = {"file_path": "/work/shop/cart.py", "old_string": "float", "new_string": "Decimal"}
HUNK = {"oldStart": 3, "oldLines": 1, "newStart": 3, "newLines": 1, "lines": ["-float", "+Decimal"]}


def work(palace, session):
    palace.mine(embed=False)
    return palace.work(session.session)


@pytest.mark.parametrize(
    ("output", "is_error", "details", "outcome", "exit_code"),
    [
        ("3 passed", False, {}, "passed", None),
        ("Exit code 1 is what it gave last week", False, {}, "passed", None),
        ("Exit code 2\nNo such file", True, {}, "failed", 2),
        ("<tool_use_error>Not read yet</tool_use_error>", True, {}, "failed", None),
        (REFUSAL + "Not now", True, {}, "refused", None),
        ("Permission to use Bash has been denied.", True, {}, "refused", None),
        ("[Request interrupted by user for tool use]", True, {}, "interrupted", None),
        ("half", False, {"interrupted": True}, "interrupted", None),
        ("Running in the background", False, {"backgroundTaskId": "b1"}, "unknown", None),
    ],
)
def test_outcomes(palace, session, output, is_error, details, outcome, exit_code):
    session.prompt("Test it")
    session.tool("Bash", {"command": "make"}, output, is_error=is_error, toolUseResult=details)
    (call,) = work(palace, session).calls
    assert (call.name, call.action, call.input) == ("Bash", "run", {"command": "make"})
    assert (call.outcome, call.exit_code) == (outcome, exit_code)
    assert palace.drawer(call.exchange_id).drawer.text.startswith("Test it")


def test_a_result_that_a_later_save_brings_settles_its_call(palace, session):
    call = session.prompt("Commit").call("Bash", {"command": "git commit -m 'Round once'"})
    hook("precompact", session)
    assert [each.outcome for each in palace.work(session.session).calls] == ["unknown"]
    session.result(call, "[main 1a2b3c4] Round once\n 1 file changed")
    record = work(palace, session)
    assert [each.outcome for each in record.calls] == ["passed"]
    assert [(c.sha, c.subject, c.branch) for c in record.commits] == [
        ("1a2b3c4", "Round once", "main")
    ]


def test_only_edits_that_were_applied_count(palace, session):
    session.prompt("Fix it").refuse("Edit", EDIT | {"file_path": "/work/shop/a.py"}, "No")
    session.tool("Edit", EDIT | {"file_path": "/work/shop/b.py"}, "Not found", is_error=True)
    session.tool("Edit", EDIT, "Updated", toolUseResult={"structuredPatch": [HUNK]})
    session.tool("Write", {"file_path": "/work/shop/new.py", "content": "x = 1\n"}, "Created")
    edited, written = work(palace, session).edits
    assert (edited.path, edited.patch) == (EDIT["file_path"], "@@ -3,1 +3,1 @@\n-float\n+Decimal\n")
    assert written.path == "/work/shop/new.py" and "\n+x = 1" in written.patch


def test_a_calls_input_is_stored_once_and_goes_when_it_is_forgotten(palace, session):
    session.exchange("Keep this").prompt("Write it")
    session.tool("Write", {"file_path": "/work/shop/zoo.py", "content": "capybara"}, "Created")
    session.bash("git commit -m 'Add a capybara'", "[main 1a2b3c4] Add a capybara")
    session.tool("TodoWrite", {"todos": [{"content": "Feed capybara", "status": "pending"}]}, "Ok")
    work(palace, session)
    assert not query(palace, "SELECT 1 FROM calls WHERE instr(shape, 'capybara')")
    while hits := palace.search("capybara", keyword=True):
        palace.forget(hits[0].id)
    record = palace.work(session.session)
    assert not (record.calls or record.edits or record.commits or record.tasks)
    assert b"capybara" not in every_byte(palace)


@given(
    st.dictionaries(
        st.text("ab.: \n", max_size=3),
        st.recursive(
            st.none() | st.booleans() | st.integers() | st.text("ab: \n1", max_size=8),
            lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner),
            max_leaves=6,
        ),
    )
)
def test_an_input_comes_back_from_its_text_and_shape(arguments):
    text, shape = tool_input.as_text("Tool", arguments), tool_input.shape_of(arguments)
    assert tool_input.from_text(text, shape) == arguments


@pytest.mark.parametrize(
    ("command", "output", "outcome", "made"),
    [
        ("git commit -am A && git push", "[dev 1a2b3c4] A\nrejected", "failed", [("1a2b3c4", "A")]),
        ("git commit -m A", "[main (root-commit) 1a2b3c4] A", "passed", [("1a2b3c4", "A")]),
        ("git -C x commit -q -F - <<'EOF'\nA\n\nWhy\nEOF", "", "passed", [("", "A")]),
        ("git commit -qm 'A' && git log --oneline -1", "1a2b3c4 A", "passed", [("1a2b3c4", "A")]),
        ("git commit -m A | tail", "nothing to commit, working tree clean", "passed", []),
        ("git commit -m A", "ruff.......Failed", "failed", []),
        ("git commit --dry-run", "", "passed", []),
        ("echo 'git commit -m A'", "git commit -m A", "passed", []),
        ("cat log.txt", "[main 1a2b3c4] A", "passed", []),
    ],
)
def test_commits(command, output, outcome, made):
    assert [each[:2] for each in commits_made(command, output, outcome)] == made


def test_a_pull_request_is_listed_once_and_only_if_it_was_opened(palace, session):
    url = "https://github.com/acme/shop/pull/7"
    session.prompt("Ship").bash("gh pr view 5", "https://github.com/acme/shop/pull/5")
    session.bash("gh pr create --fill", url)
    session.unchained("pr-link", prUrl=url).unchained("pr-link", prUrl=url)
    assert work(palace, session).pull_requests == [url]


def test_the_task_list_is_as_it_was_left(palace, new_session):
    listed, tracked = new_session().prompt("Plan"), new_session().prompt("Plan")
    for statuses in (["pending"] * 3, ["completed", "in_progress"]):
        todos = [{"content": f"Step {n}", "status": s} for n, s in enumerate(statuses)]
        listed.tool("TodoWrite", {"todos": todos}, "Ok")
    for number in (1, 2):
        tracked.tool("TaskCreate", {"subject": f"Job {number}"}, f"Task #{number} created")
    tracked.tool("TaskUpdate", {"taskId": "2", "status": "completed"}, "Updated")
    assert [[(t.subject, t.status) for t in work(palace, s).tasks] for s in (listed, tracked)] == [
        [("Step 0", "completed"), ("Step 1", "in_progress")],
        [("Job 1", "pending"), ("Job 2", "completed")],
    ]


def test_a_subagent_is_tied_to_the_call_that_started_it(palace, session):
    session.prompt("Look").tool("Agent", {"prompt": "Go"}, "Done", toolUseResult={"agentId": "a1"})
    session.subagent("a1").user("Go").bash("ls", "cart.py")
    started, inner = sorted(work(palace, session).calls, key=lambda call: call.name)
    assert (started.subagent, started.agent, inner.agent) == ("a1", None, "a1")


def test_subagents_with_no_id_are_threads_of_their_own(palace, session):
    session.prompt("Look")
    calls = [session.call("Task", {"prompt": f"Count {name}"}) for name in ("owls", "bats")]
    for name in ("owls", "bats"):
        session.user(f"Count {name}", isSidechain=True, uuid=name)
    for name in ("owls", "bats"):
        session.reply(f"Nine {name}", isSidechain=True, parentUuid=name)
    for call in calls:
        session.result(call, "Counted")
    owls, bats = (call.subagent for call in work(palace, session).calls)
    messages = palace.session(session.session).messages
    assert [m.text for m in messages if m.agent == owls] == ["Count owls", "Nine owls"]
    assert [m.text for m in messages if m.agent == bats] == ["Count bats", "Nine bats"]


def test_show_work(palace, session):
    session.prompt("Fix it").tool("Edit", EDIT, "Updated").refuse("Bash", {"command": "rm x"}, "No")
    work(palace, session)
    shown = run("show", session.session[:8], "--work").stdout
    assert "cart.py" in shown and "refused" in shown and "rm x" in shown
    found = run_json("show", session.session, "--work")
    assert [call["outcome"] for call in found["calls"]] == ["passed", "refused"]


@pytest.mark.parametrize("is_saved_between", [False, True])
def test_a_result_that_is_written_before_its_call(palace, session, is_saved_between):
    session.prompt("Test it").result("toolu_1", "Exit code 2", is_error=True)
    if is_saved_between:
        work(palace, session)
    session.reply({"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "x"}})
    assert [(c.outcome, c.exit_code) for c in work(palace, session).calls] == [("failed", 2)]


@pytest.mark.parametrize("asking", [{"is_background": True}, {"mode": "async"}, {"detach": True}])
def test_a_command_that_was_only_started_has_not_passed(palace, session, asking):
    session.prompt("Run the tests").tool("Bash", {"command": "pytest"} | asking, "Started.")
    palace.mine(embed=False)
    assert [call.outcome for call in palace.work(session.session).calls] == ["unknown"]


def test_the_output_that_the_client_condensed_for_its_model_is_kept(palace, session):
    details = {"stdout": "[main 1a2b3c4] Add lids", "tokenSaverOutput": "ok"}
    session.prompt("Commit").tool("Bash", {"command": "git commit"}, "ok", toolUseResult=details)
    palace.mine(embed=False)
    assert [each.sha for each in palace.work(session.session).commits] == ["1a2b3c4"]


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [
        ("completed (exit code 0)", ("passed", 0)),
        ("failed with exit code 2", ("failed", 2)),
        ("failed with exit code 143", ("interrupted", None)),
        ("was stopped", ("unknown", None)),
    ],
)
def test_a_notification_tells_how_a_background_command_ended(palace, session, ending, outcome):
    given = {"command": "git commit -am Lids", "run_in_background": True}
    call = session.prompt("Commit it").call("Bash", given)
    session.result(call, "Command running in background with ID: b1")
    palace.mine(embed=False)
    summary = f'<summary>Background command "Commit" {ending}</summary>'
    session.user(
        f"<task-notification><tool-use-id>{call}</tool-use-id>{summary}</task-notification>"
    )
    palace.mine(embed=False)
    work = palace.work(session.session)
    assert [(each.outcome, each.exit_code) for each in work.calls] == [outcome]
    assert len(work.commits) == (outcome[0] == "passed")
