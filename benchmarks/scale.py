"""Search time and memory at 5,000, 50,000 and 500,000 drawers, beside sqlite-vec's scan alone.

Needs the `bench` extra. sqlite-vec gets the same int8 vectors, in a file that is already cached.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median, quantiles

import apsw
import sqlite_vec

from benchmarks.large_palace import Language, palace_of
from benchmarks.scratch import scratch_home
from mempalace.store import vectors
from mempalace.store.opening import open_for_reading

QUERIES = 60
# Run in a process of its own, so that its memory is the search's alone.
WORKER = """
import json, sys, time
from mempalace import Palace
palace = Palace(sys.argv[1])
for line in sys.stdin:
    start = time.perf_counter()
    hits = palace.search(**json.loads(line))
    assert hits and not hits.notes
    print(time.perf_counter() - start, flush=True)
"""
# A child's peak memory starts at its parent's, so a small parent does the measuring.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""


def peer_scan(palace, path):
    """A function that times one query on sqlite-vec."""
    path.unlink(missing_ok=True)
    peer = apsw.Connection(str(path))
    peer.enable_load_extension(True)
    peer.load_extension(sqlite_vec.loadable_path())
    peer.execute("CREATE VIRTUAL TABLE v USING vec0 (e int8[384] distance_metric=cosine)")
    with open_for_reading(palace.path) as ledger, peer:
        for block in vectors.blocks(ledger, vectors.spaces(ledger)[0].id):
            rows = [(block.codes[n : n + 384],) for n in range(0, len(block.codes), 384)]
            peer.executemany("INSERT INTO v (e) VALUES (vec_int8(?))", rows)

    def scan():
        start = time.perf_counter()
        peer.execute("SELECT rowid FROM v WHERE e MATCH vec_int8(?) AND k = 10", rows[0]).fetchall()
        return time.perf_counter() - start

    return scan


def measured(*command):
    command = [sys.executable, "-c", MEASURED, sys.executable, *command]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def peak_megabytes(process):
    return int(process.communicate()[0].split()[-1]) / 1e6


def report(palace, language, scan):
    worker = measured("-c", WORKER, palace.path)

    def ask(**arguments):
        print(json.dumps(arguments), file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    queries = [" ".join(language.draw(4 + n % 9)) for n in range(QUERIES)]
    for query in queries[:3]:
        ask(query=query)
        time.sleep(2)  # an index opens in the background
    warm, peer = zip(*((ask(query=query), scan()) for query in queries), strict=True)
    in_wing = median(ask(query=query, wing="project-1") for query in queries)
    warm_memory = peak_megabytes(worker)
    start = time.perf_counter()
    cold_memory = peak_megabytes(
        measured("-m", "mempalace", "search", queries[8], "--palace", palace.path)
    )
    cold = time.perf_counter() - start
    print(
        f"{palace.status().drawers:>7,} drawers: warm {median(warm) * 1000:.0f} ms "
        f"(90th percentile {quantiles(warm, n=10)[-1] * 1000:.0f}, "
        f"in one wing {in_wing * 1000:.0f}), "
        f"{warm_memory:.0f} MB; sqlite-vec {median(peer) * 1000:.0f} ms; "
        f"ratio {median(warm) / median(peer):.2f}; cold {cold * 1000:.0f} ms, {cold_memory:.0f} MB",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[5_000, 50_000, 500_000])
    parser.add_argument("--keep", type=Path, help="a folder that keeps the palaces between runs")
    parser.add_argument("--backend", default="exact", help="chroma builds its index first")
    arguments = parser.parse_args()
    with scratch_home() as home:
        os.environ["MEMPALACE_BACKEND"] = arguments.backend
        for size in arguments.sizes:
            palace = palace_of(size, home, arguments.keep)
            palace.mine()
            report(palace, Language(palace), peer_scan(palace, home / "peer.sqlite3"))


if __name__ == "__main__":
    main()
