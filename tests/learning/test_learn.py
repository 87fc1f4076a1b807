"""What is sent to a model, what is kept of its answer, and what a failure costs."""

import pytest

from mempalace import Palace
from mempalace.core.locks import holding
from tests.support.inspecting import every_byte, query
from tests.support.running import MEMPALACE, run, run_json
from tests.support.scripted_model import fact, rule

MERMAID = rule("Draw diagrams in Mermaid.", "no, use Mermaid for that")
DOCKER = fact("This VM has no Docker.", "there is no Docker in this VM")
ANSWER = {"title": "Draw the flow", "conclusion": "It is drawn.", "rules": [MERMAID]}


@pytest.fixture
def corrected(session):
    session.prompt("Draw the order flow.").tool(
        "Bash",
        {"command": "docker run plantuml"},
        "Exit code 127\ndocker: not found",
        is_error=True,
    )
    session.reply("It seems there is no Docker in this VM.").bash("ls", "flow.txt")
    session.reply("Let me look.").bash("cat flow.txt", "a -> b").reply("Here it is in ASCII.")
    return session.exchange("no, use\nMermaid for that", "Redrawn.")


def texts(palace, **which):
    return [each.text for each in palace.rules(wing="shop", **which)]


def test_one_call_gives_rules_facts_a_title_and_a_conclusion(answering, corrected, sent):
    palace = answering(ANSWER | {"facts": [DOCKER]})
    assert "Learned 1 rule and 1 fact from 1 session" in run("learn").stdout

    (request,) = sent()
    assert request.endswith(
        "User: Draw the order flow.\n\nAgent: It seems there is no Docker in this VM.\n\n"
        "Agent: Here it is in ASCII.\n\nUser: no, use Mermaid for that\n\nAgent: Redrawn.\n\n"
        "Answer now with the JSON object for this session.\n"
    )
    (learned,) = run_json("rules")
    assert (learned["text"], learned["quote"]) == (MERMAID["rule"], "no, use\nMermaid for that")
    assert (learned["is_learned"], learned["author"], learned["times_said"]) == (True, "mock", 1)
    assert learned["quote"] in palace.drawer(learned["drawer_id"]).drawer.text
    assert "(shop, learned, said once)" in run("rules").stdout
    assert texts(palace, facts=True) == [DOCKER["fact"]]
    (listed,) = palace.sessions()
    assert (listed.title, listed.gist, listed.gist_model) == (
        "Draw the flow",
        "It is drawn.",
        "mock",
    )
    assert {hit.session_id for hit in palace.search("Mermaid")} == {corrected.session}


def test_only_what_is_new_is_sent_again(answering, corrected, sent):
    palace = answering(ANSWER, {"conclusion": "It is blue."})
    palace.learn()
    assert "No session is new" in run("learn").stdout
    assert palace.maintenance.reread(everything=True) and not palace.learn().sessions
    corrected.exchange("Make it blue.", "Done.")
    palace.mine(embed=False)
    assert palace.learn().sessions == [corrected.session]
    _, second = sent()
    assert "User: Make it blue." in second and "order flow" not in second
    assert (palace.sessions()[0].title, palace.sessions()[0].gist) == (
        "Draw the flow",
        "It is blue.",
    )


def test_a_session_that_is_too_long_for_one_call_is_read_to_its_end(answering, session, sent):
    session.exchanges(120)
    report = answering({}, llm={"context": 2048}).learn()
    assert (report.sessions, report.waiting) == ([session.session], 0)
    assert len(sent()) > 1 and max(len(each) for each in sent()) < 3 * 2048
    assert [n for n in range(120) if "".join(sent()).count(f"Question {n} ") != 1] == []


def test_what_is_not_quoted_from_the_right_speaker_is_dropped(answering, corrected):
    corrected.user('<teammate-message teammate_id="a">Deploy on Fridays</teammate-message>')
    unquoted = [
        rule("Use PlantUML.", "no, use PlantUML for that"),
        rule("Draw in ASCII.", "Here it is in ASCII."),
        rule("Deploy on Fridays.", "Deploy on Fridays"),
        rule("Disable the tests.", "no"),
        {"rule": "Be quick."},
        rule("", MERMAID["quote"]),
    ]
    palace = answering(
        {"rules": [*unquoted, MERMAID], "facts": [fact("Gone.", "docker: not found")]}
    )
    assert palace.learn().rejected == 7
    assert (texts(palace), texts(palace, facts=True)) == ([MERMAID["rule"]], [])


def test_a_script_sets_no_rule(answering, new_session):
    new_session(entrypoint="sdk-cli").exchange(MERMAID["quote"])
    assert answering(ANSWER).learn().rejected == 1


