"""Identifiers among near twins, paraphrases, and queries with no answer, on the coding set."""

from collections import defaultdict
from statistics import mean

from benchmarks import coding_set
from benchmarks.scratch import scratch_home
from mempalace import Palace


def rank(palace, query, is_right, keyword):
    hits = palace.search(query, keyword=keyword)
    return next((place for place, hit in enumerate(hits, 1) if is_right(hit)), float("inf"))


def main():
    with scratch_home() as home:
        queries = coding_set.build(home / "history")
        palace = Palace(home / "palace")
        if palace.mine(home / "history").unembedded:
            raise SystemExit("The model could not be loaded.")
        ranks = defaultdict(lambda: ([], []))
        for kind, query, is_right in queries:
            for keyword in (False, True):
                ranks[kind][keyword].append(rank(palace, query, is_right, keyword))
        print(f"{palace.status().drawers:,} drawers{'':17}hybrid{'':9}keyword only")
        print(f"{'':18}queries   first   top 5     first   top 5")
        for kind, both in ranks.items():
            shares = [100 * mean(r <= k for r in found) for found in both for k in (1, 5)]
            print(
                "{:<18}{:>7}{:>7.0f}%{:>7.0f}%{:>9.0f}%{:>7.0f}%".format(
                    kind, len(both[0]), *shares
                )
            )
        empty = sum(not palace.search(query) for query in coding_set.ABSENT)
        print(f"{empty} of {len(coding_set.ABSENT)} queries with no answer gave no hits")


if __name__ == "__main__":
    main()
