"""Several people, with the roles that the manual describes."""

import json

import psycopg
import pytest

from mempalace import PalaceError
from mempalace.rules.standing_rules import current_facts, remembered_notes
from mempalace.store import lookup
from mempalace.store.opening import open_snapshot
from mempalace.transfer.sync import records
from tests.support.inspecting import query, said
from tests.support.postgres import PASSWORD
from tests.support.running import free_port, run


@pytest.fixture
def alice(machine):
    alice = machine("alice")
    alice.first = alice.talk("We decided on the walrus.", "Agreed, because of the tusks.")
    alice.talk("The marmot is secret", cwd="/work/payroll")
    alice.share("shop", "payroll")
    return alice


def test_a_colleagues_deletions_and_moves_stay_with_them(alice, member, machine):
    bob = member("bob")
    bob.talk("The heron?")
    bob.share("shop"), alice.share()
    assert alice.search("heron")[0].saved_by == bob.role
    bob.notes.update(bob.search("walrus")[0].id, room="junk")
    bob.share(), alice.share()
    assert alice.search("walrus")[0].room == "decisions"

    bob.clean("shop")
    bob.share(again=True), alice.share()
    assert alice.texts("walrus") and not alice.texts("heron") and not bob.texts("walrus")
    assert not bob.search("walrus", shared=True) and alice.search("walrus", shared=True)

    bob.transfer.export("bob.jsonl")
    fresh = machine("fresh")
    fresh.transfer.import_from("bob.jsonl", embed=False)
    fresh.share("shop"), alice.share()
    assert alice.texts("walrus")


def test_nobody_can_speak_for_another(alice, member, database):
    bob = member("bob")
    ((uuid, body),) = database.sql(
        "SELECT uuid, body FROM mempalace.records WHERE body LIKE '%tusks%'"
    )
    with psycopg.connect(
        database.url(bob.role), options="-c search_path=mempalace", autocommit=True
    ) as link:
        assert link.execute("DELETE FROM records").rowcount == 0
        forged = [records.PushedRow("tombstone", "a", 1, {"uuid": uuid})]
        forged += [
            records.PushedRow(kind, "b", 1, {"text": 5})
            for kind in ("message", "note", "place", "archive")
        ]
        forged += [records.PushedRow("message", "c", 1, json.loads(body) | {"text": "Forged"})]
        planted = {"path": str(alice.first.path), "stop": 10**6, "text": "{}\n"}
        records.put(link, "bob", [*forged, records.PushedRow("archive", "d", 1, planted)])
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            link.execute("UPDATE records SET saved_by = 'admin'")
    assert sum(alice.share(archive=True).skipped.values()) == 4
    assert query(alice, "SELECT count(*) FROM archive WHERE stop = 1000000") == [(0,)]
    assert said(alice, alice.first) == [
        "We decided on the walrus.",
        "Agreed, because of the tusks.",
    ]


def test_other_peoples_text_enters_the_wake_up_only_on_request(alice, member, machine):
    bob, laptop = member("bob"), machine("laptop")
    bob.talk("The heron?", start="2026-01-01T00:00")
    bob.share("shop"), laptop.share("shop")
    assert "walrus" in laptop.wake_up(wing="shop") and "heron" not in laptop.wake_up(wing="shop")

    query(bob, "INSERT INTO spans VALUES (999, 999, 0, 0, 999, 0)")
    bob.maintenance.repair()
    bob.transfer.export("bob.jsonl")
    moved = machine("moved")
    moved.transfer.import_from("bob.jsonl", embed=False)
    for each in (bob, moved):
        assert "heron" in each.wake_up(wing="shop") and "walrus" not in each.wake_up(wing="shop")
    bob.config.wake_up_shared = True
    assert "walrus" in bob.wake_up(wing="shop")


def test_a_read_only_member(alice, member, database):
    carol = member("carol", "carol")
    carol.talk("The heron?")
    assert carol.share("shop").is_read_only
    assert carol.texts("walrus") and carol.search("marmot", shared=True)
    assert "heron" not in database.everything()


def test_a_member_who_is_limited_to_a_wing(alice, member, database):
    dave = member("dave", "bob", "dave")
    dave.talk("The heron?")
    assert dave.share("shop").pushed["message"] == 2
    assert dave.search("walrus", shared=True) and not dave.search("marmot", shared=True)
    with pytest.raises(PalaceError, match="no wing 'payroll'"):
        dave.share("payroll")
    dave.talk("Mine", cwd="/work/payroll")
    with pytest.raises(PalaceError, match="may not add one"):
        dave.share("payroll")
    for table in ("records", "drawers", "wings"):
        assert "payroll" not in str(database.sql(f"SELECT * FROM mempalace.{table}", dave.role))
    assert database.sql("SELECT mempalace.matches('marmot', NULL, '{}', 9)", dave.role) == []


