"""Messages of tool traffic share compressed blocks, and an index that has no positions."""

import re
import sys

import pytest

from mempalace.search.matching import phrase
from mempalace.store import blocks, keywords
from mempalace.store.opening import open_for_reading, open_for_writing
from tests.support.inspecting import assert_sound, drawers_by_id, every_byte, query, said
from tests.support.running import ROOT


def test_forgetting_rewrites_a_shared_block_and_its_other_messages_stay(palace, session):
    outputs = [f"the {animal} is loose\n" * 90 for animal in ("heron", "marmot", "walrus")]
    for number, output in enumerate(outputs):
        session.prompt(f"Step {number}").bash("make", output)
    palace.mine(embed=False)
    assert query(palace, "SELECT count(*) FROM blocks WHERE plain IS NULL") == [(1,)]
    kept = {name: text for name, text in drawers_by_id(palace).items() if "heron" in text}
    palace.forget(palace.search("marmot", keyword=True)[0].id)
    assert said(palace, session, "tool_result") == outputs[::2]
    assert kept.items() < drawers_by_id(palace).items()
    assert b"marmot" not in every_byte(palace)
    assert_sound(palace)


def test_a_message_that_is_longer_than_a_block_reads_back_whole(palace, session):
    text = "".join(f"line {number} of 日本\n" for number in range(20_000))
    palace.mine(session.exchange(text).bash("make", text).path, embed=False)
    assert query(palace, "SELECT count(*) FROM blocks WHERE plain IS NULL") == [(3,)]
    assert said(palace, session, "user", "tool_result") == [text, text]


def test_a_block_that_was_rolled_back_is_not_read_from_the_cache(palace):
    with open_for_writing(palace.config) as ledger, open_for_writing(palace.config) as other:
        with pytest.raises(KeyError), ledger.writing():
            undone = write_block(ledger, "undone")
            raise KeyError
        with other.writing():
            assert write_block(other, "kept") == undone
        assert blocks.read(ledger, undone) == "kept"


def write_block(ledger, text):
    writer = blocks.BlockWriter(ledger)
    block, _ = writer.add(1, 1, text, is_compressed=True)
    writer.flush()
    return block


def test_the_query_in_the_manual_gives_each_drawer_of_speech(palace, session):
    palace.mine(session.exchange("Why é? " * 150, "Because.").bash("make", "ok").path, embed=False)
    (documented,) = re.findall(r'"(SELECT .*)"', (ROOT / "docs/storage.md").read_text())
    found = dict(query(palace, documented))
    assert len(found) == 2 and found.items() < drawers_by_id(palace).items()


@pytest.mark.parametrize(
    ("sought", "output"),
    [
        ('"connection pool exhausted"', "fatal: connection pool exhausted"),
        ("pool_exhausted_connection", "raise pool_exhausted_connection()"),
        ("exhausted/pool.connection", "wrote exhausted/pool.connection"),
        ('"連線池已滿"', "錯誤：連線池已滿"),
    ],
)
def test_an_exact_text_is_found_among_newer_output_with_the_same_words(
    palace, session, sought, output
):
    session.prompt("Run it.").bash("make", output)
    for number in range(400):
        decoy = f"exhausted {number} connection, a pool. 已滿 池已 線池 連線"
        session.prompt(f"Again {number}.").bash("make", decoy)
    palace.mine(embed=False)
    assert output in palace.search(sought, keyword=True)[0].text


def test_no_character_makes_a_phrase_that_the_light_index_refuses(palace, session):
    """It refuses a quoted string that it cuts into two words, so we must cut wherever it does."""
    palace.mine(session.bash("make", "ok").path, embed=False)
    characters = [chr(code) for code in range(1, sys.maxunicode) if chr(code).isprintable()]
    with open_for_reading(palace.path) as ledger:
        for first in range(0, len(characters), 200):
            words = [f"a{character}b" for character in characters[first : first + 200]]
            expression = " OR ".join(phrase([word]) for word in [*words, "ok"])
            count = "SELECT count(*) FROM tool_keywords WHERE tool_keywords MATCH ?"
            assert ledger.number(count, keywords.for_tool_traffic(expression)) == 1


def test_doctor_tells_output_that_repeats_itself_from_words_that_are_lost(palace, session):
    palace.mine(session.prompt("Build it.").bash("make", "heron " * 100).path, embed=False)
    assert "sound" in next(f.detail for f in palace.maintenance.doctor() if f.check == "ledger")
    ((drawer,),) = query(palace, "SELECT id FROM drawers WHERE kind = 'tool'")
    query(palace, "INSERT INTO tool_keywords (tool_keywords) VALUES ('delete-all')")
    query(palace, "INSERT INTO tool_keywords (rowid, words) VALUES (?, 'make')", drawer)
    assert "damaged" in next(f.detail for f in palace.maintenance.doctor() if f.check == "ledger")
