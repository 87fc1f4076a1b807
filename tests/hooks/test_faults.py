"""Whatever goes wrong, a hook exits 0 with one JSON object, and a later save makes up for it."""

import os
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from mempalace.core import processes
from mempalace.jobs import background
from tests.support.inspecting import assert_sound, said
from tests.support.running import (
    MEMPALACE,
    decision,
    finish_hook,
    hook,
    missing,
    payload,
    run,
    start_hook,
    wait_for_background,
)

HOOKS = ["stop", "precompact", "session-start", "session-end"]
every_hook = pytest.mark.parametrize("name", HOOKS)


def ledger_of(palace):
    return Path(palace.path) / "palace.sqlite3"


@every_hook
def test_useless_stdin(name):
    inputs = [b"", b"{oops", b"[1]", b"null", b"\xff\xfe}", b'{"a":' * 50_000 + b"}", b"{}"]
    inputs += [b'{"transcript_path": 7, "cwd": []}', b'{"transcript_path": "\\u0000\\ud800"}']
    inputs += [b'{"transcript_path": "/"}', b'{"transcript_path": "/dev/zero"}']
    for data in inputs:
        output = subprocess.check_output([*MEMPALACE, "hook", name], input=data, timeout=60)
        assert decision(output) == {}, data[:40]


@every_hook
def test_stdin_that_never_closes(palace, session, name):
    assert finish_hook(start_hook(name, "")) == {}
    assert finish_hook(start_hook(name, '{"transcript_path": ')) == {}
    finish_hook(start_hook(name, payload(session.exchanges(1))))
    wait_for_background(palace.path)
    assert len(said(palace, session)) == 2


@every_hook
def test_a_missing_transcript(session, name):
    session.path.unlink()
    assert hook(name, session) == {}


def test_an_unknown_hook_never_exits_2(session):
    for arguments in (["nonsense"], [], ["run", "--hook"], ["stop", "--harness", "other"]):
        decision(run("hook", *arguments, input=payload(session)).stdout)


def test_awkward_characters_and_a_half_written_line(palace, new_session, home):
    session = new_session(home / "a b?#%'é")
    text = "nul\0 lone\udc80 \u2028 \x1b[31m 🧾"
    session.exchange(text, text).write(b'{"type": "assist')
    env = {"LC_ALL": "C", "MEMPALACE_PALACE_PATH": str(home / "my palace?#%41")}
    assert hook("stop", session, env, last_assistant_message=text) == {}
    assert said(type(palace)(home / "my palace?#%41"), session) == [text, text]


@pytest.mark.parametrize("start", [0, 4096 * 3], ids=["header", "pages"])
def test_a_damaged_ledger_is_left_untouched_and_reported_once(palace, session, start):
    hook("stop", session.exchanges(3))
    data = ledger_of(palace).read_bytes()
    damaged = data[:start] + b"\xa5" * (len(data) - start)
    ledger_of(palace).write_bytes(damaged)
    session.exchanges(1)

    assert "is damaged" in hook("stop", session)["systemMessage"]
    assert [hook(name, session) for name in HOOKS * 2] == [{}] * 8
    assert ledger_of(palace).read_bytes() == damaged
    assert "mempalace repair" in run("mine", status=1).stderr
    ledger_of(palace).unlink()
    assert hook("stop", session) == {}
    assert len(said(palace, session)) == 8


def test_a_newer_format_is_refused_untouched(palace, session):
    hook("stop", session.exchanges(1))
    with closing(sqlite3.connect(ledger_of(palace))) as ledger:
        ledger.execute("PRAGMA user_version = 999")
    before = ledger_of(palace).read_bytes()
    assert "upgrade mempalace" in hook("stop", session.exchanges(1))["systemMessage"]
    assert "upgrade mempalace" in run("search", "x", status=1).stderr
    assert ledger_of(palace).read_bytes() == before


