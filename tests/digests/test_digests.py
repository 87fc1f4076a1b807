import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mempalace import Palace
from mempalace.digests import composing, compress
from mempalace.store import markers
from mempalace.store.opening import open_for_writing
from tests.support.edits import commit, edit
from tests.support.inspecting import every_byte, query
from tests.support.running import hook, run, run_in_terminal, run_json, wait_for_background
from tests.support.transcripts import Transcript

STORY = [
    ("goal", "The walrus report is off by a cent."),
    ("result", "`total` rundet jetzt nur einmal."),
    ("result", "The heron invoices are next."),
    ("result", "Committed."),
    ("file", "cart.py"),
    ("commit", "Round once"),
]


@pytest.fixture
def story(palace, session):
    session.exchange("hi", "Hello! How can I help you today?")
    session.prompt(STORY[0][1]).reply("Let me look at the failing test.")
    edit(session, "cart.py")
    session.reply(f"## Done\n\n- {STORY[1][1]}\n- {STORY[2][1]}\n\n```\nThis is code.\n```")
    commit(session.prompt("commit"), "Round once").reply("Committed.")
    palace.mine(session.path, embed=False)
    return session


def test_it_has_the_request_the_last_replies_the_files_and_the_commits(palace, story):
    lines = palace.digest(story.session[:8]).lines
    assert [(line.section, line.text) for line in lines] == STORY
    assert all(line.text in palace.drawer(line.drawer_id).drawer.text for line in lines)
    output = run("show", story.session, "--digest").stdout
    assert f"result   {lines[1].text} [{lines[1].drawer_id}]" in output


def test_a_plan_gives_its_heading_and_a_long_sentence_is_marked_as_cut(palace, session):
    session.prompt("Implement the following plan:\n\n# Plan: Round once\n\nCents go missing.")
    palace.mine(session.reply("The fix is " + "very " * 100 + "long.").path, embed=False)
    goal, result = palace.digest(session.session).lines
    assert (goal.text, goal.is_cut, result.is_cut) == ("Round once", False, True)


PIECES = [
    "We decided on x y. ",
    "It crashed here now",
    "\n",
    "```\n",
    "- ",
    "Fixed it all. ",
    "é。",
    "word " * 90,
    "\0\ud83d",
]


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join), max_size=6)
)
def test_each_line_stands_in_its_drawer(tmp_path_factory, texts):
    folder = tmp_path_factory.mktemp("digest")
    session, palace = Transcript(folder).prompt("Begin"), Palace(folder / "palace")
    for number, text in enumerate(texts):
        (session.reply, session.prompt)[number % 2](text)
    palace.mine(session.path, embed=False)
    assert palace.compress().sessions == [session.session]
    for line in palace.digest(session.session).lines:
        assert line.text and line.text in palace.drawer(line.drawer_id).drawer.text


def test_only_what_is_new_or_has_grown_is_digested(palace, story, new_session):
    garden = new_session("/work/garden").exchange("Water the roses?")
    palace.mine(embed=False)
    assert "Would digest 2 sessions" in run("compress", "--dry-run").stdout
    assert query(palace, "SELECT * FROM digests") == []
    assert palace.compress(wing="garden").sessions == [garden.session]
    assert palace.compress().sessions == [story.session]
    assert "up to date" in run("compress").stdout
    hook("session-end", garden.exchange("Which ones, then?", "We decided on the red ones."))
    wait_for_background(palace.path)
    assert palace.sessions(wing="garden")[0].gist == "We decided on the red ones."


def test_the_session_list_uses_it(palace, story):
    palace.compress()
    fix = STORY[1][1]
    assert run_json("sessions")[0]["gist"] == fix
    assert fix in run_in_terminal("sessions")[1] and len(run("sessions").stdout.splitlines()) == 1


@pytest.mark.parametrize("whole", [True, False])
def test_a_deletion_leaves_no_digest_of_it(palace, story, whole):
    story.fork().exchange("And in the fork?")
    palace.mine(embed=False)
    palace.compress()
    palace.forget(story.session if whole else palace.search("heron")[0].id)
    assert b"heron" not in every_byte(palace)
    assert len(palace.compress().sessions) == 2 - whole


def test_a_deletion_while_it_is_written_wins(palace, story, monkeypatch):
    def interrupted(ledger, session, paths):
        digest = composing.structural(ledger, session, paths)
        with open_for_writing(palace.config) as other, other.writing():
            markers.count_deletion(other)
        return digest

    monkeypatch.setattr(compress, "structural", interrupted)
    assert palace.compress().sessions == [] and query(palace, "SELECT * FROM digests") == []


def test_an_empty_palace_is_not_created(home):
    assert "up to date" in run("compress").stdout
    assert not (home / ".mempalace").exists()
