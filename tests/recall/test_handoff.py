import re

import pytest

from mempalace.core.errors import PalaceError
from tests.support import chats
from tests.support.edits import commit, edit, todos
from tests.support.mcp import McpServer
from tests.support.running import run, run_json


def sections(brief):
    return dict(part.split("\n", 1) for part in brief.split("\n## ")[1:])


def test_a_brief_has_the_goal_the_corrections_the_state_and_the_rules(palace, session, new_session):
    new_session(start="2026-03-01T09:00").exchange("Never use floats for money.")
    session.exchange("hi").prompt("Round the cart total once")
    commit(edit(session, "src/cart.py"), "Round totals once")
    session.refuse("Bash", {"command": "rm -rf dist"}, "Leave dist alone, it is deployed")
    session.tool("Bash", {"command": "pytest -q"}, "Exit code 1\n1 failed in 0.1s", is_error=True)
    todos(edit(session, "src/tax.py"), Fix_the_tax_test="pending").reply(
        "The tax test still fails."
    )
    palace.mine(embed=False)
    brief = run("handoff", session.session[:8]).stdout
    assert brief.strip() == palace.handoff(session.session)
    goal, later, work, ending, rules = sections(brief).values()
    assert "Round the cart total once" in goal and "hi" in later
    assert "(after stopping the agent) Leave dist alone, it is deployed" in later
    for line in (
        "The last test run failed: pytest -q",
        "Open task: Fix the tax test",
        "with no commit since: src/tax.py",
        "Committed: 1a2b3c4 Round totals once",
    ):
        assert line in work
    assert "The tax test still fails." in ending and "Never use floats for money." in rules
    ids = re.findall(r"(?m)^- \[(\w+)\]", brief)
    assert len(ids) == 10 and all(palace.drawer(each) for each in ids)


def test_a_long_session_keeps_whole_sentences_and_the_last_word(palace, session):
    session.exchange(" ".join(f"Requirement {n} concerns the invoices." for n in range(300)))
    session.exchange("From now on, always run the linter first.").exchanges(200)
    session.prompt("Now <system-reminder>the refunds</system-reminder> page")
    palace.mine(embed=False)
    brief = palace.handoff(session.session, budget=3000)
    assert len(brief) < 3200 and "…" not in brief
    assert "concerns the invoices. (There is more at this id.)" in brief
    assert "always run the linter" in brief and re.search(r"\(\d+ of 202 prompts\)", brief)
    assert "This prompt got no reply." in brief and "<system-reminder>" not in brief


def test_bad_input_is_named(palace, session):
    assert "No session has an id" in run("handoff", "nope", status=1).stderr
    with pytest.raises(PalaceError, match="2000 to 10000"):
        palace.handoff("nope", budget=5)


def test_search_sessions_and_log_can_keep_to_one_agent(palace, session, home):
    session.exchange("Count the walruses")
    (home / "rollout.jsonl").write_text(chats.lines(chats.codex(["Feed the walruses", "Fed."])))
    palace.mine(session.path, home / "rollout.jsonl", embed=False)
    for agent, word in (("codex", "Feed"), ("claude-code", "Count")):
        (hit,) = run_json("search", "walruses", "--keyword", "--agent", agent)
        (listed,), (logged,) = (run_json(each, "--agent", agent) for each in ("sessions", "log"))
        assert word in hit["text"] and word in listed["title"] and word in logged["title"]
    assert len(palace.search(agent="codex")) == 1 and palace.sessions(agent="gemini") == []
    assert "choose from" in run("log", "--agent", "codx", status=1).stderr
    with McpServer() as server:
        for tool in ("search", "list_sessions", "log"):
            found = str(server(tool, agent="codex"))
            assert "Feed" in found and "Count" not in found


def test_a_shared_search_refuses_the_agent_filter(configure):
    palace = configure(sync_url="postgresql://127.0.0.1:1/none")
    with pytest.raises(PalaceError, match="cannot search by agent"):
        palace.search("walruses", agent="codex", shared=True)