def test_each_failure_is_one_sentence_without_the_password(
    alice, member, database, postgres, configure, session
):
    role = member("bob").role
    bare, with_extension = postgres.new_database(), postgres.new_database()
    with_extension.sql("CREATE EXTENSION vector")
    database.sql("UPDATE mempalace.meta SET version = 99")
    failures = {
        f"postgresql://me:{PASSWORD}@127.0.0.1:{free_port()}/db": "Cannot connect to 127.0.0.1",
        database.url(password="wrong-horse"): "refused the user or password",
        database.url(password="a@horse"): "URL is malformed",
        database.url(password="12/horse"): "URL is malformed",
        database.url(password="horse%zz"): "URL is malformed",
        "mysql://me:horse@127.0.0.1": "URL is malformed",
        bare.url(role): "lacks pgvector",
        with_extension.url(role): "have its owner run",
        database.url(): "has schema 99, which is newer",
    }
    for url, words in failures.items():
        (line,) = run("sync", env={"MEMPALACE_SYNC_URL": url}, status=1).stderr.splitlines()
        assert words in line and "horse" not in line
    assert "No server is configured" in run("search", "a", "--shared", status=1).stderr

    palace = configure(sync_url=next(iter(failures)), sync_wings=["shop"])
    session.exchange("Local work")
    assert "Warning: not synced. Cannot connect" in run("mine", "--no-embed").stderr
    assert palace.search("local")
    with open(f"{palace.config.home}/hooks.log") as log:
        assert "could not sync" in (text := log.read()) and "horse" not in text


def test_what_a_colleague_builds_on_your_text_does_not_keep_it(alice, member, database):
    bob = member("bob")
    bob.share("shop", archive=True)
    with pytest.raises(PalaceError, match="Someone else saved"):
        bob.notes.update(bob.search("walrus")[0].id, text="Mine now")
    bob.maintenance.nuke()
    bob.mine(alice.first.fork().exchange("The heron?").path, embed=False)
    bob.share("shop", archive=True), bob.share(archive=False)
    assert "walrus" not in bob.wake_up(wing="shop")

    alice.forget(alice.first.session)
    alice.share(), bob.share(), alice.share()
    assert "walru" not in database.everything() and alice.texts("heron")


def test_the_same_note_from_two_people_is_two_notes(alice, member):
    bob, note = member("bob"), alice.notes.add("Same words", wing="shop", room="r")
    alice.share(), bob.share("shop")
    bob.notes.add("Same words", wing="shop", room="r")
    alice.forget(note.drawer_id)
    alice.share(), bob.share()
    assert bob.texts("same") == ["Same words"]


def test_a_title_does_not_bring_back_what_was_forgotten_here(alice, member):
    bob = member("bob")
    for reply in ("More", "And more"):
        alice.first.exchange(reply)
        alice.save(), alice.share(), bob.share("shop")
        for hit in bob.search("walrus"):
            bob.forget(hit.id)
    assert "walrus" not in bob.sessions()[0].title


def test_a_member_who_has_lost_a_wing_can_still_delete_in_it(alice, member, database):
    dave = member("dave")
    session = dave.talk("The heron?")
    dave.share("shop"), alice.share()
    database.sql(f"INSERT INTO mempalace.limits VALUES ('{dave.role}', 2)")
    dave.forget(session.session)
    dave.talk("More")
    assert dave.share().wings == []
    alice.share()
    assert "heron" not in database.everything() and not alice.texts("heron")


def test_rules_and_facts_reach_ones_own_machines_and_bind_no_colleague(alice, member, machine):
    alice.talk("Never push to main. Always run the linter first.")
    alice.rules.add("Keep functions short.", wing="shop", pinned=True)
    alice.rules.retire("linter", wing="shop")
    alice.talk("Never use mocks.", entrypoint="sdk-cli")
    alice.facts.add("shop", "uses", "Redis", source_drawer_id=alice.search("tusks")[0].id)
    alice.notes.add("Refunds need two approvals.", wing="shop")
    laptop, bob = machine("laptop"), member("bob")
    alice.share(), laptop.share("shop"), bob.share("shop")

    assert laptop.rules(wing="shop") == alice.rules(wing="shop")
    assert [(rule.text, rule.is_pinned) for rule in laptop.rules(wing="shop")] == [
        ("Keep functions short.", True),
        ("Never push to main.", False),
    ]
    assert bob.rules(wing="shop") == [] and bob.facts.query("shop")
    for palace, count in ((laptop, 1), (bob, 0)):
        with open_snapshot(palace.path) as ledger:
            wing = lookup.wing(ledger, "shop")
            assert len(current_facts(ledger, wing)) == len(remembered_notes(ledger, wing)) == count
