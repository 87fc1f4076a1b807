"""One person, several machines."""

import json
import subprocess
from pathlib import Path
from unittest.mock import Mock

import psycopg
import pytest

from mempalace import Palace, PalaceError
from mempalace.transfer.sync import records
from tests.support import chats
from tests.support.inspecting import assert_sound, every_byte, query, said, shared_state, snapshot
from tests.support.running import hook, run, wait_for_background

ODD_TEXT = "NUL \0, a lone \ud83d and \x1b[31m stay"


@pytest.fixture
def desk(machine):
    return machine("desk")


@pytest.fixture
def laptop(machine):
    return machine("laptop")


def test_everything_in_the_named_wings_travels_and_nothing_else(desk, laptop, database):
    session = desk.talk("Why cents?", ODD_TEXT).exchange("Long?", "A sentence. " * 300)
    session.tool("Edit", {"file_path": "/work/shop/cart.py"}, "ok").subagent().exchange("Look")
    session.fork().exchange("And in the fork?")
    desk.talk("Water the roses?", cwd="/work/garden")
    desk.talk("The marmot?", cwd="/work/private")
    desk.notes.update(desk.search("long")[0].id, room="essays")
    note = desk.notes.add("Prices are cents. " * 80, wing="shop", room="rules")
    desk.notes.write_diary("claude", "A good day", wing="garden")
    desk.facts.add("prices", "are", "cents", source_drawer_id=note.drawer_id)
    desk.facts.add("shop", "uses", "SQLite")
    desk.facts.add("private", "has", "marmot")
    desk.graph.create_tunnel("shop", "rules", "garden", "general", label="units")
    desk.graph.create_tunnel("shop", "rules", "private", "general", label="marmot")

    assert desk.share("shop", "garden").pushed["note"] == 2
    laptop.share("shop")
    laptop.share("garden")

    assert "marmot" not in database.everything()
    assert ODD_TEXT in said(laptop, session)
    assert laptop.search(file="cart.py")[0].id == desk.search(file="cart.py")[0].id
    assert laptop.sessions()[0].saved_by == "admin"
    assert laptop.search("cents", role="user")[0].machine == "desk"
    assert query(laptop, "SELECT count(*) FROM archive") == [(0,)]
    desk.clean("private")
    query(desk, "DELETE FROM facts WHERE object = 'marmot'")
    assert shared_state(laptop) == shared_state(desk)
    assert_sound(laptop)
    desk.share()
    for each in (desk, laptop):
        report = each.share()
        assert (report.pushed, report.pulled, report.wings) == ({}, {}, ["garden", "shop"])


def test_an_open_exchange_grows_on_both_sides(desk, laptop):
    session = desk.talk("Why cents?", "Let me look.")
    for reply in ("Found it.", "And more. " * 100):
        desk.share("shop"), laptop.share("shop")
        session.reply(reply).unchained("custom-title", customTitle=reply[:9])
        desk.save()
    assert desk.share().pushed["message"] == laptop.share().pulled["message"] == 1
    assert shared_state(laptop) == shared_state(desk)


def test_a_revised_message_is_replaced(desk, laptop, home):
    for reply in ("Half a", "Another reply"):
        (home / "chat.json").write_text(json.dumps(chats.gemini_chat(["Why?", reply])))
        desk.mine("chat.json", wing="shop", embed=False)
        desk.share("shop"), laptop.share("shop")
        assert said(laptop, chats.named("a")) == ["Why?", reply]


@pytest.mark.parametrize("whole", [True, False])
def test_a_deletion_reaches_every_machine_and_the_server(desk, laptop, machine, database, whole):
    session = desk.talk("The walrus?").exchange("The rest?")
    desk.save()
    desk.share("shop", archive=True), laptop.share("shop", archive=True)
    laptop.forget(session.session if whole else laptop.search("walrus")[0].id)
    laptop.share()
    assert "walru" not in database.everything()
    session.exchange("Later?")
    desk.save()
    fresh = machine("fresh")
    for each in (desk, laptop, fresh):
        each.share("shop", archive=True)
        each.config.home = each.folder / "palace"
        assert b"walru" not in every_byte(each)
        assert len(each.texts("rest later")) == (0 if whole else 2)
    assert "walru" not in database.everything()


