"""Each exchange of real sessions gets a marker in all its text, and is forgotten in turn."""

import json
import re
from dataclasses import replace

import pytest

from mempalace.masking.masker import may_be_same_text
from tests.support.inspecting import assert_sound, every_byte, query
from tests.support.transcripts import line

# What ties records together, or picks their kind.
_OUTLINE = re.compile(
    r"(?i).*(?:id|type)|role|name|model|timestamp|cwd|gitBranch|operation|reason|commandMode|kind"
    r"|promptSource|entrypoint|prUrl"
)
_PROMPT = re.compile(r'"role": ?"user", ?"content": ?"[^<]')
_OPENERS = """SELECT m.uuid, min(d.name) FROM drawers d JOIN messages m ON m.id = d.exchange
              JOIN threads t ON t.id = d.thread AND t.agent = '' GROUP BY m.id"""


def marked(value, marker, key=""):
    if isinstance(value, dict):
        return {key: marked(child, marker, key) for key, child in value.items()}
    if isinstance(value, list):
        return [marked(child, marker, key) for child in value]
    is_text = isinstance(value, str) and value and not _OUTLINE.fullmatch(key)
    return f"{value} {marker}" if is_text and not value.startswith(("<", "[")) else value


def messages(palace, session):
    return [replace(each, drawer_id="") for each in palace.session(session).messages]


@pytest.mark.parametrize("project", [0, 1])
def test_each_exchange_of_a_real_session(palace, samples, home, project):
    folder = sorted((samples / "coding").glob("*/transcripts"))[project]
    fitting = (path for path in sorted(folder.rglob("*.jsonl")) if path.stat().st_size < 900_000)
    original = max(fitting, key=lambda path: len(_PROMPT.findall(path.read_text())))
    (plain := type(palace)(home / "plain")).mine(original, embed=False)
    openers, number, lines = dict(query(plain, _OPENERS)), 0, []
    for record in map(json.loads, original.read_bytes().splitlines()):
        number += record.get("uuid") in openers
        lines.append(line(marked(record, f"zanzibar{number}x") if number else record))
    (path := home / original.name).write_bytes(b"".join(lines))
    palace.mine(path, embed=False)
    palace.transfer.export(export := home / "before.jsonl")
    (session,) = (each.session_id for each in palace.sessions())
    assert number >= 3

    for turn, uuid in enumerate(openers, 1):
        before, marker = messages(palace, session), f"zanzibar{turn}x"
        assert marker.encode() in every_byte(palace)
        gone = palace.forget(dict(query(palace, _OPENERS))[uuid], exchange=True)
        fork = home / f"fork-{turn}.jsonl"
        fork.write_bytes(path.read_bytes().replace(session.encode(), fork.stem.encode()))
        palace.mine(path, fork, embed=False)
        palace.transfer.import_from(export, embed=False)
        palace.maintenance.repair()
        assert marker.encode() not in every_byte(palace)
        if gone.messages < len(before):
            after = messages(palace, session)
            kept = [each for each in before if each.uuid in {other.uuid for other in after}]
            for now, then in zip(after, kept, strict=True):
                is_copy = now.role == "summary" and may_be_same_text(now.text, then.text)
                assert now == (replace(then, text=now.text) if is_copy else then)
            assert len(after) == len(before) - gone.messages
            palace.maintenance.restore(session, to=home / f"back-{turn}")
            assert marker not in (home / f"back-{turn}/{session}.jsonl").read_text()
    assert_sound(palace)
