"""Speed on generated transcripts, as ratios from one run, beside the PyPI package mempalace 3.11.0.

Run it from an installed wheel: an editable install slows `python -c pass`, which flatters the rest.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from huggingface_hub import hf_hub_download

from benchmarks.corpus import Corpus
from benchmarks.scratch import scratch_home
from mempalace import Palace
from mempalace.core.commands import own_command
from mempalace.core.config import ENGLISH_MODEL
from mempalace.core.disk import size_of
from mempalace.vectors.embedders.loading import load_embedder

BARE = [sys.executable, "-c", "pass"]
QUERY = "how are errors in the input stream handled"
PEER_FILES = (
    "onnx/model.onnx",
    "config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
)
COUNT_OPENS = """
import sys
from mempalace import Palace
opened = []
sys.addaudithook(lambda event, given: event == "open" and opened.append(str(given[0])))
assert Palace(sys.argv[1]).mine(sys.argv[2], embed=False).unchanged == 5000
print(sum(path.endswith(".jsonl") for path in opened))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float


def cost(command, stdin="", **env):
    before, start = os.times(), time.perf_counter()
    subprocess.run(
        command, input=stdin, env=os.environ | env, text=True, check=True, capture_output=True
    )
    return Cost(time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4]))


def ours(palace, *arguments):
    return own_command(*map(str, arguments), palace=palace.path)


def stop(palace, session, reply, interval):
    payload = json.dumps({"transcript_path": str(session.path), "last_assistant_message": reply})
    return cost(ours(palace, "hook", "stop"), payload, MEMPAL_SAVE_INTERVAL=str(interval))


def report(work, ratio, detail):
    print(f"{work:<58}{ratio:>8}   {detail}", flush=True)


class Peer:
    """In an environment and a home of its own, with no network where `unshare` allows that."""

    def __init__(self, home, environment):
        if not (environment / "bin/mempalace").exists():
            subprocess.run([sys.executable, "-m", "venv", environment], check=True)
            packages = ["mempalace==3.11.0", "tokenizers<1"]
            subprocess.run([environment / "bin/pip", "install", "-q", *packages], check=True)
        self.home = home / "peer"
        (model := self.home / ".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx").mkdir(parents=True)
        for name in PEER_FILES:
            shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", name), model / Path(name).name)
        self.command = [
            *["unshare", "-rn"] * bool(shutil.which("unshare")),
            environment / "bin/mempalace",
        ]

    def run(self, palace, *arguments):
        return cost(
            [*self.command, "--palace", self.home / palace, *arguments], HOME=str(self.home)
        )

    def mine(self, palace, folder):
        return self.run(palace, "mine", folder, "--mode", "convos")


def one_exchange(home, corpus, peer):
    session, palace = corpus.session(home / "long"), Palace(home / "palace-long")
    for _ in range(1000):
        corpus.exchange(session)
    palace.mine(session.path)
    pairs = [
        (cost(BARE).wall, stop(palace, session, corpus.exchange(session), 10**6).wall)
        for _ in range(60)
    ]
    bare, saving = map(median, zip(*pairs, strict=True))
    report("Saving Stop, in `python -c pass`", f"{saving / bare:.1f}×", f"{saving * 1000:.0f} ms")
    if peer:
        palace.mine(session.path)
        peer.mine("long", home / "long")
        mine = median(stop(palace, session, corpus.exchange(session), 1).cpu for _ in range(5))
        theirs = peer.mine("long", home / "long").cpu
        assert not palace.status().unembedded
        work = "One exchange in 1,000, until searchable by meaning: faster"
        report(work, f"{theirs / mine:.0f}×", f"{mine:.2f} and {theirs:.1f} CPU s")


def backfill(home, corpus, peer):
    corpus.write(folder := home / "some", 20)
    palace = Palace(home / "palace-some")
    mine = cost(ours(palace, "mine", folder)).cpu
    commands = (BARE, ours(palace, "search", QUERY, "--keyword"), ours(palace, "search", QUERY))
    rounds = [[cost(command).wall for command in commands] for _ in range(20)]
    bare, keyword, hybrid = map(median, zip(*rounds, strict=True))
    report(
        "Cold --keyword search, in `python -c pass`",
        f"{keyword / bare:.1f}×",
        f"{keyword * 1000:.0f} ms",
    )
    if peer:
        theirs = peer.mine("some", folder).cpu
        report(
            "Mining 20 MB with embedding: faster",
            f"{theirs / mine:.1f}×",
            f"{mine:.1f} and {theirs:.1f} CPU s",
        )
        rounds = [
            (cost(commands[2]).wall, peer.run("some", "search", QUERY).wall) for _ in range(7)
        ]
        hybrid, theirs = map(median, zip(*rounds, strict=True))
        report(
            "Cold hybrid search: faster",
            f"{theirs / hybrid:.1f}×",
            f"{hybrid:.2f} and {theirs:.2f} s",
        )
        report_disk("Disk, as a share of the peer's", palace, peer.home / "some")


def talk(home, corpus, peer):
    """The peer keeps little of tool traffic and has no archive, so disk depends on the mix."""
    for number in range(15):
        session = corpus.session(home / "talk", number)
        for _ in range(40):
            session.prompt(corpus.prose(2))
            corpus.reply(session, corpus.prose(12))
    if peer:
        (palace := Palace(home / "palace-talk")).mine(home / "talk")
        peer.mine("talk", home / "talk")
        report_disk("The same for prompts and replies alone", palace, peer.home / "talk")


def report_disk(work, palace, peers):
    size, theirs = size_of(palace.path), size_of(str(peers))
    report(work, f"{size / theirs:.2f}", f"{size / 1e6:.1f} and {theirs / 1e6:.1f} MB")


def idle(home, corpus, peer):
    for number in range(5000):
        corpus.session(home / "idle", number).exchange(corpus.prose(1))
    palace = Palace(home / "palace-idle")
    palace.mine(home / "idle", embed=False)
    seconds = cost(ours(palace, "mine", home / "idle", "--no-embed")).wall
    opened = subprocess.check_output(
        [sys.executable, "-P", "-c", COUNT_OPENS, palace.path, home / "idle"]
    )
    report("Nothing new in 5,000 transcripts: files opened", int(opened), f"{seconds:.2f} s")


def main():
    parts = {part.__name__: part for part in (one_exchange, backfill, talk, idle)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*parts], help=", ".join(parts))
    parser.add_argument(
        "--peer", type=Path, help="the peer's environment, which is made if need be"
    )
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    with scratch_home() as home:
        load_embedder(Palace().config, ENGLISH_MODEL, download=True)
        peer = None if arguments.no_peer else Peer(home, (arguments.peer or home / "env").resolve())
        for name in arguments.parts:
            parts[name](home, Corpus(), peer)


if __name__ == "__main__":
    main()
