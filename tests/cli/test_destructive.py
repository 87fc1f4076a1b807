"""Commands that destroy text say so first, and those that make something new say that."""

import json
from pathlib import Path

import pytest

from mempalace.core.processes import take_requests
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


def test_a_preview_in_a_transcript_goes_with_the_text(palace, drawer, new_session):
    command = ("forget", drawer, "--dry-run")
    new_session().prompt("Remove it.").bash(f"mempalace {' '.join(command)}", run(*command).stdout)
    palace.mine(embed=False)
    palace.forget(drawer)
    assert b"walrus" not in every_byte(palace)


@pytest.mark.parametrize(("word", "is_kept"), [("marmot", True), ("walrus", False)])
def test_output_with_a_listing_goes_only_if_the_title_is_lost(palace, new_session, word, is_kept):
    listed = new_session().exchange("Why is the walrus late?").exchanges(6).exchange("A marmot?")
    palace.mine(embed=False)
    output = run("sessions").stdout + "The build took 41 s."
    new_session().prompt("Look.").bash("mempalace sessions; make", output)
    palace.mine(embed=False)
    palace.forget(palace.search(word, keyword=True, session=listed.session)[0].id)
    assert word.encode() not in every_byte(palace)
    assert bool(palace.search("build took", keyword=True)) == is_kept


def test_cleaning_a_wing_says_that_its_tunnels_go(palace):
    for wing in ("shop", "zoo"):
        palace.notes.add(f"About the {wing}.", wing=wing, room="plans")
    palace.graph.create_tunnel("shop", "plans", "zoo", "plans")
    assert "also deletes 1 tunnel." in run("clean", "--wing", "zoo", "--dry-run").stdout
    assert palace.clean("zoo").tunnels == 1


def test_nuke_leaves_the_users_files_in_folders_that_it_shares(palace, drawer):
    theirs = [Path(palace.path, folder, "notes.txt") for folder in ("index", "requests")]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    run("nuke", "--yes")
    assert take_requests(palace.config) == []
    assert [path.read_text() for path in theirs] == ["mine", "mine"]


def test_advice_does_not_undo_a_nuke(palace, session, drawer, new_session):
    run("nuke", "--yes")
    new_session(start=None).exchange("Is the otter early?")
    run("mine", "--scheduled", "--no-embed")
    assert "to embed with `mempalace mine --scheduled`" in run("status").stdout
    assert "`mempalace mine --scheduled`" in run("search", "otter").stderr
