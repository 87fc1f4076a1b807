"""A pause goes by what was written while it lasted, whatever the clock says."""

import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from mempalace.screen.pauses import Pauses
from tests.support import chats
from tests.support.inspecting import every_byte, said
from tests.support.running import hook, run
from tests.support.transcripts import Transcript

MARKER = "zanzibar"
SKEWS = [-400_000, -5, 0, 5, 400_000]  # minutes


def at(session, minutes):
    session.time = datetime.now(UTC) + timedelta(minutes=minutes)
    return session


def write_pauses(home, *pauses):
    (home / ".mempalace").mkdir(exist_ok=True)
    (home / ".mempalace/pauses.json").write_text(json.dumps({"pauses": pauses}))


@pytest.mark.parametrize("saves_meanwhile", [True, False])
@pytest.mark.parametrize("skew", SKEWS)
def test_only_the_paused_talk_stays_out(palace, new_session, skew, saves_meanwhile):
    session = at(new_session(), -skew).exchange("Before", "Yes")
    idle = at(new_session(), -skew).exchange("Idle", "Quite")
    palace.pause()
    at(session, skew).exchange(MARKER, MARKER).subagent().user(MARKER)
    at(new_session("/work/new"), skew).exchange(MARKER)
    if saves_meanwhile:
        palace.mine(embed=False)
    palace.unpause()
    at(session, skew).exchange("After", "Again").fork().exchange("Forked")
    palace.mine(embed=False)

    assert said(palace, session) == ["Before", "Yes", "After", "Again"]
    assert said(palace, idle) == ["Idle", "Quite"]
    assert MARKER.encode() not in every_byte(palace)
    run("verify")


def test_later_talk_that_is_dated_within_the_pause_is_saved(palace, new_session, home):
    session = new_session(start=None).exchange("Before", "Yes")
    palace.pause()
    session.prompt(MARKER)
    late = session.reply_record(MARKER)
    palace.unpause()
    (pause,) = json.loads((home / ".mempalace/pauses.json").read_text())["pauses"]
    write_pauses(home, pause | {"end": "2999-01-01T00:00:00Z"})  # the clock had jumped ahead
    session.write(late).exchange("After", "Again")
    other = new_session(start=None).exchange("New", "Indeed")
    palace.mine(embed=False)
    assert said(palace, session) == ["Before", "Yes", "After", "Again"]
    assert said(palace, other) == ["New", "Indeed"]


def test_a_saved_transcript_is_watched_wherever_it_lies(palace, home):
    session = Transcript("", path=home / "talks/a.jsonl").exchange("Saved", "Yes")
    palace.mine(session.path, embed=False)
    session.exchange("Unsaved", "Too")
    run("pause")
    hook("stop", session.exchange(MARKER))
    hook("stop", Transcript("", path=home / "talks/b.jsonl").exchange(MARKER))
    assert said(palace, session) == ["Saved", "Yes", "Unsaved", "Too"]
    assert MARKER.encode() not in every_byte(palace)


def test_a_fork_or_a_move_during_a_pause_costs_no_earlier_talk(palace, new_session):
    session, moved = new_session().exchange("Before", "Yes"), new_session().exchange("Moved", "So")
    palace.pause()
    session.fork().exchange(MARKER)
    (folder := moved.path.parent.with_name("-work-elsewhere")).mkdir()
    moved.path = moved.path.rename(folder / moved.path.name)
    moved.exchange(MARKER)
    palace.unpause()
    palace.mine(embed=False)
    assert (said(palace, session), said(palace, moved)) == (["Before", "Yes"], ["Moved", "So"])
    assert MARKER.encode() not in every_byte(palace)


@pytest.mark.parametrize("has_only_times", [True, False])
@pytest.mark.parametrize(
    ("kind", "key"), [("custom-title", "customTitle"), ("ai-title", "aiTitle")]
)
def test_a_title_from_a_pause_stays_out(palace, session, home, kind, key, has_only_times):
    session.unchained(kind, **{key: "Pumps"}).exchange("Before")
    palace.pause()
    session.unchained(kind, **{key: "Pumps"}).unchained(kind, **{key: MARKER})
    palace.unpause()
    if has_only_times:
        write_pauses(home, {"start": "2026-03-02T13:00:00Z", "end": "2026-03-02T14:00:00Z"})
    at(session, 0).exchange("After").unchained(kind, **{key: MARKER}).exchange("More")
    palace.mine(embed=False)
    assert [each.title for each in palace.sessions()] == ["Pumps"]
    assert MARKER.encode() not in every_byte(palace)


def test_a_pause_of_only_times_still_holds(palace, session, home):
    write_pauses(home, {"start": "2026-03-02T12:00:03Z", "end": None})
    session.exchange("Before", "Yes").exchange(MARKER)
    assert palace.unpause()
    at(session, 1).exchange("After", "Again")
    palace.mine(embed=False)
    assert said(palace, session) == ["Before", "Yes", "After", "Again"]


def test_another_agents_log_is_watched(configure, home):
    (log := home / "codex/2026/r.jsonl").parent.mkdir(parents=True)
    palace, turns = configure(also_mine=["~/codex"]), ["Before", "Yes", MARKER, MARKER, "After"]

    def write(count):
        lines = [*chats.codex([]), *chats.codex_turns(turns[:count])]
        log.write_text(chats.lines(each for each in lines if "task_complete" not in str(each)))

    write(2)
    palace.pause()
    write(4)
    palace.unpause()
    write(5)
    palace.mine(embed=False)
    assert [text for _, text, _ in chats.spoken(palace)] == ["Before", "Yes", "After"]
    assert MARKER.encode() not in every_byte(palace)


def test_a_side_file_is_known_whatever_its_time(palace, session):
    def covered():
        files = (session.side_folder / "tool-results").iterdir()
        pauses = Pauses(palace.config.home)
        return [path.name for path in files if pauses.covers_file(str(path), path.stat())]

    session.spill("cat", "open", "before.txt")
    os.utime(session.side_folder / "tool-results/before.txt", (1e9, 1e9))
    palace.pause()
    session.spill("cat", MARKER, "during.txt")
    os.utime(session.side_folder / "tool-results/during.txt", (1e9, 1e9))
    assert covered() == ["during.txt"]
    palace.unpause()
    assert covered() == ["during.txt"]


def test_a_broken_config_does_not_stand_in_the_way(palace, home):
    (home / ".mempalace").mkdir()
    (home / ".mempalace/config.json").write_text("{oops")
    assert palace.pause() and palace.unpause()
