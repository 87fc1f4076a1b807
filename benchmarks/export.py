"""Mines a ChatGPT export of some size and one a tenth of it: python -m benchmarks.export [MB]"""

import json
import os
import random
import subprocess
import sys
import time
import zipfile
from itertools import accumulate
from pathlib import Path

from benchmarks.scratch import scratch_home
from tests.support import chats

WORDS = 60_000


def write_export(path, megabytes):
    """A zip as it is downloaded. Words are invented, with the frequencies of Zipf's law."""
    dice = random.Random(megabytes)
    letters = "etaoinshrdlcumwfgypbvk"
    words = ["".join(dice.choices(letters, k=dice.randint(2, 9))) for _ in range(WORDS)]
    weights = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))

    def prose(sentences):
        return " ".join(
            " ".join(dice.choices(words, cum_weights=weights, k=14)) + "." for _ in range(sentences)
        )

    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        size = number = 0
        while size < megabytes * 10**6:
            turns = [prose(dice.randint(5, 25) if n % 2 else 2) for n in range(dice.randint(2, 40))]
            text = ("," if number else "[") + json.dumps(chats.chatgpt(turns, number))
            size, number = size + file.write(text.encode()), number + 1
        file.write(b"]")


def measure(home, megabytes):
    export, palace = Path(home, f"{megabytes}.zip"), Path(home, f"palace-{megabytes}")
    write_export(export, megabytes)
    command = [sys.executable, "-m", "mempalace", "mine", export, "--no-embed", "--json"]
    start = time.monotonic()
    with subprocess.Popen([*command, "--palace", palace], stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    wall, cpu = time.monotonic() - start, usage.ru_utime + usage.ru_stime
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(
        f"{megabytes:>5} MB: {report['messages']:,} messages in {report['drawers']:,} drawers, "
        f"{wall:.0f} s ({cpu:.0f} s of CPU), {peak:.0f} MB at the peak",
        flush=True,
    )
    return wall, cpu


def main(megabytes=1000):
    with scratch_home() as home:
        small, large = measure(home, megabytes // 10), measure(home, megabytes)
    wall, cpu = (big / little for big, little in zip(large, small, strict=True))
    print(f"Ten times the input: {wall:.1f} times as long, and {cpu:.1f} times the CPU time")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
