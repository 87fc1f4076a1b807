"""What a saving Stop costs, in starts of a bare interpreter, early and late in a session."""

import json
import subprocess
import sys
import time
from statistics import median

from benchmarks.scratch import scratch_home
from mempalace import Palace
from mempalace.core.commands import own_command
from tests.support.transcripts import Transcript

ROUNDS = 60
REPLY = "The retry loop in `fetchOrders` swallows the error — so the job looks fine.\n\n" * 12
OUTPUT = "".join(f"tests/test_orders.py::test_page_{n} PASSED\n" for n in range(40))


def add_exchange(session, number):
    session.prompt(f"Why does job {number} of https://ci.example.org report success when it fails?")
    session.reply("Let me run the tests.").bash("pytest -v", OUTPUT).reply(f"{REPLY}Job {number}.")
    return f"{REPLY}Job {number}."


def seconds(command, stdin="", env=None):
    start = time.perf_counter()
    subprocess.run(command, input=stdin, env=env, text=True, check=True, capture_output=True)
    return time.perf_counter() - start


def measure(home, size):
    session = Transcript(home / str(size))
    for number in range(size):
        add_exchange(session, number)
    palace = Palace(home / f"palace-{size}")
    palace.mine(session.path, embed=False)
    command = own_command("hook", "stop", palace=palace.path)
    env = {"HOME": str(home), "MEMPAL_SAVE_INTERVAL": "1000000"}
    bare, stops = [], []
    for number in range(size, size + ROUNDS):
        reply = add_exchange(session, number)
        payload = {"transcript_path": str(session.path), "last_assistant_message": reply}
        bare.append(seconds([sys.executable, "-c", "pass"], env=env))
        stops.append(seconds(command, json.dumps(payload), env))
    if palace.status().messages != 5 * (size + ROUNDS):
        raise SystemExit("The hook did not save every message.")
    return median(bare), median(stops)


def main():
    print("exchanges  python -c pass      Stop   ratio")
    with scratch_home() as home:
        for size in (50, 5000):
            bare, stop = measure(home, size)
            print(f"{size:>9,}{bare * 1000:>13.1f} ms{stop * 1000:>7.1f} ms{stop / bare:>7.2f}×")


if __name__ == "__main__":
    main()
