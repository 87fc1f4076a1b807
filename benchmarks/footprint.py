"""Each command's peak memory and time on a copy of a 500,000-drawer palace."""

import argparse
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from benchmarks.large_palace import palace_of
from benchmarks.scale import measured, peak_megabytes
from benchmarks.scratch import scratch_home
from mempalace import Palace


def report(command, label=None):
    start = time.perf_counter()
    process = measured("-m", "mempalace", *command.split())
    megabytes = peak_megabytes(process)
    print(
        f"{label or command:<32}{megabytes:>5.0f} MB{time.perf_counter() - start:>8.1f} s",
        flush=True,
    )


def ruin_a_page_of_text(palace):
    path = Path(palace.path) / "palace.sqlite3"
    with closing(sqlite3.connect(path)) as ledger:
        query = "SELECT pageno FROM dbstat WHERE name = 'blocks' AND pagetype = 'leaf'"
        (page,) = ledger.execute(query).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the palace between runs")
    arguments = parser.parse_args()
    with scratch_home() as home:
        os.environ["MEMPALACE_BACKEND"] = "exact"
        palace_of(500_000, home, arguments.keep).maintenance.backup(Palace().path)
        session = Palace().sessions(limit=1)[0].session_id
        for command in (
            *("install --no-backfill", "status", "sessions", "search river", "rooms", "add note"),
            *("graph traverse general", "wake-up --wing project-1", "mine", "doctor", "verify"),
            *("backup", "compact", "repair"),
        ):
            report(command)
        for command in ("show", "restore", "forget --yes"):
            report(f"{command} {session}", command)
        report("clean --wing project-1 --yes")
        ruin_a_page_of_text(Palace())
        os.environ |= {"HF_HOME": str(home), "HF_HUB_OFFLINE": "1"}  # embedding would take hours
        report("repair", "repair, damaged, not embedding")
        report("nuke --yes")


if __name__ == "__main__":
    main()
