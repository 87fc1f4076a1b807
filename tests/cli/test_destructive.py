"""Commands that destroy text say so first, and those that make something new say that."""

import json

import pytest

from tests.support.inspecting import every_byte, said
from tests.support.running import run, run_json


@pytest.fixture
def drawer(palace, session):
    session.exchange("Why is the walrus late?").exchange("And the marmot?")
    palace.mine(embed=False)
    return palace.search("walrus", keyword=True)[0].id


def test_replacing_text_asks_first(palace, session, drawer):
    before = said(palace, session)
    assert "add --yes" in run("edit", drawer, "--text", "x", status=1).stderr
    assert "This deletes 2 messages" in run("edit", drawer, "--text", "x", "--dry-run").stdout
    assert "Would move" in run("edit", drawer, "--room", "zoo", "--dry-run").stdout
    assert said(palace, session) == before
    assert palace.drawer(drawer).drawer.room != "zoo"
    assert run_json("edit", drawer, "--text", "x", "--yes")["text"] == "x"
    assert said(palace, session) == before[2:]


@pytest.mark.parametrize("command", [["forget"], ["clean", "--wing"]])
def test_with_json_the_preview_stays_off_stdout(palace, session, drawer, command):
    command = [*command, "shop" if command[0] == "clean" else session.session]
    preview = run(*command, "--dry-run", "--json")
    assert "This deletes 4 messages" in preview.stderr
    assert palace.sessions()
    assert run_json(*command, "--yes") == json.loads(preview.stdout)
    assert not palace.sessions()


def test_a_session_that_loses_its_title_goes_by_its_first_remaining_prompt(palace, drawer):
    palace.forget(drawer)
    assert palace.sessions()[0].title == "And the marmot?"
    palace.forget(palace.search("marmot", keyword=True)[0].id)
    assert b"marmot" not in every_byte(palace)


def test_a_late_prompt_that_became_the_title_takes_it_along(palace, session):
    session.exchange("A walrus.")
    for number in range(5):
        session.user(f"<command-name>/cost{number}</command-name>")
    palace.mine(session.exchange("A marmot.").exchange("An ibex.").path, embed=False)
    for word in ("walrus", "marmot"):
        palace.forget(palace.search(word, keyword=True)[0].id)
    assert palace.sessions()[0].title == "An ibex."
    assert b"marmot" not in every_byte(palace)


def test_a_forgotten_session_is_skipped_as_such(palace, session, drawer, home):
    palace.forget(session.session)
    (copy := home / session.path.name).write_bytes(session.path.read_bytes())
    report = palace.mine(copy, embed=False)
    assert (report.skipped, report.without_messages) == ({"forgotten": [str(copy)]}, [])


def test_a_wing_that_is_new_is_pointed_out(drawer):
    assert run("add", "A note.", "--wing", "shop").stderr == ""
    assert "Shopp is a new wing, beside shop" in run("edit", drawer, "--wing", "Shopp").stderr


@pytest.mark.parametrize("command", [("nuke", "--palace", ""), ("--palace", "", "nuke")])
def test_an_empty_path_is_not_the_everyday_palace(palace, session, command):
    palace.mine(session.exchanges(1).path, embed=False)
    assert "path is empty" in run(*command, "--yes", status=1).stderr
    assert len(palace.sessions()) == 1
