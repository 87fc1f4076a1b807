"""What each agent's turn-end hook costs, in starts of a bare interpreter, as its history grows."""

import json
import os
import sys
from statistics import median

from benchmarks.scratch import scratch_home
from benchmarks.stop import OUTPUT, REPLY, seconds
from mempalace import Palace
from tests.support.every_agent import WRITERS

ROUNDS = 40
SIZES = ((10, 0), (5000, 1000))  # exchanges in the session, and other sessions


def add_exchange(recording, number):
    recording.prompt(f"Why does job {number} report success when it fails?")
    recording.run("pytest -v", OUTPUT, 0)
    if recording.delegate and number % 100 == 99:
        recording.delegate("Read the log.", "It is swallowed.")
    recording.reply(f"{REPLY}Job {number}.")


def measure(writer, exchanges, others):
    Palace.setup(None, None, writer.agent).plan_install(None, False, False).apply()
    for number in range(others):
        writer().exchange(f"Question {number}?")
    recording = writer()
    for number in range(exchanges):
        add_exchange(recording, number)
    (palace := Palace()).mine(embed=False)
    command, given = writer.command("stop"), json.dumps(recording.payload("stop"))
    env = {"HOME": os.environ["HOME"], "MEMPAL_SAVE_INTERVAL": "1000000"}
    bare, stops, before = [], [], palace.status().messages
    for number in range(exchanges, exchanges + ROUNDS):
        add_exchange(recording, number)
        bare.append(seconds([sys.executable, "-c", "pass"], env=env))
        stops.append(seconds(command, given, env))
    if palace.status().messages != before + 4 * ROUNDS:
        raise SystemExit(f"{writer.__name__}'s hook did not save every message.")
    return median(stops), median(bare)


def main(*names):
    print(" " * 10, *(f"{size:>6,} exchanges + {n:>5,} sessions" for size, n in SIZES), sep="  ")
    for writer in WRITERS:
        if names and writer.agent not in names:
            continue
        print(f"{writer.__name__:10}", end="")
        for size in SIZES:
            with scratch_home():
                stop, bare = measure(writer, *size)
            print(f"{stop * 1000:>15.0f} ms /{bare * 1000:>3.0f} ms = {stop / bare:.1f}×", end="")
        print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
