"""Chroma beside the exact scan, at 500,000 and 1,000,000 vectors and without the rest of a search.

The vectors vary in 24 directions with some noise, since uniform ones would have no near neighbours.
Times are CPU time, and both run on one thread.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import time
from statistics import mean, median

import numpy as np
import psutil

from benchmarks.scratch import scratch_home
from mempalace.core.disk import size_of
from mempalace.store.vectors import BLOCK_SIZE, Block
from mempalace.vectors import exact
from mempalace.vectors.chroma import ChromaIndex
from mempalace.vectors.contract import Place

DIMENSION, DIRECTIONS, STEP = 384, 24, 5_000
QUERIES, CANDIDATES = 40, 100
chance = np.random.default_rng(1)
directions = chance.standard_normal((DIRECTIONS, DIMENSION), np.float32)


def draw(count):
    matrix = chance.standard_normal((count, DIRECTIONS), np.float32) @ directions
    matrix += 2 * chance.standard_normal(matrix.shape, np.float32)
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def as_blocks(ids, matrix):
    for start in range(0, len(ids), BLOCK_SIZE):
        own = ids[start : start + BLOCK_SIZE]
        rows = exact.quantize([(each, "") for each in own], matrix[start : start + BLOCK_SIZE])
        scales = np.array([row.scale for row in rows], "<f4").tobytes()
        yield Block(0, np.array(own, "<i8").tobytes(), scales, b"".join(row.codes for row in rows))


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def report(index, blocks):
    scans, lookups, found = [], [], []
    for query in draw(QUERIES):
        nearest, scan = timed(lambda q: exact.compare(blocks, q).nearest(CANDIDATES), query)
        nominated, lookup = timed(index.nearest, query, CANDIDATES)
        scans.append(scan), lookups.append(lookup)
        found.append(len({*nearest[:10]} & {*nominated}) / 10)
    held = sum(len(block.codes) + len(block.drawers) + len(block.scales) for block in blocks)
    print(f"  scan    {median(scans) * 1000:.0f} ms, {held / 1e6:.0f} MB of memory")
    memory = (psutil.Process().memory_info().rss - held) / 1e6
    print(f"  Chroma  {median(lookups) * 1000:.0f} ms, {memory:.0f} MB of memory", end="; ")
    print(f"it nominates {mean(found):.0%} of the nearest ten", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[500_000, 1_000_000])
    sizes = sorted(parser.parse_args().sizes)
    with scratch_home() as home:
        index = ChromaIndex(Place(str(home / "index"), "vectors", DIMENSION))
        blocks, count, building = [], 0, 0
        for size in sizes:
            while count < size:
                ids, matrix = range(count, count + STEP), draw(STEP)
                blocks += as_blocks(ids, matrix)
                building, count = building + timed(index.upsert, ids, matrix)[1], count + STEP
            disk = size_of(str(home / "index")) / 1e6
            print(f"{count:,} vectors; Chroma took {building:.0f} s to build, and {disk:.0f} MB")
            report(index, blocks)
        index.close()


if __name__ == "__main__":
    main()