def test_a_deletion_travels_from_a_wing_that_is_no_longer_shared(desk, database):
    session = desk.talk("The walrus?").exchange("The rest?")
    desk.save()
    desk.share("shop")
    desk.unshare("shop")
    session.exchange("The marmot?")
    desk.save()
    desk.forget(desk.search("walrus")[0].id)
    assert desk.share().wings == []
    left = database.everything()
    assert "the rest" in left and "walru" not in left and "marmot" not in left


def test_edits_converge(desk, laptop):
    desk.talk("Why cents?")
    note = desk.notes.add("Prices are floats", wing="shop", room="rules").drawer_id
    desk.facts.add("shop", "uses", "SQLite")
    desk.share("shop"), laptop.share("shop")
    for each, word, day in ((desk, "cents", "2026-05-01"), (laptop, "pence", "2026-06-01")):
        each.notes.update(note, text=f"Prices are {word}")
        each.notes.update(each.search("why")[0].id, room=word)
        each.facts.invalidate("shop", "uses", "SQLite", ended=day)
    desk.share(), laptop.share(), desk.share()

    assert shared_state(laptop) == shared_state(desk)
    assert desk.texts("prices") == ["Prices are cents", "Prices are pence"]
    assert desk.search("why")[0].room == "pence"
    assert [fact.valid_to for fact in desk.facts.timeline()] == ["2026-05-01"]


def test_a_transaction_that_commits_after_a_later_one_is_not_skipped(desk, laptop, database):
    desk.talk("First")
    desk.share("shop")
    body = {
        "uuid": "slow",
        "role": "note",
        "text": "Slow",
        "room": "r",
        "timestamp": chats.moment(0),
    }
    with psycopg.connect(database.url(), options="-c search_path=mempalace") as slow:
        records.put(slow, "slow", [records.PushedRow("note", "slow", 1, body)])
        desk.talk("Quick")
        desk.share(), laptop.share("shop")
        assert laptop.texts("quick") and not laptop.texts("slow")
    newest = "SELECT machine FROM mempalace.records ORDER BY position DESC LIMIT 1"
    assert database.sql(newest) == [("desk",)]
    assert laptop.share().pulled["note"] == 1


def test_the_archive_lets_another_machine_restore(desk, laptop, home):
    # The branch has the name of a key by which other agents' files are known.
    session = desk.talk("Why cents?", gitBranch="format").spill("make", "built\n" * 900)
    desk.save()
    for step in (desk.save, desk.maintenance.compact):
        desk.share("shop", archive=True), laptop.share("shop", archive=True)
        session.exchange("More?")
        desk.save(), step()
    desk.share(), laptop.share()
    for each in (desk, laptop):
        each.maintenance.restore(session.session, to=str(each.folder / "restored"))
    assert [*snapshot(laptop.folder / "restored").values()] == [
        *snapshot(desk.folder / "restored").values()
    ]
    assert laptop.maintenance.repair().kept is None


def test_merging_chunks_takes_nothing_off_the_server(desk, laptop):
    session = desk.talk("Why cents?")
    for _ in range(2):
        session.exchange("More?"), desk.save()
    desk.share("shop", archive=True)
    desk.share("shop", archive=False)
    desk.maintenance.compact()
    assert query(desk, "SELECT count(*) FROM archive") == [(1,)]
    desk.share(), laptop.share("shop", archive=True)
    restored = laptop.maintenance.restore(session.session, to=laptop.folder / "restored")
    assert Path(restored.transcript).read_bytes() == session.path.read_bytes()


