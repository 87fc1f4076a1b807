"""Kills the product at random moments, fills its disk and damages its ledger, with a seed.

A transcript is deleted once a save of it has returned, so from then on only the palace has it.
After every fault, every acknowledged message must read back, once.
"""

import argparse
import gzip
import os
import random
import resource
import shutil
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from benchmarks.scratch import scratch_home
from mempalace import Palace
from mempalace.core.config import ENGLISH_MODEL
from mempalace.health import api  # noqa: F401  (imported once, before the forks)
from mempalace.store import vectors
from mempalace.store.opening import open_for_reading
from mempalace.vectors.embedders.loading import load_embedder
from tests.support.inspecting import assert_sound, contents, every_byte, query, said
from tests.support.running import ROOT
from tests.support.transcripts import Transcript

# Each job's share of the kills. Indexing starts Chroma, which takes seconds.
SHARES = {
    "save": 6,
    "embed": 2,
    "index": 1,
    "repair": 2,
    "salvage": 2,
    "compact": 1,
    "forget": 3,
    "migrate": 3,
}
KILLS_PER_PALACE = 40
EARLIER_PALACES = [
    ROOT / "tests/upgrade/format-1/palace.sqlite3.gz",
    ROOT / "tests/released/format-2/palace.sqlite3.gz",
]


class Upgrade:
    """A palace of an earlier format, which is migrated and read again."""

    def __init__(self, folder, packed):
        self.folder, self.palace, self.packed = folder, Palace(folder), packed
        self.prepare()
        self.drawers = [name for (name,) in query(self.palace, "SELECT name FROM drawers")]
        self.run()
        self.expected = contents(self.palace)

    def prepare(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        (self.folder / "palace.sqlite3").write_bytes(gzip.decompress(self.packed.read_bytes()))
        return self.run

    def run(self):
        self.palace.mine(embed=False)

    def finish(self):
        assert all(map(self.palace.drawer, self.drawers))
        self.run()
        assert contents(self.palace) == self.expected
        assert_sound(self.palace)


class Trial:
    """One palace, and what it has acknowledged."""

    def __init__(self, folder, chance):
        self.folder, self.chance = folder, chance
        self.palace = Palace(folder / "palace")
        self.ledger = folder / "palace/palace.sqlite3"
        self.acknowledged, self.unsaved = {}, {}
        self.upgrades = [Upgrade(folder / each.parent.name, each) for each in EARLIER_PALACES]
        self.upgrade = self.upgrades[0]
        self.write(3)
        self.save()
        self.settle()

    def write(self, exchanges):
        session, texts = Transcript(self.folder / "transcripts"), []
        for _ in range(exchanges):
            texts += [
                f"word{self.chance.getrandbits(30)} " * self.chance.choice((2, 30)) for _ in "ab"
            ]
            session.exchange(*texts[-2:]).bash("ls", "a file\n" * self.chance.choice((1, 300)))
        self.unsaved[session] = texts

    def save(self):
        self.palace.mine(self.folder / "transcripts", embed=False)

    def settle(self):
        for session, texts in self.unsaved.items():
            self.acknowledged[session.session] = texts
            session.path.unlink()
        self.unsaved = {}

    def prepare(self, job):
        """Give a job something to do, and return it."""
        if job == "migrate":
            self.upgrade = self.chance.choice(self.upgrades)
            return self.upgrade.prepare()
        if job in ("save", "embed", "index", "compact", "forget"):
            self.write(self.chance.randint(1, 6))
        if job != "save":
            self.save()
            self.settle()
        if job == "forget":
            self.doomed, self.doomed_texts = self.acknowledged.popitem()
            return lambda: self.palace.forget(self.doomed)
        if job == "index":
            in_child(self.palace.mine)
        if job == "salvage":
            self.damage()
        care = self.palace.maintenance
        jobs = {"save": self.save, "embed": self.palace.mine, "index": self.index}
        return jobs.get(job) or (care.compact if job == "compact" else self.repair)

    def index(self):
        os.environ["MEMPALACE_BACKEND"] = "chroma"
        Palace(self.palace.path).mine()

    def repair(self):
        from mempalace.health.repairing import repair

        repair(self.palace.config)

    def damage(self):
        """Ruin any one page but the first. The messages and the archive each back the other."""
        with closing(sqlite3.connect(self.ledger)) as ledger:
            query = "SELECT pageno FROM dbstat WHERE name NOT IN ('sqlite_schema', 'sqlite_master')"
            page = self.chance.choice(
                ledger.execute(query + " AND pagetype != 'overflow'").fetchall()
            )[0]
        self.undamaged = self.ledger.read_bytes()
        with self.ledger.open("r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(self.chance.choice((bytes(4096), self.chance.randbytes(4096))))

    def recover(self, job):
        """After a job that was killed, or failed, or ended."""
        steps = {"salvage": self.finish_salvage, "forget": self.finish_forgetting}
        (steps | {"migrate": self.upgrade.finish}).get(job, lambda: None)()

    def finish_forgetting(self):
        """The session is whole or gone, and once it is gone, the next mine clears its traces."""
        if any(each.session_id == self.doomed for each in self.palace.sessions()):
            assert said(self.palace, self.doomed) == self.doomed_texts
            self.palace.forget(self.doomed)
        self.save()
        stored = every_byte(self.palace) + self.ledger.read_bytes()
        assert not any(f"{text.split()[0]} ".encode() in stored for text in self.doomed_texts)

    def finish_salvage(self):
        """Every message must be back. Then undo the damage, so that no two of them add up."""
        self.repair()
        self.check()
        for path in self.ledger.parent.glob("damaged-*"):
            path.unlink()
        self.ledger.write_bytes(self.undamaged)

    def check(self):
        with open_for_reading(self.palace.path) as ledger:
            assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            for table in ("keywords", "tool_keywords"):
                ledger.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
            for space in vectors.spaces(ledger):
                assert vectors.count(ledger, space.id) == ledger.number(
                    "SELECT count(*) FROM embedded"
                )
        for session, texts in self.acknowledged.items():
            messages = self.palace.session(session).messages
            assert [m.text for m in messages if m.role in ("user", "assistant")] == texts, session
            assert len(messages) == 2 * len(texts), session
        word = texts[0].split()[0]
        assert word in self.palace.search(word, keyword=True)[0].text

    def finish(self):
        self.save()
        self.settle()
        assert in_child(self.index) == 0
        self.check()
        status = self.palace.status()
        assert (status.unembedded, status.index_size > 0) == (0, True)


def in_child(job, kill_after=None, size_limit=None):
    """The child's exit status. A kill takes the index's process too, as a power cut would."""
    started, report = os.pipe()
    if not (child := os.fork()):
        status = 1
        with suppress(BaseException):
            report_children(report)
            if size_limit is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (size_limit, size_limit))
            job()
            status = 0
        os._exit(status)
    os.close(report)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGSTOP)
        os.set_blocking(started, False)
        with suppress(BlockingIOError, ProcessLookupError):
            for grandchild in os.read(started, 4096).split()[-1:]:
                os.kill(int(grandchild), signal.SIGKILL)
        os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.close(started)
    return status


