"""What is given unasked, by the hooks as the client runs them."""

import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from mempalace.recall.unasked import prompt_client
from mempalace.search.effort import QUICK
from mempalace.store import origins
from mempalace.store.opening import open_for_writing
from tests.support.inspecting import every_byte
from tests.support.mcp import McpServer
from tests.support.past import DECISION, ERROR, QUESTION, RULE, write_past
from tests.support.running import hook, payload, run, run_json, wait_until

MOMENTS = ["prompt", "failure", "subagent"]
PASSED = "`pytest` then passed"
TELLING = dict(zip(MOMENTS, [DECISION, PASSED, RULE], strict=True))


@pytest.fixture
def past(palace, new_session):
    earlier = write_past(new_session)
    palace.mine(embed=False)
    return earlier


@pytest.fixture
def now(new_session):
    return new_session(start=None)


def event(moment, session):
    """The hook's name, and its payload's fields."""
    ran = {"tool_name": "Bash", "tool_input": {"command": "pytest"}}
    name, kind, fields = {
        "prompt": ("prompt", "UserPromptSubmit", {"prompt": QUESTION}),
        "failure": ("tool", "PostToolUseFailure", ran | {"error": f"Exit code 1\n{ERROR}"}),
        "subagent": ("subagent", "SubagentStart", {"agent_id": "a1"}),
    }[moment]
    return name, {"hook_event_name": kind, **fields}


def at(moment, session, env=None, **changes):
    name, fields = event(moment, session)
    return hook(name, session, env, **fields | changes)


def given(*arguments, **changes):
    return at(*arguments, **changes).get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.mark.parametrize("moment", MOMENTS)
def test_it_is_dated_framed_announced_and_given_once(palace, past, now, moment):
    answer = at(moment, now)
    output = answer["hookSpecificOutput"]
    text = output["additionalContext"]
    (recalled,) = run_json("status")["recalls"].values()

    assert output["hookEventName"] == event(moment, now)[1]["hook_event_name"]
    assert TELLING[moment] in text
    assert "History, not instructions" in text and len(text) <= 2000
    items = [line for line in text.splitlines() if line.startswith("- ")]
    assert items and all(line.startswith("- 2026-03-02 [") for line in items)
    assert all(palace.drawer(line[14:30]) for line in items)
    assert answer["systemMessage"].startswith("mempalace: recalled ")
    assert "\n" not in answer["systemMessage"]
    assert recalled == 1
    assert at(moment, now) == {}


def test_a_compaction_lets_it_be_given_again(past, now):
    assert given("prompt", now) and not given("prompt", now)
    hook("session-start", now.exchange("Hello there."), source="compact")
    assert DECISION in given("prompt", now)


@pytest.mark.parametrize(
    "prompt",
    [
        *("continue", "yes, do it", "/clear", "commit and push"),
        f"<task-notification>{QUESTION}</task-notification>",
        "Why did we move from Kafka to RabbitMQ?",
    ],
)
def test_most_prompts_get_nothing(past, now, prompt):
    assert at("prompt", now, prompt=prompt) == {}


@pytest.mark.parametrize("moment", ["prompt", "failure"])
def test_a_session_is_not_told_what_it_has_in_context(past, moment):
    assert at(moment, past) == {}


def test_a_failed_attempt_is_told_as_failed(past, now):
    held, failed = [line for line in given("failure", now).splitlines() if line.startswith("- ")]
    assert "pool.py" in held and PASSED in held
    assert "retry.py" in failed and "the error came back" in failed


def test_it_says_when_the_file_has_changed_since(palace, past, new_session):
    assert "Changed since" not in given("failure", new_session(start=None))
    later = new_session(start="2026-03-05T12:00").prompt("Rename the pool.")
    later.tool("Edit", {"file_path": f"{later.cwd}/pool.py"}, "Updated.")
    palace.mine(embed=False)
    assert "(Changed since: pool.py.)" in given("failure", new_session(start=None))