def repository(folder, remote):
    subprocess.run(["git", "init", "-q", folder], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", remote], check=True)
    return folder


def test_wings_are_matched_by_remote_and_an_ambiguous_name_is_refused(
    desk, laptop, machine, home, database
):
    other, fresh = machine("other"), machine("fresh")
    desk.talk("From the desk", cwd=repository(home / "a/app", "git@Example.org:us/app.git"))
    laptop.talk(
        "From the laptop", cwd=repository(home / "clone", "https://me:tok3n@example.org/us/app")
    )
    other.talk("From others", cwd=repository(home / "b/app", "https://example.org/them/app"))
    desk.share("app"), other.share("app"), laptop.share("clone")

    assert len(laptop.texts("from")) == 2 and len(other.texts("from")) == 1
    assert {session.wing for session in laptop.sessions()} == {"clone"}
    assert "tok3n" not in database.everything()
    with pytest.raises(PalaceError, match=r"example.org/us/app, example.org/them/app\); name one"):
        fresh.share("app")
    assert fresh.share("example.org/them/app").wings == ["app"]
    assert fresh.texts("from") == other.texts("from")
    with pytest.raises(PalaceError, match="no wing 'nothing'"):
        fresh.share("nothing")


def test_vectors_are_reused_only_from_the_same_model(model, desk, laptop, machine, database):
    desk.talk("Which type for money?", "Use Decimal.").exchange("Lunch?", "Soup.")
    desk.save()
    assert desk.sync("shop").embedded == 2
    report = laptop.sync("shop")
    assert (report.reused, report.embedded, report.unembedded) == (2, 0, 0)
    codes = "SELECT codes FROM vector_blocks"
    assert sorted(query(laptop, codes)[0][0]) == sorted(query(desk, codes)[0][0])
    assert laptop.search("currency")[0].text.endswith("Decimal.")

    database.sql("UPDATE mempalace.models SET name = 'another/model'")
    report = machine("other").sync("shop")
    assert (report.reused, report.embedded) == (0, 2)


def test_sharing_survives_a_repair_and_a_server_that_lost_records(desk, laptop, database):
    desk.talk("Why cents?")
    desk.share("shop")
    desk.talk("Unsent")
    query(desk, "INSERT INTO spans VALUES (999, 999, 0, 0, 999, 0)")
    assert desk.maintenance.repair().kept
    assert desk.share().pushed["message"] == 2
    database.sql("DELETE FROM mempalace.records")
    desk.share(again=True), laptop.share("shop")
    assert shared_state(laptop) == shared_state(desk)


def test_another_database_gets_nothing_until_wings_are_named(desk, postgres):
    desk.talk("Why cents?")
    desk.share("shop")
    desk.config.sync_url = postgres.new_database().url()
    with pytest.raises(PalaceError, match="another database"):
        desk.share()
    assert desk.share("shop").pushed["message"] == 2


def test_the_background_and_cron_mines_sync(configure, session, laptop, database):
    palace = configure(sync_url=database.url())
    palace.mine(session.exchange("First").path, embed=False)
    assert "Synced shop with 127.0.0.1" in run("sync", "--wing", "shop").stdout
    hook("session-end", session.exchange("From a hook"))
    wait_for_background(palace.path)
    assert laptop.share("shop").pulled["message"] == 4
    laptop.talk("From the laptop")
    laptop.share()
    run("mine", "--scheduled", "--quiet")
    assert Palace().search("laptop")


def test_pgvector_as_the_index(model, session, configure, database):
    palace = configure(vector_backend="pgvector", sync_url=database.url())
    palace.mine(session.exchanges(3).path)
    ((table,),) = database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert database.sql(f'SELECT count(*) FROM "{table}"') == [(3,)]
    assert palace.status().backend == "pgvector" and not palace.status().warnings
    assert not [path for path, data in snapshot(palace.path).items() if data and b"horse" in data]
    palace.forget(session.session)
    assert database.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


def test_a_drawer_that_was_moved_out_is_neither_sent_nor_cleaned(desk, laptop, database):
    desk.talk("The marmot?").exchange("The rest?")
    desk.save()
    private = desk.notes.update(desk.search("marmot")[0].id, wing="private").id
    desk.facts.add("shop", "has", "marmot", source_drawer_id=private)
    note = desk.notes.add("The heron", wing="shop", room="r").drawer_id
    desk.share("shop", archive=True), laptop.share("shop")
    assert "marmot" not in database.everything()
    desk.forget(private)
    desk.share(again=True)
    assert "marmot" not in database.everything()

    desk.notes.update(note, wing="private")
    laptop.clean("shop")
    laptop.share(), desk.share()
    assert desk.texts("heron rest") == ["The heron"]


def test_two_clones_keep_their_own_drawers(desk, home):
    for name in ("one", "two"):
        desk.talk(f"In {name}", cwd=repository(home / name, "git@example.org:us/app"))
    note = desk.notes.add("A note", wing="two", room="r").drawer_id
    desk.share("one", "two")
    assert desk.drawer(note).drawer.wing == "two"


def test_a_deletion_outlives_a_nuke(desk, database):
    desk.talk("The walrus?")
    desk.share("shop")
    desk.forget(desk.search("walrus")[0].id)
    desk.maintenance.nuke()
    desk.share()
    assert "walru" not in database.everything()


def test_a_wing_that_a_note_named_first_is_its_projects(desk):
    desk.notes.add("A note", wing="shop", room="r")
    desk.talk("Why cents?")
    assert [*desk.status().wings] == ["shop"]


def test_an_excluded_projects_side_files_are_not_pulled(desk, laptop):
    for cwd, word in (("/work/shop", "marmot"), ("/work/garden", "quokka")):
        desk.talk("Build it?", cwd=cwd).spill("make", f"{word}\n" * 900, f"{word}.txt")
    desk.save()
    desk.share("shop", "garden", archive=True)
    laptop.config.exclude = ["/work/shop"]
    laptop.share("shop", "garden", archive=True)
    assert b"marmot" not in every_byte(laptop)
    assert query(laptop, "SELECT 1 FROM sources WHERE path LIKE '%quokka.txt'")


def test_a_wing_that_was_shared_by_name_gains_a_clones_remote(desk, laptop, home, database):
    desk.talk("From the desk", cwd="/work/app")
    laptop.talk("From the laptop", cwd=repository(home / "app", "https://example.org/us/app"))
    desk.share("app"), laptop.share("app")
    assert database.sql("SELECT name, remote FROM mempalace.wings") == [
        ("app", "example.org/us/app")
    ]
    assert len(laptop.texts("from")) == 2


def test_an_interrupted_pull_goes_on_where_it_stopped(desk, laptop, monkeypatch):
    desk.talk("The walrus?", "Tusks.")
    desk.share("shop")
    next_page = records.next_page

    def one_row_then_interrupt(*arguments):
        monkeypatch.setattr(records, "next_page", Mock(side_effect=KeyboardInterrupt))
        return next_page(*arguments)[:1]

    monkeypatch.setattr(records, "next_page", one_row_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        laptop.share("shop")
    monkeypatch.setattr(records, "next_page", next_page)
    laptop.share()
    assert shared_state(laptop) == shared_state(desk)


def test_a_tunnel_goes_everywhere_when_its_wing_is_cleaned(desk, laptop):
    desk.notes.add("Prices are cents.", wing="shop", room="rules")
    desk.notes.add("Roses need water.", wing="garden", room="plants")
    desk.graph.create_tunnel("shop", "rules", "garden", "plants")
    desk.share("shop", "garden"), laptop.share("shop", "garden")
    assert len(laptop.graph.tunnels()) == 1
    desk.clean("garden")
    desk.share(), laptop.share()
    assert laptop.graph.tunnels() == []