def test_an_unwritable_home_is_reported_once(session, home):
    (home / ".mempalace").touch()
    assert "could not save" in hook("stop", session.exchanges(1))["systemMessage"]
    assert [hook(name, session) for name in HOOKS] == [{}] * 4


def test_a_failure_in_a_silent_hook_is_told_by_the_next_that_can_speak(session, configure, home):
    (home / "file").touch()
    configure(palace_path=str(home / "file"))
    assert hook("precompact", session.exchanges(1)) == {}
    session.path.unlink()
    assert "could not save" in hook("stop", session)["systemMessage"]


@every_hook
def test_writes_that_fail(palace, session, name):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    hook("stop", session.exchanges(1))
    session.exchanges(5)
    decision(run("hook", name, input=payload(session), preexec_fn=limit).stdout)
    wait_for_background(palace.path)
    assert len(said(palace, session)) == 2
    hook("stop", session)
    assert len(said(palace, session)) == 12
    assert_sound(palace)


def test_a_full_disk(session, home):
    """A real one: a small tmpfs, in a mount namespace of its own."""
    unshare = ["unshare", "-m" if os.geteuid() == 0 else "-rm"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"]).returncode:
        missing("this system cannot make a mount namespace")
    session.exchanges(1)
    (home / "payload").write_text(payload(session))
    (home / "first").write_bytes(session.path.read_bytes())
    (home / "second").write_bytes(session.exchanges(5).path.read_bytes())
    script = """
        set -e; transcript=$1; shift
        mkdir .mempalace; mount -t tmpfs -o size=2m tmpfs .mempalace
        cat first > "$transcript"; "$@" hook stop < payload
        cat /dev/zero > .mempalace/filler 2>/dev/null || true
        cat second > "$transcript"
        for name in stop stop precompact session-end session-start
        do "$@" hook $name < payload; done
        rm .mempalace/filler; "$@" hook stop < payload; "$@" status
    """
    command = [*unshare, "sh", "-c", script, "sh", session.path, *MEMPALACE]
    lines = subprocess.check_output(command, text=True).splitlines()
    first, failed, *later = map(decision, lines[:7])
    assert "free space" in failed["systemMessage"]
    assert [first, *later] == [{}] * 6
    assert "12 messages" in "".join(lines[7:])


@pytest.mark.parametrize("name", ["stop", "precompact"])
def test_a_hung_child_is_killed_and_reported(palace, session, home, name):
    (home / "sitecustomize.py").write_text(
        "import os, sys, time\n"
        "if 'mempalace.jobs' in sys.orig_argv:\n"
        f"    open({str(home / 'pid')!r}, 'w').write(str(os.getpid()))\n"
        "    time.sleep(600)\n"
    )
    env = {"PYTHONPATH": str(home), "MEMPAL_MINE_TIMEOUT": "2", "MEMPAL_SAVE_INTERVAL": "1"}
    answers = [hook(name, session.exchanges(1), env), hook("stop", session, env)]

    assert len(said(palace, session)) == 2
    (told,) = filter(None, answers)
    assert "took over 2 s" in told["systemMessage"]
    with pytest.raises(ProcessLookupError):
        os.kill(int((home / "pid").read_text()), 0)


def test_a_busy_ledger_leaves_the_text_to_the_next_save(palace, session):
    hook("stop", session.exchanges(1))
    with closing(sqlite3.connect(ledger_of(palace))) as holder:
        holder.execute("BEGIN IMMEDIATE")
        assert hook("stop", session.exchanges(1)) == {}
        assert len(said(palace, session)) == 2
        assert hook("session-end", session) == {}
    wait_for_background(palace.path)
    assert len(said(palace, session)) == 4


def test_a_background_mine_that_fails_is_told_by_the_next_hook(palace, session, monkeypatch):
    monkeypatch.setattr(background, "reread", lambda *_: 1 / 0)
    slot = processes.claim_background_slot(palace.config)
    assert background.run(palace.path, slot) == 1
    os.close(slot)
    assert "background mine failed" in hook("stop", session.exchanges(1))["systemMessage"]