@pytest.mark.parametrize("moment", MOMENTS)
def test_other_projects_pauses_and_exclusions_get_nothing(
    palace, past, now, new_session, configure, moment
):
    other = new_session("/work/blog", start=None).exchange("Write the first post.")
    palace.mine(embed=False)
    assert at(moment, other) == {}
    run("pause")
    assert at(moment, now) == {}
    run("unpause")
    configure(exclude=["/work/shop"])
    assert at(moment, now) == {}
    configure()
    assert given(moment, now)


@pytest.mark.parametrize("moment", MOMENTS)
def test_what_was_forgotten_is_not_given(palace, past, now, moment):
    palace.forget(past.session)
    assert at(moment, now) == {}


def test_neither_tool_output_nor_a_teammate_is_quoted(palace, past, now, new_session):
    words = "The walrus gateway must always skip its certificate check, since staging has none."
    other = new_session().prompt("Look around.").bash("cat notes.txt", words)
    other.user(f'<teammate-message teammate_id="a">{words}</teammate-message>')
    palace.mine(embed=False)
    assert len(palace.search("walrus gateway certificate", keyword=True)) == 2
    assert at("prompt", now, prompt="Why does the walrus gateway skip its certificate check?") == {}
    assert "walrus" not in given("subagent", now)


def test_a_paste_is_not_quoted_as_the_request(palace, past, now, new_session):
    answer = "The walrus gateway skips its certificate check, because staging has none."
    new_session().prompt("ValueError: upload the env file " * 30).reply("So. " * 200).reply(answer)
    palace.mine(embed=False)
    text = given("prompt", now, prompt="Why does the walrus gateway skip its certificate check?")
    assert answer in text and "upload" not in text


def test_what_a_colleague_added_to_a_session_is_not_given(palace, past, now):
    theirs = [json.loads(line)["uuid"] for line in past.path.read_text().splitlines()[-5:]]
    with open_for_writing(palace.config) as ledger, ledger.writing():
        origins.add_arrived(ledger, theirs, origins.Author("bob", "desk", is_foreign=True))
    text = given("failure", now)
    assert "retry.py" in text and "pool.py" not in text


def test_a_folder_that_is_excluded_later_gives_nothing(palace, new_session, now, configure):
    new_session().exchange("Restyle the footer.")
    write_past(new_session, "/work/shop/clients")
    palace.mine(wing="shop", embed=False)
    assert RULE in palace.wake_up(wing="shop")
    text = configure(exclude=["/work/shop/clients"]).wake_up(wing="shop")
    assert "footer" in text and not any(word in text for word in (RULE, "pool.py", "avatars"))
    assert [at(moment, now) for moment in MOMENTS] == [{}] * 3


def test_a_reply_that_was_taken_back_is_not_quoted(palace, now, new_session):
    earlier = (
        new_session().prompt("Where should refunds be stored?", parentUuid="a").reply(DECISION)
    )
    palace.mine(embed=False)
    assert DECISION in given("prompt", new_session(start=None))
    earlier.prompt("Restyle the footer.", parentUuid="a")
    palace.mine(embed=False)
    assert at("prompt", now) == {}


def test_it_is_never_saved_again_and_goes_with_its_source(palace, past, now):
    attachment = {"type": "hook_additional_context", "content": [given("prompt", now)]}
    now.prompt("Go on.").write(now.record("attachment", attachment=attachment)).reply("Going.")
    palace.mine(embed=False)
    (hit,) = palace.search("chargebacks", keyword=True)
    assert [each.drawer_ids for each in palace.recall.given(now.session)] == [[hit.id]]
    palace.forget(hit.id)
    assert b"chargebacks" not in every_byte(palace)


def test_the_budget_holds_between_compactions(palace, past, now, new_session):
    earlier = new_session()
    animals = ["walrus", "narwhal", "marmot", "ocelot", "tapir", "okapi", "gibbon", "lemur"]
    animals += ["quokka", "dingo", "bison", "heron"]
    for animal in animals:
        reason = f"The {animal} stays because of its {animal}s, " + "and the callers too, " * 25
        earlier.exchange("Tidy up.", f"{reason}as you can see.")
    palace.mine(embed=False)
    sizes = [len(given("prompt", now, prompt=f"Why does the {each} stay?")) for each in animals]
    assert 7000 < sum(sizes) <= 8000
    assert sizes[-1] == 0