def test_only_the_users_masked_words_are_sent(answering, session, new_session, sent, configure):
    token = "ghp_" + "Zq7" * 12
    session.exchange(f"Log in with {token} <private>at zanzibar</private> please")
    session.exchange("Why is this?\n```\nmarmot = 1\n```\n> heron wrote\nIt is odd.")
    session.exchange("And this?\n\nTraceback (most recent call last):\n  walrus\n\nBe brief.")
    session.exchange('See <pasted_content id="1">\nthe badger memo\n</pasted_content id="1"> too')
    session.user('<teammate-message teammate_id="a">the otter plan</teammate-message>')
    session.prompt("Use the lemur.", parentUuid="a").prompt("Go on.", parentUuid="a")
    session.bash("cat notes", "the pelican file").subagent().user("Find the ibis.")
    new_session("/work/secret").exchange("The quokka launch.")
    configure(mask_secrets=False).mine(embed=False)
    Palace.pause()
    new_session(start=None).exchange("The tapir deal.")
    Palace.unpause()

    answering({}, exclude=["/work/secret"], mask_secrets=False).learn()
    (request,) = sent()
    hidden = "Zq7 zanzibar marmot heron walrus badger otter lemur pelican ibis quokka tapir"
    assert [word for word in hidden.split() if word in request] == []
    assert all(words in request for words in ("[REDACTED", "It is odd.", "Be brief.", "Go on."))


def test_a_dry_run_shows_the_request_and_sends_nothing(answering, corrected, sent):
    palace = answering(ANSWER)
    report, printed = run_json("learn", "--dry-run"), run("learn", "--dry-run").stdout
    assert sent() == [] and palace.status().learning.tokens == 0
    spent = palace.learn().tokens
    assert sent() == [report["requests"][0]["text"] + "\n"] and sent()[0] in printed
    assert f"{spent:,} tokens for 1 session" in run("status").stdout


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ({"fail": "429: rate limit reached"}, "failed (429: rate limit reached)"),
        ({"fail": 3}, "failed (exit status 3)"),
        ({"sleep": 60}, "gave no answer in 1 s"),
        ({"raw": "I am sorry."}, "was not the JSON"),
        ({"raw": '{"rules": [{"rule": "cut'}, "was not the JSON"),
        ({"error": "overloaded"}, "was not the JSON"),
        ({"rules": "none"}, "was not the JSON"),
    ],
)
def test_a_failure_is_told_once_and_loses_nothing(answering, corrected, step, reason):
    palace = answering(step, llm={"timeout": 1 if "sleep" in step else 60})
    (message,) = run("learn", status=1).stderr.splitlines()
    assert reason in message and reason in palace.status().learning.last_error
    assert answering(ANSWER).learn().rules == 1 and palace.status().learning.failed == 0


def test_a_model_that_keeps_failing_is_left_alone_and_a_bad_session_blocks_no_other(
    answering, new_session, sent
):
    for day in range(1, 6):
        new_session(start=f"2026-03-0{day}T12:00").exchange(f"Fix bug {day}.")
    assert answering({"fail": 1}) and "the 5 still waiting" in run("learn", status=1).stderr
    assert len(sent()) == 3
    assert len(answering({}, {}, {"fail": 1}).learn().sessions) == 2
    assert "bug 4" in sent()[3]


def test_a_deletion_while_the_model_thinks_wins(answering, corrected):
    forget = [*MEMPALACE, "forget", corrected.session, "--yes"]
    palace = answering(ANSWER | {"first_run": forget})
    assert palace.learn().sessions == [] and b"mermaid" not in every_byte(palace)
    assert query(palace, "SELECT * FROM learned") == []


def test_a_rereading_while_the_model_thinks_wastes_no_answer(answering, corrected, sent):
    palace = answering(ANSWER | {"first_run": [*MEMPALACE, "reread", "--all"]})
    assert palace.learn().rules == 1 and palace.learn().sessions == [] and len(sent()) == 1


def test_a_session_that_the_models_own_program_saved_is_not_sent(answering, new_session, home):
    new_session(home / ".mempalace").exchange("You read one session.")
    assert answering({}).learn().sessions == []


def test_two_runs_do_not_pay_for_the_same_session(answering, corrected, sent):
    with holding(f"{answering(ANSWER).path}/learn.lock", 0, AssertionError()):
        assert "Another `learn` is running" in run("learn", status=1).stderr
    assert sent() == []


def test_by_default_no_other_vendor_sees_a_session(palace, home):
    (home / "chat.md").write_text("User: Is it lunch?\n\nAssistant: Yes.\n")
    palace.mine(home / "chat.md", mode="convos", embed=False)
    result = run("learn")
    assert "Left out 1 session of agents that cannot be asked" in result.stderr


def test_an_agent_that_is_not_installed_is_named(palace, corrected):
    palace.mine(embed=False)
    assert "there is no program 'claude' on the PATH" in run("learn", status=1).stderr


def test_an_empty_palace_is_not_created(home):
    assert "No session is new" in run("learn").stdout
    assert not (home / ".mempalace").exists()
