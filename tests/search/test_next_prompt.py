"""A hit comes with what the user said next, since that may correct it."""

import pytest

from mempalace.mcp_server import drawer_tools
from mempalace.mcp_server.paging import encode
from tests.support.inspecting import every_byte
from tests.support.running import run, run_json

QUESTION = "can we store the email in localStorage?"
CLAIM = "Storing the email in localStorage is safe."
VETO = "No, nothing personal may stay in the browser."


@pytest.fixture
def claimed(session):
    return session.exchange("Remember who signed in.", CLAIM)


@pytest.fixture
def best(palace):
    def hit(query=QUESTION, **options):
        palace.mine(embed=False)
        return palace.search(query, **options)[0]

    return hit


@pytest.mark.parametrize("veto", [VETO, "不行，個人資料不能留在瀏覽器裡", "nein"])
def test_a_correction_with_no_word_of_the_query_comes_along(palace, claimed, best, veto):
    claimed.bash("npm test", "ok").reply("Done. " * 300).exchange(veto).exchange("Now the footer.")
    hit = best()
    assert CLAIM in hit.excerpt and hit.next_prompt == veto
    assert palace.drawer(hit.next_prompt_id).drawer.text.startswith(veto)
    assert run_json("search", QUESTION)[0]["next_prompt"] == veto
    assert f"Next: {veto}" in run("search", QUESTION).stdout


def test_the_reason_for_a_refusal_counts(claimed, best):
    claimed.refuse("Edit", {"file_path": "a.js", "new_string": "saveAddress()"}, VETO)
    assert best().next_prompt == best("saveAddress").next_prompt == VETO


def test_all_that_the_user_sends_before_the_next_reply_is_given(claimed, best):
    claimed.prompt("wait").user("[Request interrupted by user]").exchange(VETO).exchange("Later.")
    assert best().next_prompt == f"wait {VETO}"


def test_a_command_is_no_answer_and_a_subagent_is_answered_in_its_parent(claimed, best):
    claimed.user("<command-name>/model</command-name>")
    claimed.subagent().exchange("Look at the cookies.", "They are fine.")
    claimed.bash("wait", "done").bash("wait", "done")
    assert best().next_prompt == best("cookies").next_prompt == ""
    claimed.exchange(VETO)
    assert best().next_prompt == best("cookies").next_prompt == VETO


def test_a_long_prompt_gives_its_start_and_what_it_says_on_the_subject(claimed, best):
    other = "The footer is too tall, and its links should be sorted by name. " * 12
    claimed.exchange(f"Three things. {other}Take the email out of there. {other}")
    said = best(role="assistant").next_prompt
    assert said.startswith("Three things.") and "Take the email out of there." in said
    assert len(said) < 600


def test_a_verdict_after_a_paste_is_given(claimed, best):
    claimed.exchange("12:00:01 worker 7 timed out after 30 s\n" * 40 + VETO)
    assert best().next_prompt.endswith(VETO)


def test_a_correction_in_a_resumed_session_is_found(palace, claimed, best):
    palace.mine(claimed.path, embed=False)
    fork = claimed.fork().exchange(VETO)
    assert best().next_prompt == best(session=fork.session).next_prompt == VETO
    assert best(session=claimed.session).next_prompt == ""


def test_a_prompt_that_the_user_took_back_is_passed_over(claimed, best):
    reply = claimed.reply_record("Shall I go on?")
    claimed.write(reply).prompt("Yes, good.", parentUuid=reply["uuid"]).reply("Fine.")
    claimed.prompt(VETO, parentUuid=reply["uuid"])
    assert best().next_prompt == VETO


@pytest.mark.parametrize("interface", ["terminal", "json", "mcp"])
@pytest.mark.parametrize("word", ["quokkas", "wombats"])
def test_forgetting_a_prompt_takes_its_copy_in_a_hit(palace, session, new_session, interface, word):
    session.prompt("Ask the wombats. " + "Then go on. " * 80).reply("So. " * 200).reply(CLAIM)
    palace.mine(session.exchange("No, ask the quokkas.").path, embed=False)
    if interface == "mcp":
        output = encode(drawer_tools.search(palace, "localStorage", limit=1))
        new_session().tool("mcp__mempalace__mempalace_search", {"query": "x"}, output)
    else:
        flags = ["--json"] if interface == "json" else []
        output = run("search", "localStorage", "--limit", 1, *flags).stdout
        new_session().bash("mempalace search localStorage", output)
    assert word in output
    palace.mine(embed=False)
    palace.forget(palace.search(word)[0].id)
    assert word.encode() not in every_byte(palace)