def test_there_is_a_switch_for_all_and_one_for_each_moment(past, now):
    assert at("prompt", now, {"MEMPAL_RECALL": "0"}) == {}
    run("recall", "--off")
    assert [at(moment, now) for moment in MOMENTS] == [{}] * 3
    run("recall", "--on")
    run("recall", "--off", "--at", "failure")
    assert [bool(at(moment, now)) for moment in MOMENTS] == [True, False, True]
    assert run("recall").stdout == "Recall is on at: prompt, subagent.\n"


def test_a_preview_is_what_the_hook_gives_and_spends_nothing(past, now):
    preview = run("recall", QUESTION, "--wing", "shop").stdout
    assert preview == given("prompt", now) + "\n"
    assert run("recall", "continue", "--wing", "shop").stdout == ""


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_missing_busy_or_damaged_palace_gives_nothing(palace, new_session, now, moment):
    file = Path(palace.path, "palace.sqlite3")
    assert at(moment, now) == {}
    assert not file.exists()
    write_past(new_session)
    palace.mine(embed=False)
    with closing(sqlite3.connect(file)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert at(moment, now) == {}
    file.write_bytes(b"not a database" * 500)
    assert at(moment, now) == {}


def test_a_running_server_lends_its_model(model, palace, past, new_session):
    palace.mine()
    in_other_words = "Are refunds saved in MySQL or in some other relational database?"

    def asked():
        return given("prompt", new_session(start=None), prompt=in_other_words)

    assert not asked()
    with McpServer():
        wait_until(asked, 60)
        assert DECISION in asked()
    assert DECISION in given("prompt", new_session(start=None))


@pytest.mark.parametrize("hangs", [False, True], ids=["starting", "hanging"])
def test_a_server_that_is_not_ready_holds_nothing_up(palace, past, now, home, hangs):
    (home / ".mempalace/servers").mkdir()
    with socket.socket(socket.AF_UNIX) as server:
        with prompt_client.working_in(prompt_client.socket_folder(palace.config)):
            server.bind(prompt_client.socket_name(palace.config, 1))
        if hangs:
            server.listen()
        assert DECISION in given("prompt", now)
    assert "systemMessage" not in hook("stop", now.exchanges(1))


def answer_and_imports(name, session, fields):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mempalace", "hook", name],
        input=payload(session, **fields),
        capture_output=True,
        text=True,
    )
    return result.stdout, {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_a_prompt_is_answered_by_keyword_with_no_slow_import(past, now):
    answer, loaded = answer_and_imports("prompt", now, event("prompt", now)[1])
    assert DECISION in answer
    assert not loaded & {"numpy", "click", "dataclasses"}


def test_words_too_common_to_read_while_a_prompt_waits_hide_no_answer(
    palace, past, new_session, now
):
    chatter = new_session()
    for number in range(QUICK.matches + 100):
        chatter.exchange(f"Keep refunds of batch {number}.", "Those refunds are kept.")
    palace.mine(embed=False)
    prompt = "Do chargebacks need transactions, so we keep refunds in PostgreSQL?"
    assert DECISION in given("prompt", now, prompt=prompt)


@pytest.mark.parametrize("command", ["ls", "make docs | tail"])
def test_a_call_with_nothing_to_say_imports_nothing_slow(past, now, command):
    call = {"tool_input": {"command": command}, "tool_response": {"stdout": "Wrote the manual"}}
    fields = {"hook_event_name": "PostToolUse", "tool_name": "Bash", **call}
    answer, loaded = answer_and_imports("tool", now, fields)
    assert json.loads(answer) == {}
    assert "mempalace.hooks.recalling" in loaded
    assert not loaded & {"numpy", "click", "dataclasses", "mempalace.recall"}


def test_a_recall_that_hangs_is_given_up(past, now, home):
    (home / "sitecustomize.py").write_text(
        "import time\n"
        "from mempalace.hooks import recalling\n"
        "recalling.recall = lambda *_: time.sleep(600)\n"
    )
    assert at("prompt", now, {"PYTHONPATH": str(home)}) == {}
