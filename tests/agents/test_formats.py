"""What holds for every format that is not Claude Code's."""

import copy
import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mempalace import Palace
from mempalace.core import clock
from mempalace.core.files import encode_json
from tests.support import chats
from tests.support.chats import FORMATS, JSON_FORMATS, expected, spoken
from tests.support.inspecting import assert_sound, contents, every_byte, query
from tests.support.oddities import ODD, places
from tests.support.transcripts import Transcript

TURNS = [
    "Why does the café's total drift?",
    "Floats:\n\n```python\n\tprint(0.1 + 0.2)\n```",
    "ok",
    "ok",
    "And the zebra report?",
    "It rounds twice, says the quokka.",
]

every_format = pytest.mark.parametrize("form", FORMATS)


def mined(palace, path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    report = palace.mine(path, embed=False)
    assert not (
        report.failed or report.skipped or report.without_messages or report.unknown_records
    )
    return report


@every_format
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [
        *(("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\n")),
        *(("cp1252", "\r\n"), ("utf-8", "\r")),
    ],
)
def test_each_turn_comes_once_however_the_file_was_saved(palace, home, form, encoding, newline):
    text = "\n" + FORMATS[form](TURNS).replace("\\u00e9", "é") + "\n\n"
    mined(palace, home / "no-telling", text.replace("\n", newline), encoding)
    assert spoken(palace) == expected(TURNS)


@pytest.mark.parametrize("framing", ["utf-16", "array"])
def test_a_transcript_that_an_editor_has_saved_again(palace, home, framing):
    session = Transcript(home).exchange("Café?", "Yes.").bash("ls", "menu.txt")
    original = Palace(home / "original")
    original.mine(session.path, embed=False)
    text = session.path.read_text()
    if framing == "array":
        text = json.dumps([json.loads(line) for line in text.splitlines()], indent=2)
    mined(palace, home / "again.json", text, "utf-16" if framing == "utf-16" else "utf-8")
    assert palace.session(session.session) == original.session(session.session)


@every_format
def test_a_longer_file_or_a_copy_adds_only_what_is_new(palace, home, form):
    mined(palace, home / "chat", FORMATS[form](TURNS[:2]))
    assert mined(palace, home / "chat", FORMATS[form](TURNS)).messages == 4
    before = contents(palace)
    assert palace.mine(home / "chat", embed=False).unchanged == 1
    assert palace.mine(shutil.copy(home / "chat", home / "copy"), embed=False).messages == 0
    if form != "chat-log":  # one this short is known by its path, so the copy is a fork
        assert contents(palace) == before
    assert {hit.id for hit in palace.search("quokka")} == {before[0][0].messages[-1].drawer_id}


@every_format
def test_secrets_reach_no_file(palace, home, form):
    key = "ghp_" + "a1B2" * 9
    turns = ["Use <private>marmot</private> then <private>lemur", f"Try {key} now."]
    mined(palace, home / "chat", FORMATS[form](turns))
    masked = ["Use [REDACTED:private] then [REDACTED:private]", "Try [REDACTED:github-token] now."]
    assert spoken(palace) == expected(masked)
    assert not any(word in every_byte(palace) for word in (b"marmot", b"lemur", b"a1b2a1b2"))


@every_format
def test_what_is_forgotten_is_in_no_file_and_stays_away(palace, home, form):
    mined(palace, home / "chat", FORMATS[form](TURNS))
    palace.forget(palace.search("quokka")[0].id)
    palace.mine(shutil.copy(home / "chat", home / "copy"), embed=False)
    assert not any(word in every_byte(palace) for word in (b"quokka", b"zebra"))
    assert spoken(palace, palace.sessions()[0].session_id) == expected(TURNS[:4])


@every_format
def test_a_pause_holds(palace, home, form):
    pause = {"start": chats.moment(4), "end": chats.moment(6)}
    (home / ".mempalace").mkdir()
    (home / ".mempalace/pauses.json").write_bytes(encode_json({"pauses": [pause]}))
    mined(palace, home / "chat", FORMATS[form]([*TURNS, "Back again?", "Yes."]))
    assert [text for _, text, _ in spoken(palace)] == [*TURNS[:4], "Back again?", "Yes."]
    assert b"quokka" not in every_byte(palace)


@every_format
def test_the_archive_gives_the_messages_again(palace, home, form):
    mined(palace, home / "chat", FORMATS[form](TURNS))
    before = contents(palace)
    (home / "chat").unlink()
    query(palace, "DELETE FROM blocks")
    assert palace.maintenance.repair().lost == []
    assert contents(palace) == before


@every_format
def test_verify_compares_messages(palace, home, form):
    mined(palace, home / "chat", FORMATS[form](TURNS[:2]))
    assert palace.maintenance.verify().matching == 1
    query(palace, "UPDATE blocks SET plain = replace(plain, 'Floats', 'Boats.')")
    assert palace.maintenance.verify().different == [str(home / "chat")]
    (home / "chat").write_text(FORMATS[form](TURNS))
    assert palace.maintenance.verify().unsaved == [str(home / "chat")]


any_text = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from('\ud83d"\\{[\0'))


@pytest.mark.parametrize("form", JSON_FORMATS)
@settings(max_examples=12)
@given(st.lists(any_text.filter(bool), min_size=1, max_size=6))
def test_any_text_comes_back_as_it_was(tmp_path_factory, form, turns):
    folder = tmp_path_factory.mktemp("any")
    mined(palace := Palace(folder / "palace"), folder / "chat", FORMATS[form](turns))
    assert spoken(palace) == expected(turns)


@settings(max_examples=25)
@given(st.lists(st.lists(st.text("ab é\t*>:", min_size=1), min_size=1), min_size=2, max_size=6))
def test_any_lines_of_a_log_come_back_as_they_were(tmp_path_factory, lines):
    turns = ["\n".join(["first", *each, "last"]) for each in lines]
    folder = tmp_path_factory.mktemp("any")
    mined(palace := Palace(folder / "palace"), folder / "chat.md", chats.chat_log(turns))
    assert spoken(palace) == expected(turns)


@pytest.mark.parametrize(
    "build",
    [
        chats.codex,
        chats.gemini_log,
        lambda turns, name: [chats.chatgpt(turns, name)],
        lambda turns, name: [chats.claude_ai(turns, name)],
    ],
)
@settings(max_examples=30)
@given(st.data())
def test_no_odd_value_stops_the_next_session(tmp_path_factory, build, data):
    records = copy.deepcopy(build(TURNS[:2], "odd"))
    spots = list(places(records))
    for _ in range(3):
        holder, key = data.draw(st.sampled_from(spots))
        holder[key] = copy.deepcopy(data.draw(st.sampled_from(ODD)))
    folder = tmp_path_factory.mktemp("odd")
    (folder / "chat.jsonl").write_text(chats.lines([*records, *build(TURNS, "sound")]))
    palace = Palace(folder / "palace")
    palace.mine(folder / "chat.jsonl", embed=False)
    assert spoken(palace, chats.named("sound")) == expected(TURNS)
    assert all(clock.parse(each.started) is not None for each in palace.sessions())
    assert_sound(palace)