def report_children(descriptor):
    from mempalace.core import processes

    start = processes.start_module

    def start_and_report(*arguments):
        process = start(*arguments)
        os.write(descriptor, b"%d\n" % process.pid)
        return process

    processes.start_module = start_and_report


def run(folder, kills, seed=1):
    """Gives the numbers of faults of each kind."""
    chance, tally, longest = (
        random.Random(seed),
        Counter(),
        dict.fromkeys(SHARES, 0.05) | {"index": 2},
    )
    load_embedder(Palace().config, ENGLISH_MODEL, download=True)
    order = [job for job, share in SHARES.items() for _ in range(share)]
    done = 0
    while done < kills:
        trial = Trial(Path(folder) / f"trial-{done}", chance)
        for job in chance.sample(
            order * (KILLS_PER_PALACE // len(order)), min(KILLS_PER_PALACE, kills - done)
        ):
            while in_child(trial.prepare(job), chance.uniform(0, longest[job])) != -signal.SIGKILL:
                longest[job] *= 0.8  # it ended first, so that was no kill
                trial.recover(job)
            longest[job] *= 1.05
            trial.recover(job)
            trial.check()
            tally[f"kills during {job}"] += 1
            done += 1
        for job in ("save", "embed", "compact", "repair", "salvage", "forget", "migrate"):
            in_child(trial.prepare(job), size_limit=chance.randrange(0, 150_000))
            trial.recover(job)
            trial.check()
            tally["runs with writes that fail"] += 1
        trial.finish()
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with scratch_home() as home:
        for kind, number in sorted(run(home, arguments.kills, arguments.seed).items()):
            print(f"{number:>5} {kind}")
    print("No acknowledged message was lost or doubled.")


if __name__ == "__main__":
    main()
