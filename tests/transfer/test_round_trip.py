import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mempalace import Palace
from tests.support import chats
from tests.support.inspecting import assert_sound, contents, every_byte, query, said, snapshot
from tests.support.oddities import ODD, places
from tests.support.running import MEMPALACE, run

ODD_TEXT = "NUL \0, a lone \ud83d, \x1b[31m\x9b and \u2028 stay"


@pytest.fixture
def full(palace, new_session, home):
    """One of everything."""
    shop = new_session().exchange("Why cents?", ODD_TEXT).exchange("Long?", "A sentence. " * 300)
    shop.tool("Edit", {"file_path": "/work/shop/cart.py"}, "ok").spill("make", "built\n" * 900)
    shop.subagent().exchange("Look around", "Found it")
    (shop.side_folder / "tool-results/image.png").write_bytes(b"\x89PNG\xff\xfe")
    shop.exchange("The walrus?", "Forget it. " * 100).reply("But keep this.")
    fork = shop.fork().exchange("And in the fork?")
    garden = new_session("/work/garden", start="2026-05-01T09:00").exchange("Water the quokka?")
    palace.mine(embed=False)
    (home / "c.json").write_text(json.dumps([chats.chatgpt([n * 9, "Yes"], n) for n in "ab"]))
    for text in ("old\n" * 300, "new\n" * 300):
        (home / "notes.md").write_text(text)
        palace.mine(home / "c.json", home / "notes.md", embed=False)
    palace.forget(palace.search("walrus")[0].id)
    palace.notes.update(palace.search("quokka")[0].id, room="plants")
    note = palace.notes.add("Prices are cents. " * 80, wing="shop", room="rules")
    palace.notes.write_diary("claude", "A good day", topic="mood", wing="garden")
    palace.facts.add(
        "shop", "uses", "SQLite", valid_to="2026-03-02", source_drawer_id=note.drawer_id
    )
    palace.facts.add("shop", "uses", "Postgres", valid_from="2026-03-03")
    palace.graph.create_tunnel("shop", "rules", "garden", "plants", label="units")
    return shop, fork, garden


@pytest.fixture
def other(home):
    return Palace(home / "other")


def body(palace, **choice):
    return list(palace.transfer.records(**choice))[1:]


def carry(palace, other, **choice):
    palace.transfer.export("export.jsonl", **choice)
    return other.transfer.import_from("export.jsonl", embed=False)


def test_nothing_is_lost(palace, other, full, home):
    output = run("export").stdout
    texts = [json.loads(line).get("text") for line in output.splitlines()]
    assert ODD_TEXT in texts and "\x9b" not in output
    run("import", "-", "--no-embed", "--palace", other.path, input=output)

    assert contents(other) == contents(palace)
    assert body(other) == body(palace)
    assert other.search(file="cart.py") == palace.search(file="cart.py") != []
    for each, folder in ((palace, "a"), (other, "b")):
        each.maintenance.restore(full[0].session, to=str(home / folder))
    assert [*snapshot(home / "a").values()] == [*snapshot(home / "b").values()]
    assert other.maintenance.repair().kept is None
    assert_sound(other)

    full[0].exchange("Something new")
    assert other.mine(embed=False).messages == 2
    assert not other.search("walrus")
    assert query(other, "SELECT count(*) FROM sources WHERE replaced") == [(0,)]


def test_importing_again_or_into_its_own_palace_changes_nothing(palace, other, full):
    carry(palace, other)
    for target in (other, palace):
        before = body(target)
        assert carry(palace, target).added == {}
        assert body(target) == before


def test_one_new_session_is_counted_as_a_number(palace, other, session):
    palace.mine(session.exchange("Hello").path, embed=False)
    assert repr(carry(palace, other, archive=False).added["session"]) == "1"


def test_a_later_export_adds_to_an_earlier_one(palace, other, full):
    carry(palace, other)
    full[2].reply("It has had enough.")
    palace.mine(embed=False)
    palace.facts.invalidate("shop", "uses", "Postgres")
    carry(palace, other)
    assert contents(other) == contents(palace)
    assert other.facts.timeline() == palace.facts.timeline()


@pytest.mark.parametrize(
    "choice",
    [{"wing": "garden"}, {"since": "2026-04-01", "before": "2026-06-01"}, {"room": "plants"}],
)
def test_a_filter_lets_nothing_else_out(palace, other, full, choice):
    carry(palace, other, **choice)
    assert [session.session_id for session in other.sessions()] == [full[2].session]
    assert other.maintenance.restore(full[2].session).unchanged
    assert "cents" not in json.dumps(body(other))


def test_one_session_of_a_file_or_a_fork_alone(palace, other, full):
    carry(palace, other, session=chats.named("b"))
    assert "b" * 9 in json.dumps(body(other)) and "a" * 9 not in json.dumps(body(other))
    carry(palace, other, session=full[1].session)
    assert other.session(full[1].session) == palace.session(full[1].session)
    assert len(other.sessions()) == 2


