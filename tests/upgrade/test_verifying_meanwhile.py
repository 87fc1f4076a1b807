"""`verify` on a palace that an earlier reader filed, or that earlier rules masked."""

import json
import os

import pytest

from mempalace.agents import chatgpt
from tests.support import chats
from tests.support.every_agent import WRITERS
from tests.support.inspecting import query

CITED = "Take the ferry.\ue200cite\ue202turn0search0\ue201"


@pytest.fixture
def export(palace, home, monkeypatch):
    """Saved by a reader that left the marks of citations in."""
    (path := home / "conversations.json").write_text(json.dumps([chats.chatgpt(["How?", CITED])]))
    with monkeypatch.context() as patch:
        patch.setattr(chatgpt, "_as_shown", lambda reply, metadata: reply)
        palace.mine(path, embed=False)
    query(palace, "UPDATE sessions SET reader = 2")
    return path


def test_an_unchanged_file_matches_before_its_rereading_and_after(palace, export):
    assert palace.maintenance.verify().matching == 1
    assert palace.maintenance.reread() == 1
    assert palace.maintenance.verify().matching == 1


def test_other_words_in_the_file_are_reported_meanwhile(palace, export):
    before = export.stat()
    export.write_text(export.read_text().replace("ferry", "train"))
    assert palace.maintenance.verify().unsaved == [str(export)]
    os.utime(export, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert palace.maintenance.verify().different == [str(export)]


def test_damage_is_reported_meanwhile(palace, export):
    query(palace, "UPDATE archive SET data = x'00'")
    assert palace.maintenance.verify().damaged == [str(export)]


@pytest.mark.parametrize("writer", WRITERS)
def test_rules_that_mask_more_than_before_make_no_difference(writer, configure):
    words = f"Use <private>ours</private> and ghp_{'a1B2c3D4e5' * 3}abcdef for it."
    writer().exchange(words, words)
    configure(mask_secrets=False).mine(embed=False)
    report = configure().maintenance.verify()
    assert report.matching and not (report.different or report.unsaved)
