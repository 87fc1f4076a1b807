import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mempalace import Palace
from mempalace.core.config import Config
from mempalace.core.progress import Progress
from mempalace.digests import composing, compress
from tests.support.edits import commit, edit
from tests.support.inspecting import every_byte, query, said
from tests.support.running import hook, run, run_in_terminal, run_json, wait_for_background
from tests.support.transcripts import Transcript

STORY = [
    ("goal", "The walrus report is off by a cent."),
    ("decision", "Let's use Decimal for every price."),
    ("problem", "The cause is binary floating point."),
    ("fix", "`total` now rounds once, at the end."),
    ("file", "cart.py"),
    ("open", "Still open: the heron invoices from March."),
]


@pytest.fixture
def story(palace, session):
    text = dict(STORY)
    session.exchange("hi", "Hello! How can I help you today?")
    session.prompt(text["goal"]).reply("Let me look at the failing test.")
    session.reply(f"{text['problem']}\n\n```\nWe decided this is code.\n```")
    session.prompt(text["decision"]).tool("Edit", {"file_path": "/work/shop/cart.py"}, "ok")
    session.reply(f"## Done\n\n- {text['fix']}\n- {text['open']}")
    palace.mine(session.path, embed=False)
    return session


def test_it_tells_the_story_in_quotations(palace, story):
    lines = palace.digest(story.session[:8]).lines
    assert [(line.section, line.text) for line in lines] == STORY
    assert all(line.text in palace.drawer(line.drawer_id).drawer.text for line in lines)
    output = run("show", story.session, "--digest").stdout
    assert f"fix      {lines[3].text} [{lines[3].drawer_id}]" in output


def sections(palace, session, *wanted):
    palace.mine(embed=False)
    return [line.text for line in palace.digest(session.session).lines if line.section in wanted]


def test_a_later_commit_closes_what_was_open(palace, session, new_session):
    session.exchange("Round the total once", "The changes are in place, but not yet committed.")
    commit(session.prompt("commit"), "Round once").reply("Still open: the heron invoices.")
    assert sections(palace, session, "open", "result") == ["Still open: the heron invoices."]
    palace.compress()
    commit(new_session("/work/garden", start="2026-03-03T09:00").prompt("commit"), "Elsewhere")
    assert sections(palace, session, "open") == ["Still open: the heron invoices."]
    commit(new_session(start="2026-03-03T09:00").prompt("commit"), "Redo the heron invoices")
    assert sections(palace, session, "open") == []
    assert "heron" not in palace.sessions(wing="shop")[-1].gist


def test_lines_are_whole_statements(palace, session):
    long = "The cause is that the cart " + "adds and rounds and " * 9 + "loses a cent."
    session.prompt("Implement the following plan:\n\n# Plan: Round once\n\nCents go missing.")
    edit(session, "/home/ann/.claude/plans/round.md")
    session.reply(
        f"{long}\n\nI fixed these two things in the walrus module:\n- fixed marmot rounding in\n"
        "**1. Use `Decimal` instead of floats.** It is exact.\n\n"
        "The invoice no longer\nrounds each line.\n\n" + "The fix is " + "very " * 80 + "long."
    )
    assert sections(palace, session, "goal", "problem", "decision", "fix", "file") == [
        "Round once",
        "**1. Use `Decimal` instead of floats.** It is exact.",
        long,
        "The invoice no longer\nrounds each line.",
    ]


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


def test_it_is_at_most_a_tenth_of_the_speech(palace, session):
    for n in range(120):
        session.exchange(
            f"Why does job{n} of team{n} fail?",
            f"The cause is lock{n} in table{n}. Fixed file{n} at line{n}.",
        )
    palace.mine(session.path, embed=False)
    output = run("show", session.session, "--digest").stdout
    assert 500 < len(output) <= len("".join(said(palace, session))) / 10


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
    fix = dict(STORY)["fix"]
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


def test_a_deletion_while_it_is_written_wins(palace, story):
    def writer(material):
        palace.forget(palace.search("heron")[0].id)
        return compress.extractive(material), []

    assert compress.compress(Config(), Progress(), writer=writer).sessions == []
    assert b"heron" not in every_byte(palace)


def test_an_empty_palace_is_not_created(home):
    assert "up to date" in run("compress").stdout
    assert not (home / ".mempalace").exists()


def test_a_long_line_is_cut_at_a_word():
    line = composing.clipped_line("result", "walrus " * 40, "drawer")
    assert (line.text, line.is_cut) == (" ".join(["walrus"] * 22), True)
