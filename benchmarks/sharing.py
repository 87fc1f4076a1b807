"""What syncing one exchange costs as a palace grows, and shared search beside local search.

Needs TEST_POSTGRES_BIN. A drawer's vector is the weighted sum of its words' real vectors, since
the model is slow over so many drawers.
"""

import argparse
import time
from statistics import median, quantiles

import numpy as np

from benchmarks.large_palace import Language, grow
from benchmarks.scratch import scratch_home
from mempalace import Palace
from mempalace.core.config import ENGLISH_MODEL
from mempalace.store.opening import open_for_reading
from mempalace.store.texts import drawer_texts
from mempalace.vectors.embedders.loading import load_embedder
from tests.support.postgres import PASSWORD, running_postgres
from tests.support.transcripts import Transcript

ROUNDS, QUERIES = 20, 100
WINGS = [f"project-{number}" for number in range(5)]
MEMBER = f"CREATE ROLE bob LOGIN PASSWORD '{PASSWORD}'"
GRANTS = (
    "GRANT USAGE ON SCHEMA mempalace TO bob; GRANT SELECT ON ALL TABLES IN SCHEMA mempalace TO bob"
)


def word_sums(palace, language):
    table = load_embedder(palace.config, ENGLISH_MODEL, threads=2).embed_drawers(
        language.words.tolist()
    )
    table = (table - table.mean(axis=0)) * np.log(np.arange(2, len(table) + 2))[:, None]
    rows = {word: row for row, word in enumerate(language.words.tolist())}
    return lambda texts: np.array(
        [table[[rows[word] for word in set(text.split())]].sum(axis=0) for text in texts],
        np.float32,
    )


def timed(function, *arguments, **options):
    start = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - start, result


class Team:
    """A palace that writes, and a member's that pulls."""

    def __init__(self, home, server, size, language, vectors_of):
        self.size, self.database = size, server.new_database()
        self.writer, self.reader = Palace(home / f"writer-{size}"), Palace(home / f"reader-{size}")
        self.writer.config.sync_url = self.database.url()
        self.reader.config.sync_url = self.database.url("bob")
        grow(self.writer, language, home / "transcripts", size, vectors_of)
        push = timed(self.writer.sync, *WINGS)[0]
        self.database.sql(GRANTS)
        self.database.sql("VACUUM ANALYZE")
        pull, report = timed(self.reader.sync, *WINGS)
        assert report.reused == size
        ((stored,),) = self.database.sql("SELECT pg_database_size(current_database())")
        print(
            f"{size:,}: first push {push:.0f} s, pull {pull:.0f} s, "
            f"{stored / size / 1e3:.1f} KB a drawer",
            flush=True,
        )
        self.session = Transcript(home / f"new-{size}", "/work/project-0")

    def one_exchange(self, words):
        self.writer.mine(self.session.exchange(" ".join(words[:15]), " ".join(words[15:])).path)
        (push, _), (pull, report) = timed(self.writer.sync), timed(self.reader.sync)
        assert (report.pulled["message"], report.reused) == (2, 1)
        return push, pull

    def search(self, language):
        """Each query is five words from one drawer."""
        with open_for_reading(self.writer.path) as ledger:
            query = "SELECT id, name FROM drawers WHERE id % ? = 0"
            names = dict(ledger.execute(query, (self.size // QUERIES,)))
            targets = [(names[row], text) for row, text in drawer_texts(ledger, names).items()]
        times, found, found_here, overlap = [], [], [], []
        for name, text in targets:
            query = " ".join(language.chance.choice(text.split(), 5, replace=False))
            here = {hit.id for hit in self.reader.search(query)}
            seconds, hits = timed(self.reader.search, query, shared=True)
            there = {hit.id for hit in hits}
            times.append(seconds), found.append(name in there), found_here.append(name in here)
            overlap.append(len(here & there) / len(here))
        print(
            f"{self.size:,}: shared search {median(times) * 1000:.0f} ms (90th percentile "
            f"{quantiles(times, n=10)[-1] * 1000:.0f}); "
            f"its drawer in the top ten {np.mean(found):.0%}, "
            f"locally {np.mean(found_here):.0%}; {np.mean(overlap):.0%} of the local top ten",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 100_000])
    sizes = parser.parse_args().sizes
    with scratch_home() as home, running_postgres("shared_buffers=1GB") as server:
        server.new_database().sql(MEMBER)
        language = Language(Palace())
        vectors_of = word_sums(Palace(), language)
        teams = [Team(home, server, size, language, vectors_of) for size in sizes]
        rounds = [[team.one_exchange(language.draw(80)) for team in teams] for _ in range(ROUNDS)]
        medians = np.median(rounds, axis=0)
        for team, (push, pull), (pushed, pulled) in zip(
            teams, medians, medians / medians[0], strict=True
        ):
            print(
                f"{team.size:,}: one exchange: push {push * 1000:.0f} ms ({pushed:.2f}×), "
                f"pull {pull * 1000:.0f} ms ({pulled:.2f}×)"
            )
        for team in teams:
            team.search(language)


if __name__ == "__main__":
    main()
