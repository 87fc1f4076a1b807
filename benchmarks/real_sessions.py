"""Search on real coding sessions, with questions whose answers are labelled.

FOLDER holds a folder for each project, with `transcripts/` and a `questions.json`. That lists each
question's `question`, `kind` and `evidence`, which are strings of which a right hit holds one.
A question with no evidence has no answer there. Each is asked in its own project's wing.
"""

import argparse
import json
from pathlib import Path
from statistics import mean, median

from benchmarks.scratch import scratch_home
from mempalace import Palace
from mempalace.mcp_server import drawer_tools
from mempalace.mcp_server.paging import encode
from mempalace.search import ranking


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--questions",
        type=Path,
        action="append",
        default=[],
        help="a folder with more questions, in a PROJECT.json for each project",
    )
    parser.add_argument("--keep", type=Path, help="a folder that keeps the palace between runs")
    return parser


def load(given, home):
    """The palace, and each set of questions by its name."""
    projects = [path.parent for path in sorted(given.folder.glob("*/questions.json"))]
    if not projects:
        raise SystemExit(f"No folder in {given.folder} has a questions.json.")
    palace, sets = Palace(given.keep or home / "palace"), {}
    for project in projects:
        if palace.mine(project / "transcripts", wing=project.name).unembedded:
            raise SystemExit("The model could not be loaded.")
        files = {folder.name: folder / f"{project.name}.json" for folder in given.questions}
        for name, path in ({"questions.json": project / "questions.json"} | files).items():
            found = json.loads(path.read_text(encoding="utf-8"))
            sets.setdefault(name, []).extend(each | {"wing": project.name} for each in found)
    return palace, sets


def answers(text, question):
    squashed = " ".join(text.split())
    return any(" ".join(each.split()) in squashed for each in question["evidence"])


def recall(palace, questions, keyword=False):
    """The shares that are answered first, in the top five and in the top ten, and the shares with
    and without an answer for which the search says that it has none."""
    ranks, doubts = [], {True: [], False: []}
    for question in questions:
        hits = palace.search(question["question"], wing=question["wing"], keyword=keyword)
        doubts[bool(question["evidence"])].append(not hits or hits.is_doubtful)
        if question["evidence"]:
            places = (n for n, hit in enumerate(hits, 1) if answers(hit.text, question))
            ranks.append(next(places, 99))
    shares = [mean(rank <= most for rank in ranks) for most in (1, 5, 10)]
    return "{:6.0%}{:7.0%}{:8.0%}{:17.0%}{:10.0%}".format(*shares, *map(mean, doubts.values()))


def one_call(palace, questions):
    """How often one search over MCP holds the answer, and how long its result is."""
    asked = [each for each in questions if each["evidence"]]
    results = [drawer_tools.search(palace, each["question"], wing=each["wing"]) for each in asked]
    texts = (
        " ".join(hit.get(key, "") for hit in result["results"] for key in ("prompt", "text"))
        for result in results
    )
    settled = mean(map(answers, texts, asked))
    return f"{settled:.0%} in {median(len(encode(each)) for each in results):,.0f} characters"


def main():
    parser = arguments(__doc__)
    parser.add_argument("--signals", action="store_true", help="also leave out each in turn")
    given = parser.parse_args()
    with scratch_home() as home:
        palace, sets = load(given, home)
        print(f"{'':30} first  top 5  top 10   doubts: answered  no answer")
        for name, questions in sets.items():
            count = sum(bool(each["evidence"]) for each in questions)
            print(f"{name}: {count} with an answer, {len(questions) - count} without")
            print(f"  {'default':28}{recall(palace, questions)}")
            print(f"  {'--keyword':28}{recall(palace, questions, keyword=True)}")
            print(f"  one call over MCP: {one_call(palace, questions)}")
        every = [each for questions in sets.values() for each in questions]
        if given.signals:
            print(f"{'all questions':30}{recall(palace, every)}")
            for name, weight in dict(ranking.WEIGHTS).items():
                ranking.WEIGHTS[name] = 0
                print(f"  without {name:20}{recall(palace, every)}", flush=True)
                ranking.WEIGHTS[name] = weight


if __name__ == "__main__":
    main()
