"""The two built-in models side by side: embedding, and a cold search of the example sessions."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.scratch import scratch_home
from mempalace import Palace
from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL
from mempalace.text.chunking import split
from mempalace.vectors.embedders.loading import load_embedder

ROOT = Path(__file__).parents[1]
RUNS = 15


def cold_search(palace):
    command = [sys.executable, "-m", "mempalace", "--palace", palace.path, "search"]
    start = time.perf_counter()
    subprocess.run([*command, "why does the pool run dry"], check=True, capture_output=True)
    return time.perf_counter() - start


def drawers_per_cpu_second(palace, model):
    texts = split((ROOT / "docs/hooks.md").read_text(encoding="utf-8"))[1:] * 5
    embedder = load_embedder(palace.config, model)
    start = time.process_time()
    embedder.embed_drawers(texts)
    return len(texts) / (time.process_time() - start)


def main():
    with scratch_home() as home:
        palaces = {name: Palace(home / name) for name in (ENGLISH_MODEL, MULTILINGUAL_MODEL)}
        for model, palace in palaces.items():
            palace.config.model = model
            palace.mine(ROOT / "examples/history")
        times = [[cold_search(palace) for palace in palaces.values()] for _ in range(RUNS)]
        for (model, palace), own in zip(palaces.items(), zip(*times, strict=True), strict=True):
            rate = drawers_per_cpu_second(palace, model)
            print(f"{model}: {rate:.0f} drawers a CPU second; a cold search {median(own):.2f} s")


if __name__ == "__main__":
    main()
