"""Prints the wake-up of each real session, from only what had been said when it started.

FOLDER is as for `benchmarks.real_sessions`. The output is to be read against the transcripts.
"""

import argparse
import json
from pathlib import Path

from benchmarks.scratch import scratch_home
from mempalace import Palace


def timed_lines(path):
    """A record without a time has that of the one before it."""
    time = ""
    for line in path.read_bytes().splitlines(keepends=True):
        time = max(time, json.loads(line).get("timestamp") or "")
        yield time, line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    with scratch_home() as home:
        palace = Palace(home / "palace")
        for folder in sorted(parser.parse_args().folder.glob("*/transcripts")):
            wing, copies = folder.parent.name, home / folder.parent.name
            copies.mkdir()
            files = {path.name: [*timed_lines(path)] for path in folder.glob("*.jsonl")}
            starts = {name: min(time for time, _ in own if time) for name, own in files.items()}
            for name in sorted(files, key=starts.get)[1:]:
                for other in (other for other in files if starts[other] < starts[name]):
                    said = (line for time, line in files[other] if time < starts[name])
                    (copies / other).write_bytes(b"".join(said))
                palace.mine(copies, wing=wing, embed=False)
                print(f"# {wing}, {starts[name]}, {name}\n{palace.wake_up(wing=wing)}\n")


if __name__ == "__main__":
    main()
