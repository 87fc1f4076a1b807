import pytest

from mempalace import PalaceError
from tests.support.inspecting import assert_sound, every_byte, said
from tests.support.running import run, run_json


def objects(facts):
    return [fact.object for fact in facts]


def test_facts_hold_between_their_dates(palace):
    facts = palace.facts
    facts.add("Shop API", "uses", "MySQL", valid_from="2025-01")
    ended = facts.invalidate("shop_api", "Uses", "mysql", ended="2025-06-30")
    facts.add("Shop API", "uses", "PostgreSQL", valid_from="2025-07-01")
    facts.add("Shop API", "uses", "PostgreSQL")

    assert (ended.valid_from, ended.valid_to, ended.current) == ("2025-01-01", "2025-06-30", False)
    days = ["2024-12-31", "2025-01-01", "2025-06-30", "2025-07-01", None]
    found = [objects(facts.query("shop api", as_of=day)) for day in days]
    assert found == [[], ["MySQL"], ["MySQL"], ["PostgreSQL"], ["PostgreSQL"]]
    assert objects(facts.timeline("Shop API")) == ["MySQL", "PostgreSQL"]
    assert facts.query("PostgreSQL", direction="outgoing") == []
    assert facts.query("PostgreSQL", direction="incoming")[0].subject == "Shop API"


def test_a_fact_can_end_now_and_come_back(palace):
    palace.facts.add("a", "is", "b")
    palace.facts.invalidate("a", "is", "b")
    assert palace.facts.query("a") == []
    with pytest.raises(PalaceError, match="No fact"):
        palace.facts.invalidate("a", "is", "b")
    palace.facts.add("a", "is", "b", valid_from="today")
    assert len(palace.facts.query("a")) == 1


def test_a_fact_cites_a_drawer_that_exists(palace):
    drawer = palace.notes.add("We use Redis.", room="stack").drawer_id
    assert palace.facts.add("a", "b", "c", source_drawer_id=drawer[:6]).source_drawer_id == drawer
    with pytest.raises(PalaceError, match="No drawer"):
        palace.facts.add("a", "b", "d", source_drawer_id="nothing")
    with pytest.raises(PalaceError, match="before it starts"):
        palace.facts.add("a", "b", "d", valid_from="2026-02-01", valid_to="2026-01-01")
    assert len(palace.facts.timeline()) == 1


def test_a_long_note_reads_back_whole_and_moves_whole(palace):
    text = "A line\twith \ud800 oddities.\n\n" * 100
    note = palace.notes.add(text, wing="shop", room="spec", source_file="spec.md")
    assert (note.text, note.drawers) == (text, 4)
    last = palace.drawer(note.drawer_id, context=9).after[-1]
    assert (palace.notes.holding(last.id), last.source_file) == (note, "spec.md")
    palace.notes.update(last.id, wing="docs")
    assert palace.graph.taxonomy() == {"docs": {"spec": 4}}


def test_a_chosen_room_stays_when_the_drawer_grows(palace, session):
    palace.mine(session.prompt("walrus").path, embed=False)
    palace.notes.update(palace.search("walrus")[0].id, room="zoo")
    palace.mine(session.reply("We decided on it.").path, embed=False)
    assert palace.search("walrus")[0].room == "zoo"


def test_editing_part_of_a_conversation_keeps_the_rest_of_its_messages(palace, session):
    session.exchange(
        "Go", "first " * 150 + "\n\nzanzibar " + "middle " * 90 + "\n\n" + "last " * 150
    )
    palace.mine(session.exchange("Next").path, embed=False)
    (hit,) = palace.search("zanzibar")
    whole = said(palace, session)[1]
    assert palace.notes.update(hit.id, text="corrected ").id == hit.id
    assert palace.notes.holding(hit.id).text == whole.replace(hit.text, "corrected ")
    assert said(palace, session) == ["Go", "Next", "Noted."]
    assert b"zanzibar" not in every_byte(palace)
    assert_sound(palace)


