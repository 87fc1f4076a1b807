"""Nothing that leaves the machine depends on what was masked or forgotten, but for its length."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from mempalace import Palace
from tests.support.inspecting import assert_sound, every_byte, query, said
from tests.support.running import run

WORDS = ("tulip" + "2019", "poppy" + "1987")


def exported(palace, **choice):
    return list(palace.transfer.records(**choice))[1:]


def tombstones(palace, **choice):
    return [(r["kind"], r["key"]) for r in exported(palace, **choice) if r["type"] == "tombstone"]


def mask_later(palace, word):
    palace.forget_matching(word)


def mask_without_listing_the_drawers(palace, word):
    palace.forget_matching(word)
    with closing(sqlite3.connect(f"{palace.path}/palace.sqlite3")) as ledger, ledger:
        ledger.execute("DELETE FROM tombstones WHERE kind = 'masked'")


def forget_the_exchange(palace, word):
    while hits := palace.search(word):
        palace.forget(hits[0].id, exchange=True)


def forget_the_session(palace, word):
    palace.forget(palace.search(word)[0].session_id)


@pytest.mark.parametrize(
    ("form", "remove"),
    [
        ("I sign in with {}", mask_later),
        ("I sign in with {}" + " and so on" * 200, mask_later),
        ("I sign in with {}", mask_without_listing_the_drawers),
        ("I sign in with {}", forget_the_exchange),
        ("I sign in with {}", forget_the_session),
        ("DB_PASSWORD={}", lambda palace, word: None),
    ],
    ids=range(6),
)
def test_two_secrets_of_one_length_give_the_same_export(session, new_session, home, form, remove):
    session.exchange("Hello").exchange(form.format(WORDS[0]))
    queued = {"type": "queued_command", "prompt": form.format(WORDS[0])}
    session.write(session.record("attachment", attachment=queued))
    session.reply("Done.").exchange("Bye")
    other = new_session().exchange("Unrelated")
    written, outputs = session.path.read_text(), []
    for word in WORDS:
        session.path.write_text(written.replace(WORDS[0], word))
        (palace := Palace(home / "palace")).mine(embed=False)
        remove(palace, word)
        pages = [
            run("show", each.session_id, "--html", "--palace", palace.path).stdout
            for each in palace.sessions()
        ]
        outputs.append((exported(palace), exported(palace, session=other.session), pages))
        shutil.rmtree(palace.path)
    assert outputs[0] == outputs[1]


def test_no_digest_of_a_note_or_of_an_edited_drawer_leaves(palace, session, home):
    palace.mine(session.exchange(f"Mine is {WORDS[0]}").path, embed=False)
    edited, note = palace.search(WORDS[0])[0].id, palace.notes.add(WORDS[1], wing="shop", room="x")
    palace.notes.update(edited, text="Mine is secret")
    palace.facts.add("shop", "has", "a login", source_drawer_id=note.drawer_id)
    palace.forget(note.drawer_id)
    everything = json.dumps(exported(palace))
    digests = query(palace, "SELECT key FROM tombstones WHERE kind IN ('text', 'drawer')")
    assert len(digests) == 3 and not [key for (key,) in digests if key in everything]


def test_a_wing_has_only_its_own_tombstones_and_they_hold(palace, new_session, home):
    shop = new_session().exchange("A walrus?").exchange("A cart?")
    gone, taxes = new_session().exchange("A marmot?"), new_session("/work/taxes").exchange("Due?")
    palace.mine(embed=False)
    palace.forget(palace.search("walrus")[0].id)
    for each in (gone, taxes):
        palace.forget(each.session)
    keys = {key for _, key in tombstones(palace, wing="shop")}
    assert {shop.session, gone.session} <= keys and taxes.session not in keys
    assert len(keys) == 6
    palace.transfer.export("shop.jsonl", wing="shop", archive=False)
    (other := Palace(home / "other")).transfer.import_from("shop.jsonl", embed=False)
    other.mine(embed=False)
    assert other.search("due") and not other.search("walrus") and not other.search("marmot")


def test_our_own_quotation_stays_out_of_the_palace_that_imports(palace, new_session, home):
    palace.mine(new_session().exchange("A walrus?").path, embed=False)
    (hit,) = palace.search("walrus")
    quoting = new_session().exchange("Look it up")
    quoting.tool("mcp__mempalace__mempalace_search", {"query": "a"}, f"{hit.id}: {hit.text}")
    palace.mine(embed=False)
    palace.forget(hit.id)
    palace.transfer.export("all.jsonl", archive=False)
    (other := Palace(home / "other")).transfer.import_from("all.jsonl", embed=False)
    other.mine(embed=False)
    assert b"walrus" not in every_byte(other)


def test_a_masked_transcript_is_resumed_where_it_is_the_same_file(palace, session, home):
    palace.mine(session.exchange(f"Mine is {WORDS[0]}").path, embed=False)
    palace.forget_matching(WORDS[0])
    palace.transfer.export("all.jsonl")
    assert palace.transfer.import_from("all.jsonl", embed=False).added == {}
    (other := Palace(home / "other")).transfer.import_from("all.jsonl", embed=False)
    assert exported(other) == exported(palace)
    assert palace.drawer(other.search("mine")[0].id).drawer.id == palace.search("mine")[0].id
    assert other.mine(session.exchange("More").path, embed=False).messages == 2
    assert WORDS[0].encode() not in every_byte(other)
    assert_sound(other)


def test_another_file_in_its_place_is_read_from_the_start(palace, session, home):
    palace.mine(session.exchange(f"DB_PASSWORD={WORDS[0]}").path, embed=False)
    palace.transfer.export("all.jsonl")
    uuid = json.loads(session.path.read_text().splitlines()[0])["uuid"]
    session.path.write_text(
        session.path.read_text().replace(uuid, uuid[::-1]).replace("DB_", "My ")
    )
    (other := Palace(home / "other")).transfer.import_from("all.jsonl", embed=False)
    other.mine(embed=False)
    assert any(text.startswith("My ") for text in said(other, session))


def test_an_older_exports_digest_of_a_secret_still_masks_it(palace, session, home):
    palace.mine(session.exchange(f"Mine is {WORDS[0]}").path, embed=False)
    palace.forget_matching(WORDS[0])
    header, *rest = palace.transfer.records(archive=False)
    keys = query(palace, "SELECT key FROM tombstones WHERE kind = 'secret'")
    older = [{"type": "tombstone", "kind": "secret", "key": key} for (key,) in keys]
    (home / "old.jsonl").write_text("\n".join(map(json.dumps, [header, *older, *rest])) + "\n")
    (other := Palace(home / "other")).transfer.import_from("old.jsonl", embed=False)
    other.mine(embed=False)
    assert WORDS[0].encode() not in every_byte(other) and not tombstones(other)


@pytest.mark.parametrize("was_pushed", [False, True])
def test_a_server_keeps_no_id_or_digest_of_the_earlier_text(palace, session, database, was_pushed):
    palace.mine(session.exchange(f"Mine is {WORDS[0]}").exchange("Next").path, embed=False)
    name = palace.search(WORDS[0])[0].id
    palace.notes.update(name, room="logins")
    palace.facts.add("shop", "has", "a login", source_drawer_id=name)
    palace.config.sync_url = database.url()
    if was_pushed:
        palace.sync("shop", embed=False, archive=True)
    palace.forget_matching(WORDS[0])
    palace.sync("shop", embed=False, archive=True)
    keys = query(palace, "SELECT key FROM tombstones WHERE kind = 'secret'")
    assert not [each for (each,) in [*keys, (name,)] if each in database.everything()]
    (hit,) = palace.search("mine", shared=True, keyword=True)
    assert hit.room == "logins" and palace.drawer(hit.id).drawer.id == name
