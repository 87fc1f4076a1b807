"""Recordings of the other agents' real clients, which are not distributed."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.inspecting import assert_sound, said

BASIC = [
    "Why does the check fail? Fix the port.",
    "The port was wrong; it is now 8443.",
    "Which port did we settle on?",
    "We settled on 8443.",
]


def mined(recording, palace, home):
    """Each recording mirrors a home, without the leading dots."""
    for folder in filter(lambda path: path.is_dir(), recording.iterdir()):
        shutil.copytree(folder, home / f".{folder.name}")
    if (dump := recording / "opencode.sql").exists():
        (path := home / ".local/share/opencode/opencode.db").parent.mkdir(parents=True)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(dump.read_text())
    report = palace.mine(embed=False)
    assert not (report.failed or report.skipped or report.unknown_records)
    sessions = [palace.session(each.session_id) for each in palace.sessions()]
    assert not [m for each in sessions for m in each.messages if "MARKER-AT" in m.text]
    assert {each.wing for each in sessions} == {"project"}
    assert_sound(palace)
    return sessions


@pytest.mark.parametrize("name", "codex gemini opencode opencode2 copilot qwen pi".split())  # noqa: SIM905
def test_two_turns_with_a_failed_command_and_an_edit(samples, name, palace, home):
    (session,) = mined(samples / "agents" / name / "basic", palace, home)
    assert said(palace, session.session_id) == BASIC
    work = palace.work(session.session_id)
    assert (work.calls[0].outcome, work.calls[0].exit_code) == ("failed", 3)
    assert ["+port = 8443" in edit.patch for edit in work.edits] == [True]


@pytest.mark.parametrize("name", ["codex", "gemini", "opencode"])
def test_a_subagent_and_a_compaction(samples, name, palace, home):
    (recording,) = (samples / "agents" / name).glob("*compaction")
    sessions = mined(recording, palace, home)
    (session,) = [each for each in sessions if said(palace, each.session_id, "subagent_prompt")]
    prompts = said(palace, session.session_id, "user")
    assert len(prompts) == len({*prompts}) and "config file" not in session.title
    (summary,) = [text for each in sessions for text in said(palace, each.session_id, "summary")]
    replies = [text for each in sessions for text in said(palace, each.session_id, "assistant")]
    assert not [reply for reply in replies if summary.endswith(f"\n{reply}")]
