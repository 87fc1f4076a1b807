"""Speed and disk on real transcripts, beside an earlier release in the same run.

FOLDER's transcripts are repeated under new ids until they have the size asked for. Run it from an
installed wheel: an editable install slows `python -c pass`, which flatters the rest.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.corpus import Corpus
from benchmarks.scratch import scratch_home
from benchmarks.stop import add_exchange
from mempalace.core.commands import own_command
from mempalace.core.disk import size_of
from tests.support.running import wait_for_background
from tests.support.transcripts import Transcript

ID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
QUERY = "why does the push fail when the pack is too large"
STARTER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def cost(command, stdin=""):
    """A small process starts it, since a child's peak memory begins at its parent's."""
    starter = [sys.executable, "-c", STARTER, *command]
    done = subprocess.run(starter, input=stdin, text=True, check=True, stdout=subprocess.PIPE)
    return Cost(*map(float, done.stdout.splitlines()[-1].split()))


class Release:
    """`place` keeps its palaces."""

    def __init__(self, name, command, place):
        self.name, self.command, self.place = name, command, place

    def run(self, palace, *arguments, stdin=""):
        return cost([*self.command, *arguments, "--palace", self.place / palace], stdin)

    def stop(self, palace, session, reply):
        payload = {"transcript_path": str(session.path), "last_assistant_message": reply}
        return self.run(palace, "hook", "stop", stdin=json.dumps(payload))


def renamed(data, copy):
    """Each digit of each id is shifted, so the ids stay as random as they were."""
    digits = b"0123456789abcdef"
    low, high = (bytes.maketrans(digits, digits[n:] + digits[:n]) for n in divmod(copy, 16))
    return ID.sub(lambda found: found[0][:4].translate(low) + found[0][4:].translate(high), data)


def repeat(folder, target, megabytes):
    files = sorted(folder.rglob("*.jsonl"))
    if not files:
        raise SystemExit(f"There are no transcripts in {folder}.")
    for copy in range(max(1, round(megabytes * 1e6 / sum(p.stat().st_size for p in files)))):
        for path in files:
            new = target / renamed(bytes(path.relative_to(folder)), copy).decode()
            new.parent.mkdir(parents=True, exist_ok=True)
            new.write_bytes(renamed(path.read_bytes(), copy))


def write_dense(target, megabytes):
    """Bare records: each exchange is a prompt, a command with 1 KB of output, and a 1 KB reply."""
    corpus, number = Corpus(), 0
    while not number or size_of(str(target)) < megabytes * 1e6:
        session, number = Transcript(target, f"/work/project-{number % 5}"), number + 1
        for _ in range(200):
            session.prompt(corpus.prose(1))
            session.tool("Bash", {"command": "make check"}, corpus.prose(20)[:1000])
            session.reply(corpus.prose(20)[:1000])


def one_pass(folder):
    start = time.perf_counter()
    for path in folder.rglob("*.jsonl"):
        with path.open("rb") as file:
            for line in file:
                json.loads(line)
    return time.perf_counter() - start


def in_turn(releases, rounds, measure):
    """Each release, with the medians of what `measure` gives for it."""
    found = [[measure(release) for release in releases] for _ in range(rounds)]
    for release, own in zip(releases, zip(*found, strict=True), strict=True):
        yield f"  {release.name:8}", [*map(median, zip(*own, strict=True))]


def backfill(releases, folder):
    passes = []

    def measure(release):
        shutil.rmtree(release.place / "backfill", ignore_errors=True)
        os.sync()
        passes.append(one_pass(folder))
        spent = release.run("backfill", "mine", folder, "--no-embed", "-q")
        return spent.wall, spent.cpu, size_of(str(release.place / "backfill"))

    print(f"Backfill of {(size := size_of(str(folder))) / 1e6:.0f} MB to keyword search")
    for name, (wall, cpu, disk) in in_turn(releases, 3, measure):
        loads = median(passes)
        told = f"{wall / loads:.1f} passes ({wall:.1f} s; {cpu / loads:.1f} of CPU time)"
        print(f"{name}{told}, and {disk / size:.2f} of their disk", flush=True)


def real(releases, home, given):
    repeat(given.folder, home / "real", given.megabytes)
    backfill(releases, home / "real")


def dense(releases, home, given):
    write_dense(home / "dense", given.megabytes / 2)
    backfill(releases, home / "dense")


def stop(releases, home, given):
    sessions = {release: Transcript(release.place / "stop-transcripts") for release in releases}

    def measure(release):
        reply = add_exchange(sessions[release], time.time_ns())
        bare = cost([sys.executable, "-c", "pass"]).wall
        return bare, release.stop("stop", sessions[release], reply).wall

    print("A saving Stop")
    for name, (bare, saving) in in_turn(releases, 60, measure):
        print(f"{name}{saving / bare:.2f} Python starts ({saving * 1000:.0f} ms)")


def search(releases, home, given):
    repeat(given.folder, home / "searched", 0)
    for release in releases:
        release.run("search", "mine", home / "searched", "-q")
    print("A cold hybrid search")
    for name, (wall, _, memory) in in_turn(
        releases, 15, lambda r: r.run("search", "search", QUERY)
    ):
        print(f"{name}{wall:.2f} s, {memory:.0f} MB")


def long_line(releases, home, given):
    """Real tool output, in the record twice, as the client writes it."""
    lines = (line for path in sorted(given.folder.rglob("*.jsonl")) for line in path.open("rb"))
    results = (json.loads(line).get("toolUseResult") for line in lines)
    output = "\n".join(each.get("stdout", "") for each in results if isinstance(each, dict))
    session = Transcript(home / "long").prompt("Show the log.")
    session.bash("cat all.log", (output * (1 + 10**7 // len(output)))[: 10**7]).reply(
        "That is all."
    )

    def measure(release):
        hook = release.stop("long", session, "That is all.")
        wait_for_background(release.place / "long")
        shutil.rmtree(release.place / "long")
        return *hook, *release.run("long", "mine", session.path, "--no-embed", "-q")

    print(f"One line of {session.path.stat().st_size / 1e6:.0f} MB")
    for name, (_, cpu, memory, _, mining, held) in in_turn(releases, 1, measure):
        print(
            f"{name}Stop {cpu:.1f} CPU s, {memory:.0f} MB; mine {mining:.1f} CPU s, {held:.0f} MB"
        )


def main():
    parts = {part.__name__: part for part in (real, dense, stop, search, long_line)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=[*parts], help=", ".join(parts))
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--earlier", help="the mempalace command of the release to compare with")
    given = parser.parse_args()
    with scratch_home() as home:
        os.environ["MEMPAL_SAVE_INTERVAL"] = "1000000"
        releases = [Release("now", own_command(palace=None), home / "now")]
        releases += [Release("earlier", [given.earlier], home / "earlier")] * bool(given.earlier)
        for name in given.parts:
            parts[name](releases, home, given)


if __name__ == "__main__":
    main()