def test_each_agent_has_a_diary(palace):
    for agent, entry in [("a", "one"), ("b", "other"), ("a", "two"), ("a", "two")]:
        palace.notes.write_diary(agent, entry, wing="shop")
    assert [entry.text for entry in palace.notes.read_diary("a")] == ["two", "two", "one"]
    assert palace.search("other")[0].room == "diary"


def test_all_that_is_filed_by_hand_is_masked(palace):
    key = "ghp_" + "zanzibar1" * 4
    palace.notes.add(f"{key} <private>zanzibar", wing=key, room=key, author=key, source_file=key)
    palace.notes.write_diary(key, key, topic=key, wing="b")
    palace.facts.add(key, key, key)
    palace.facts.add("db", "has_password", "zanzibar")
    palace.graph.create_tunnel("b", "diary", "b", "general", label=key)
    assert b"zanzibar" not in every_byte(palace)


def test_nothing_is_filed_during_a_pause_or_from_an_excluded_project(configure, palace):
    run("pause")
    assert "paused" in run("add", "x", status=1).stderr
    run("unpause")
    configure(exclude=["~"])
    assert "excluded" in run("facts", "add", "a", "b", "c", status=1).stderr
    assert palace.status().drawers == 0


def test_the_graph(palace):
    places = [
        "shop/auth",
        "shop/cart",
        "shop/general",
        "blog/auth",
        "blog/feed",
        "zoo/pens",
        "zoo/general",
    ]
    for place in places:
        palace.notes.add(place, wing=place.split("/")[0], room=place.split("/")[1])

    def walk(hops):
        return {
            f"{stop.wing}/{stop.room}": stop.hop for stop in palace.graph.traverse("feed", hops)
        }

    assert walk(2) == {"blog/feed": 0, "blog/auth": 1, "shop/auth": 2}
    assert "zoo/pens" not in walk(9)
    tunnel = palace.graph.create_tunnel("zoo", "pens", "blog", "feed")
    assert palace.graph.create_tunnel("blog", "feed", "zoo", "pens", label="x").id == tunnel.id
    assert walk(1)["zoo/pens"] == 1
    assert palace.graph.shared_rooms("shop") == {"auth": {"blog": 1, "shop": 1}}
    assert palace.graph.tunnels("shop") == []
    assert palace.graph.stats() == {
        "wings": 3,
        "rooms": 5,
        "drawers": 7,
        "shared_rooms": 1,
        "tunnels": 1,
    }


def test_the_commands(home):
    drawer = run_json("add", "-", "--wing", "shop", "--room", "auth", input="Use JWT.")["drawer_id"]
    run("edit", drawer, "--text", "Use cookies.", "--yes")
    run("diary", "write", "A good day.", "--wing", "blog", "--topic", "mood")
    assert "A good day." in run("diary", "read").stdout
    run("facts", "add", "shop", "uses", "JWT", "--from", "2025-01-01", "--source", drawer)
    run("facts", "invalidate", "shop", "uses", "JWT", "--ended", "2025-02-01")
    expected = f"shop  uses  JWT  from 2025-01-01  until 2025-02-01  [{drawer}]\n"
    assert run("facts", "query", "shop", "--as-of", "2025-01-15").stdout == expected
    assert run("facts", "timeline").stdout == expected
    run("graph", "link", "shop", "auth", "blog", "diary", "--label", "same login")
    assert "same login" in run("graph", "tunnels").stdout
    assert "same login" in run("graph", "traverse", "auth").stdout
    assert run_json("graph", "stats")["tunnels"] == 1
    assert run("rooms").stdout == "blog  diary  1 drawer\nshop  auth   1 drawer\n"
    assert "Use cookies." in run("wake-up", "--wing", "shop", "--room", "auth").stdout
    assert "mempalace_search" in run("instructions").stdout
