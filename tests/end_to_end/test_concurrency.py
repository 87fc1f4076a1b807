import os
import random
import signal
import subprocess
import time

import pytest

from mempalace import Palace
from mempalace.core import processes
from mempalace.core.locks import MineAlreadyRunningError, mine_palace_lock
from tests.support.inspecting import archived, assert_sound, drawers_by_id, query, said
from tests.support.running import (
    MEMPALACE,
    finish_hook,
    hook,
    payload,
    run,
    start_hook,
    wait_for_background,
    wait_until,
)


def stop_together(sessions):
    running = [start_hook("stop", "") for _ in sessions]
    for process, session in zip(running, sessions, strict=True):
        process.stdin.write(payload(session))
        process.stdin.flush()
    return [finish_hook(process) for process in running]


def test_eight_sessions_stopping_at_once_are_all_saved(palace, new_session):
    sessions = [new_session(f"/work/{number % 3}/app") for number in range(8)]
    for turn in range(1, 4):  # the first also races to create the ledger
        assert stop_together([session.exchanges(4) for session in sessions]) == [{}] * 8
        assert [len(said(palace, session)) for session in sessions] == [8 * turn] * 8
    assert len(palace.status().wings) == 3
    assert_sound(palace)


def test_many_savers_of_one_session_double_nothing(palace, session):
    session.exchanges(1500).spill("seq", "1\n" * 3000)
    mines = [subprocess.Popen([*MEMPALACE, "mine", "-q", "--no-embed"]) for _ in range(4)]
    assert [process.wait(120) for process in mines] == [0] * 4
    assert palace.status().messages == 3002
    assert archived(palace, session.path) == session.path.read_bytes()
    assert len(query(palace, "SELECT id FROM sources")) == 2


@pytest.mark.parametrize("phase", ["saving", "embedding"])
def test_a_stop_during_a_long_mine_does_not_wait_for_it(model, palace, new_session, phase):
    long = new_session().exchanges(30_000 if phase == "saving" else 4000)
    mine = subprocess.Popen([*MEMPALACE, "mine", "-q", long.path])
    try:
        wait_until(lambda: palace.status().model if phase == "embedding" else palace.sessions())
        session = new_session().exchange("Meanwhile, a walrus")
        assert hook("stop", session) == {}
        assert palace.search("walrus", keyword=True)[0].session_id == session.session
        status = palace.status()
        assert status.unembedded > 1 if phase == "embedding" else status.messages < 60_000
    finally:
        mine.kill()
        mine.wait()


def test_kill_9_loses_and_doubles_nothing(model, palace, session, home):
    chance, killed = random.Random(7), 0
    reach = {True: 0.2, False: 1.2}  # seconds, for a hook and for a mine
    for turn in range(30):
        session.exchanges(20, f"turn {turn}").bash("ls", "file name\n" * 10_000)
        before = palace.status().messages
        if turn % 3:
            process = start_hook("stop", payload(session, session_id="x"))
        else:
            process = subprocess.Popen([*MEMPALACE, "mine", "-q"])
        with process:
            time.sleep(chance.uniform(0.2, 1) * reach[bool(turn % 3)])
            process.kill()
        killed += process.returncode == -signal.SIGKILL
        reach[bool(turn % 3)] *= 1.1 if process.returncode else 0.6  # aim inside its run
        assert palace.status().messages >= before
    wait_until(lambda: not palace.mine().unembedded)

    reference = Palace(home / "reference")
    reference.mine(embed=False)
    reference.compress()
    assert killed >= 10
    assert palace.session(session.session) == reference.session(session.session)
    assert drawers_by_id(palace) == drawers_by_id(reference)
    assert archived(palace, session.path) == session.path.read_bytes()
    assert query(palace, "SELECT sum(length(drawers)) / 8 FROM vector_blocks") == [(600,)]
    assert_sound(palace)


def test_ctrl_c_ends_a_mine_cleanly(palace, session):
    session.exchanges(20_000)
    mine = subprocess.Popen(
        [*MEMPALACE, "mine", "--no-embed"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(palace.sessions)
    mine.send_signal(signal.SIGINT)
    assert mine.communicate()[1].decode().strip().startswith("Interrupted.")
    assert mine.returncode == 130
    run("mine", "--no-embed")
    assert palace.status().messages == 40_000


def test_a_second_mine_saves_its_text_and_exits_cleanly(palace, session):
    session.exchanges(1)
    with mine_palace_lock(palace.path):
        output = run("mine").stdout
        assert run("mine", "--quiet").stdout == ""
    assert f"another `mine` is already running against {palace.path} — exiting cleanly." in output
    assert len(said(palace, session)) == 2


def test_the_lock_is_keyed_by_the_resolved_path(home):
    (home / "link").symlink_to(home / "one")
    with mine_palace_lock(home / "one"), mine_palace_lock(home / "two"):  # noqa: SIM117
        with pytest.raises(MineAlreadyRunningError), mine_palace_lock(home / "link"):
            pass


def test_the_holder_looks_for_new_work_as_it_lets_go(model, palace, session, monkeypatch):
    from mempalace.vectors.indexer import Indexer

    drain, late = Indexer.drain, [session.exchanges(1)]

    def drain_and_be_overtaken(self, deadline):
        drain(self, deadline)
        if late:
            assert "already running" in run("mine", late.pop().exchanges(1).path).stdout

    monkeypatch.setattr(Indexer, "drain", drain_and_be_overtaken)
    assert palace.mine().embedded == 2


def test_only_one_detached_mine_runs_and_it_serves_every_request(palace, new_session, monkeypatch):
    slot = processes.claim_background_slot(palace.config)
    sessions = [new_session().exchanges(1) for _ in range(3)]
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)
        for session in sessions:
            processes.mine_in_background(palace.config, str(session.path))
    os.close(slot)
    processes.mine_in_background(palace.config)
    wait_for_background(palace.path)
    assert len(palace.sessions()) == 3
    assert processes.request_files(palace.config) == []


def test_a_request_that_a_power_cut_emptied_is_still_served(palace, session):
    slot = processes.claim_background_slot(palace.config)
    processes.mine_in_background(palace.config, str(session.exchanges(1).path))
    os.close(slot)
    (request,) = processes.request_files(palace.config)
    os.truncate(request, 0)
    processes.mine_in_background(palace.config)
    wait_for_background(palace.path)
    assert len(palace.sessions()) == 1