def test_an_import_deletes_nothing_and_brings_back_nothing(palace, other, full):
    other.mine(embed=False)
    other.forget(full[2].session)
    report = carry(palace, other)
    assert other.search("walrus") and not other.search("quokka")
    assert "quokka" not in json.dumps(body(other))
    assert report.skipped["forgotten in this palace"] == 2


def test_what_comes_in_is_masked(configure, session, other):
    key = "ghp_" + "a1B2" * 9
    palace = configure(mask_secrets=False)
    palace.mine(session.exchange(f"Use {key}").path, embed=False)
    carry(palace, other)
    assert said(other, session)[0] == "Use [REDACTED:github-token]"
    assert key not in json.dumps(body(other))


def test_a_cut_export_says_so_and_the_whole_one_completes_it(palace, other, full, home):
    whole = run("export").stdout.encode()
    (home / "cut.jsonl").write_bytes(whole[: len(whole) // 3])
    assert "is cut off" in run("import", "cut.jsonl", "--palace", other.path, status=1).stderr
    (home / "whole.gz").write_bytes(gzip.compress(whole))
    other.transfer.import_from("whole.gz", embed=False)
    assert body(other) == body(palace)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_that_passed_through_windows(palace, other, full, home, encoding):
    (home / "e.jsonl").write_text(run("export").stdout, encoding, newline="\r\n")
    other.transfer.import_from("e.jsonl", embed=False)
    assert body(other) == body(palace)


def test_no_odd_value_stops_an_import(palace, full, tmp_path_factory):
    exported = json.dumps(list(palace.transfer.records()))

    @settings(max_examples=25)
    @given(st.randoms(use_true_random=False))
    def check(dice):
        header, *records = json.loads(exported)
        for holder, key in dice.sample(list(places(records[:-2])), 25):
            holder[key] = dice.choice(ODD)
        path = tmp_path_factory.mktemp("odd") / "export.jsonl"
        path.write_text(chats.lines([header, *records]))
        (target := Palace(path.parent)).transfer.import_from(path, embed=False)
        assert len(target.graph.tunnels()) == 1
        assert_sound(target)

    check()


def test_what_is_no_export_is_refused_and_creates_nothing(palace, home, session):
    (home / "new.jsonl").write_text('{"type": "mempalace-export", "format": 99}\n')
    assert "upgrade mempalace" in run("import", "new.jsonl", status=1).stderr
    assert "`mempalace mine`" in run("import", session.exchange("Hi").path, status=1).stderr
    assert "holds no chroma.sqlite3" in run("import", home / "bin", status=1).stderr
    assert "no wing" in run("export", "--wing", "x", status=1).stderr
    assert "no palace" in run("export", "-o", "out.jsonl", status=1).stderr
    assert not (home / ".mempalace").exists() and not (home / "out.jsonl").exists()


def test_markdown_is_a_file_for_each_session(palace, new_session, home):
    session = new_session().exchange("../Why <b>?", "Open:\n```py\nx = 1").bash("cat", "```\nout")
    new_session().exchange("../Why <b>?")
    palace.mine(wing="../up", embed=False)
    palace.notes.add("A rule", wing="shop", room="rules")
    for _ in range(2):
        assert "Wrote 3 files" in run("export", "--format", "markdown", "-o", "out").stdout
    (page,) = (home / "out/up").glob(f"2026-03-02-why-b-{session.session[:8]}-*.md")
    assert page.read_text().startswith("<!-- Exported by mempalace. -->\n# ../Why \\<b\\>?\n")
    assert "## User (2026-03-02 12:00)\n\n../Why \\<b>?\n" in page.read_text()
    assert "x = 1\n```\n" in page.read_text() and "````text\n```\nout\n````" in page.read_text()
    assert (home / "out/shop/notes.md").read_text().count("A rule") == 1


def test_markdown_keeps_a_copy_that_the_user_made(palace, session):
    palace.mine(session.exchanges(1).path, embed=False)
    (page,) = map(Path, palace.transfer.export_markdown("out"))
    copy = page.rename(page.with_name(f"annotated-{page.name}"))
    palace.transfer.export_markdown("out")
    assert copy.read_text() == page.read_text()


@pytest.mark.parametrize("name", ["out.jsonl", "out.gz", "out.html"])
def test_an_export_replaces_only_an_export(palace, session, home, name):
    palace.mine(session.exchanges(1).path, embed=False)
    command = ("show", session.session, "--html") if name.endswith("html") else ("export",)
    (home / name).touch()
    for _ in range(2):
        run(*command, "-o", name)
    (home / name).write_text("My thesis")
    assert "name a new file" in run(*command, "-o", name, status=1).stderr
    assert (home / name).read_text() == "My thesis"


def test_a_gzip_whose_checksum_fails_is_not_believed(palace, other, session, home):
    palace.mine(session.exchange("Send 1500 euros").path, embed=False)
    damaged = gzip.compress(run("export").stdout.encode(), 0).replace(b"1500", b"1501")
    (home / "e.gz").write_bytes(damaged)
    assert "is damaged" in run("import", "e.gz", "--palace", other.path, status=1).stderr
    assert other.sessions() == []
    command = [*MEMPALACE, "import", "-", "--no-embed", "--palace", other.path]
    piped = subprocess.run(command, input=damaged, capture_output=True)
    assert piped.returncode == 1 and b"is damaged" in piped.stderr


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_successive_exports_of_a_growing_reply_give_it_once(palace, other, home, order):
    for number, reply in enumerate(replies := ["It begins", "It begins and ends."]):
        (home / "log.txt").write_text(chats.chat_log(["How?", reply]))
        palace.mine("log.txt", embed=False)
        palace.transfer.export(f"{number}.jsonl")
    for number in order:
        other.transfer.import_from(f"{number}.jsonl", embed=False)
    assert said(other, other.sessions()[0].session_id) == ["How?", replies[1]]
    assert_sound(other)


def test_markdown_leaves_the_users_own_files_alone(palace, session, home):
    palace.mine(session.exchanges(1).path, embed=False)
    palace.notes.add("A rule", wing="shop", room="rules")
    theirs = [Path(path) for path in palace.transfer.export_markdown("out")]
    for path in theirs:
        path.write_text("My own words")
    for _ in range(2):
        written = palace.transfer.export_markdown("out")
        assert written == [str(path.with_name(f"mempalace-{path.name}")) for path in theirs]
    assert [path.read_text() for path in theirs] == ["My own words"] * 2
    assert (home / "out/shop/mempalace-notes.md").read_text().count("A rule") == 1


@pytest.mark.parametrize("mode", [None, "convos", "projects"])
def test_mining_an_export_brings_nothing_back(palace, session, home, mode):
    palace.mine(session.exchange("The walrus?").path, embed=False)
    palace.transfer.export_markdown("out")
    palace.transfer.export("out/all.jsonl")
    run("show", session.session, "--html", "-o", "out/one.html")
    palace.forget(session.session)
    report = palace.mine("out", mode=mode, embed=False)
    assert not palace.search("walrus") and "`mempalace import`" in "".join(report.skipped)


def test_a_title_never_carries_a_prompt_that_is_left_out(palace, session, home):
    palace.mine(session.exchange("The walrus?").exchange("The rest?").path, embed=False)
    assert "walrus" not in str(body(palace, since="2026-03-02T12:00:03Z"))
    palace.transfer.export("old.jsonl")
    palace.transfer.export_markdown("out")
    palace.forget(palace.search("walrus")[0].id)
    palace.transfer.import_from("old.jsonl", embed=False)
    assert "walrus" not in palace.sessions()[0].title
    assert palace.transfer.export_markdown("out") == [*map(str, home.glob("out/*/*"))]


def test_the_later_version_of_a_file_is_the_current_one(palace, other, home):
    for number, text in enumerate(("old pump", "new pump"), 1):
        (home / "a.md").write_text(text)
        os.utime(home / "a.md", (number * 10**8,) * 2)
        palace.mine("a.md", embed=False)
        carry(palace, other)
        assert [hit.text for hit in other.search("pump")] == [text]
    refusal = run("edit", palace.search("pump")[0].id, "--text", "x", status=1).stderr
    assert "change the file, and mine it" in refusal


def test_an_imported_path_cannot_lead_a_restore_elsewhere(palace, other, session, home):
    palace.mine(session.exchange("Hi").spill("make", "built\n" * 900).path, embed=False)
    palace.transfer.export("export.jsonl")
    text = (home / "export.jsonl").read_text().replace("/big.txt", "/../../../escaped")
    (home / "export.jsonl").write_text(text)
    other.transfer.import_from("export.jsonl", embed=False)
    assert len(other.maintenance.restore(session.session, to=str(home / "out")).written) == 1
    assert not (home / "escaped").exists()


def test_nothing_of_an_excluded_project_is_imported(palace, other, new_session, home, monkeypatch):
    (shop := home / "clients/shop").mkdir(parents=True)
    new_session(shop).exchange("A marmot?").spill("make", "marmot\n" * 900)
    new_session("/work/garden").exchange("A quokka?")
    other.mine(embed=False)
    monkeypatch.chdir(shop)
    other.notes.add("The marmot pays late.")
    other.facts.add("marmot", "pays", "late")
    palace.config.exclude = [str(home / "clients")]
    carry(other, palace)
    assert b"marmot" not in every_byte(palace)
    assert [found.wing for found in palace.sessions()] == ["garden"]


def test_a_renamed_wing_keeps_its_former_name(palace, other):
    palace.notes.add("Prices are cents.", wing="shop")
    palace.wings.rename("shop", "store")
    carry(palace, other)
    assert other.wings.find("shop").name == "store"


def test_a_title_that_waits_for_its_message_is_carried(palace, other):
    palace.notes.add("Prices are cents.", wing="shop")
    query(palace, "INSERT INTO loose_titles VALUES ('leaf', 'Pricing')")
    carry(palace, other)
    assert query(other, "SELECT leaf_uuid, title FROM loose_titles") == [("leaf", "Pricing")]
