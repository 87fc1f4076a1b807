"""What the ledger asks of SQLite and of its disk."""

import os
import shlex
import sqlite3
import subprocess
from contextlib import closing

import pytest

from mempalace import Palace, PalaceError
from mempalace.store import connection
from mempalace.store.opening import open_for_reading, open_for_writing
from tests.support.running import MEMPALACE, missing


def test_the_wal_is_checkpointed_only_while_nobody_can_write(palace):
    could_write, sizes = [], []

    def watch(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(ledger.path, timeout=0)) as other:
                try:
                    other.execute("BEGIN IMMEDIATE")
                    could_write.append(True)
                except sqlite3.OperationalError:
                    could_write.append(False)

    with open_for_writing(palace.config) as ledger, open_for_reading(palace.path) as reader:
        for each in (ledger, reader):
            assert [each.number(f"PRAGMA {n}") for n in ("wal_autocheckpoint", "fullfsync")] == [
                0,
                1,
            ]
        ledger.execute("CREATE TABLE filler (data)")
        ledger.set_trace_callback(watch)
        for _ in range(40):
            with ledger.writing():
                ledger.execute("INSERT INTO filler VALUES (zeroblob(500000))")
            sizes.append(os.path.getsize(f"{ledger.path}-wal"))
    assert could_write == [False] * 5
    assert max(sizes) < 5_000_000


def test_an_sqlite_that_is_too_old_is_refused_before_anything_is_installed(monkeypatch):
    monkeypatch.setattr(connection.sqlite3, "sqlite_version", "3.31.1")
    with pytest.raises(PalaceError, match=r"has SQLite 3\.31\.1, and mempalace needs 3\.34"):
        Palace.setup(None, None).plan_install(None, False, True)


def test_a_palace_on_a_full_disk_can_be_searched_and_backed_up(palace, session, home):
    session.exchange("The walrus?")
    os.makedirs(palace.path)
    unshare, folder = ["unshare", "-m" if os.geteuid() == 0 else "-rm"], shlex.quote(palace.path)
    mount, command = f"mount -t tmpfs -o size=2m tmpfs {folder}", shlex.join(MEMPALACE)
    if subprocess.run(shlex.join([*unshare, "sh", "-c", mount]), shell=True).returncode:
        missing("this needs a private mount namespace")
    script = f"""{mount}; {command} mine -q --no-embed; ! cat /dev/zero > {folder}/fill
                 {command} search --keyword walrus; {command} backup copy"""
    assert b"The walrus?" in subprocess.check_output([*unshare, "sh", "-ec", script])
    assert Palace(home / "copy").search("walrus", keyword=True)
