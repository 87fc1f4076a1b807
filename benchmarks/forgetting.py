"""Times forgetting one exchange in a large palace, beside an earlier release if one is given."""

import argparse
import shutil
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks.large_palace import palace_of
from benchmarks.scratch import scratch_home


def seconds_to_forget(command, palace, drawer):
    """Each exchange there is one drawer, so a release with no --exchange deletes the same."""
    with closing(sqlite3.connect(Path(palace) / "palace.sqlite3")) as ledger:
        query = "SELECT name FROM drawers WHERE id >= ? ORDER BY id"
        (name,) = ledger.execute(query, (drawer,)).fetchone()
    start = time.perf_counter()
    arguments = [*command, "forget", name, "--yes", "--palace", palace]
    subprocess.run(arguments, check=True, capture_output=True, cwd=Path.home())
    returned = time.perf_counter() - start
    with closing(sqlite3.connect(Path(palace) / "palace.sqlite3", timeout=60)) as ledger:
        while ledger.execute("SELECT 1 FROM purges").fetchall():
            time.sleep(0.1)
    return returned, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--drawers", type=int, default=500_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder in which the palace outlives the run")
    parser.add_argument("--earlier", nargs=2, metavar=("COMMAND", "PALACE"), help="as it built it")
    options = parser.parse_args()
    with scratch_home() as home:
        ours = palace_of(options.drawers, home, options.keep).path
        sides = {"now": ([sys.executable, "-m", "mempalace"], ours)}
        if options.earlier:
            command, palace = options.earlier
            sides["earlier"] = [command], shutil.copytree(palace, home / "earlier")
        times = {name: [] for name in sides}
        for run in range(options.runs):
            drawer = options.drawers * (run + 1) // (options.runs + 1)
            for name, side in sides.items():
                times[name].append(seconds_to_forget(*side, drawer))
    for name, runs in times.items():
        returned, cleared = map(statistics.median, zip(*runs, strict=True))
        print(f"{name}: returns after {returned:.2f} s, and all is cleared after {cleared:.1f} s")


if __name__ == "__main__":
    main()
