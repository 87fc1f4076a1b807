"""At 500,000 drawers: what SessionStart and the commands on the work record cost, and how much
a drawer in a new room adds."""

import argparse
import json
import subprocess
import sys
import time
import uuid
from pathlib import Path
from statistics import mean, median

from benchmarks.large_palace import FOLDER, add_work, palace_of
from benchmarks.scratch import scratch_home
from benchmarks.stop import seconds
from mempalace.core.commands import own_command
from tests.support.past import ERROR, QUESTION, RULE, write_past
from tests.support.running import wait_for_background
from tests.support.transcripts import Transcript

ROUNDS = 30
EXACT = {"MEMPALACE_BACKEND": "exact"}  # or the catch-up mine would build a Chroma index


def session_start(palace, home, before=lambda: None, **fields):
    command = own_command("hook", "session-start", palace=palace.path)
    payload, env = json.dumps({"cwd": FOLDER, **fields}), {"HOME": str(home), **EXACT}
    if RULE not in subprocess.check_output(command, input=payload, env=env, text=True):
        raise SystemExit("The hook did not give the user's rule.")
    bare, starts = [], []
    for _ in range(ROUNDS):
        wait_for_background(palace.path)  # so that each start has to launch its catch-up mine
        before()
        bare.append(seconds([sys.executable, "-c", "pass"], env=env))
        starts.append(seconds(command, payload, env))
    wait_for_background(palace.path)
    print(
        f"SessionStart ({fields['source']}): {median(starts) * 1000:.1f} ms, python -c pass "
        f"{median(bare) * 1000:.1f} ms, ratio {median(starts) / median(bare):.2f}"
    )


def after_compaction(palace, home):
    """Each time there is a prompt to save first, as after an automatic one."""
    session = write_past(lambda cwd: Transcript(home / "compacted", cwd, start=None), FOLDER)
    palace.mine(session.path)
    fields = {"session_id": session.session, "transcript_path": str(session.path)}
    session_start(palace, home, lambda: session.prompt(QUESTION), source="compact", **fields)


def commands(palace, home):
    asked = [
        ("search", QUESTION, "--keyword"),
        *(
            ("log", "--limit", "20"),
            ("why", "pool.py"),
            ("how", "test"),
            ("fix", ERROR),
            ("rules",),
        ),
    ]
    lines = [own_command(*each, "--wing", "project-1", palace=palace.path) for each in asked]
    rounds = [
        [seconds(line, env={"HOME": str(home)}) for line in lines] for _ in range(ROUNDS // 2)
    ]
    times = [*map(median, zip(*rounds, strict=True))]
    for (name, *_), spent in zip(asked, times, strict=True):
        print(f"{name}: {spent * 1000:.0f} ms, {spent / times[0]:.2f} of a keyword search")


def growth(palace):
    wing_size, added, times = palace.status().wings["project-1"], [], []
    for _ in range(ROUNDS):
        before, start = palace.status().size, time.perf_counter()
        palace.notes.add(f"A note, {uuid.uuid4()}.", wing="project-1", room=uuid.uuid4().hex)
        times.append(time.perf_counter() - start)
        added.append((palace.status().size - before) / 1000)
    if palace.status().unembedded:
        raise SystemExit("The drawers were not embedded.")
    print(
        f"A drawer in a new room of a {wing_size:,}-drawer wing adds {mean(added):.1f} KB "
        f"(at most {max(added):.0f}), and takes {median(times) * 1000:.0f} ms with its vector"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the palace between runs")
    parser.add_argument("--real", type=Path, help="a folder of real transcripts to add")
    arguments = parser.parse_args()
    with scratch_home() as home:
        palace = palace_of(500_000, home, arguments.keep)
        add_work(palace, home, arguments.real)
        session_start(palace, home, source="startup")
        after_compaction(palace, home)
        commands(palace, home)
        growth(palace)


if __name__ == "__main__":
    main()
