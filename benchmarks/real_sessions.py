"""Search on real coding sessions, with questions whose answers are labelled.

Each FOLDER becomes one palace. It holds a folder for each project, with `transcripts/` and a
`questions.json`. That lists each question's `question`, `kind` and `evidence`, which are strings of
which a right hit holds one. A question with no evidence has no answer there. Each is asked in its
own project's wing.
"""

import argparse
import json
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from benchmarks.scratch import scratch_home
from mempalace import Palace
from mempalace.mcp_server import drawer_tools
from mempalace.mcp_server.paging import encode

HEADING = f"{'':52}     n  first  top 5  top 10   doubted: in top 5  no answer"


class Question(NamedTuple):
    palace: Palace
    wing: str
    group: str  # the palace, the set of questions and any project that is reported by itself
    text: str
    evidence: list[str]

    def is_answered_by(self, text):
        squashed = " ".join(text.split())
        return any(" ".join(each.split()) in squashed for each in self.evidence)


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument(
        "--questions",
        type=Path,
        action="append",
        default=[],
        help="a folder with more questions, in a PROJECT.json for each project",
    )
    parser.add_argument("--apart", default="", help="a project that is reported by itself")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the palaces between runs")
    return parser


def load(given, home):
    """Mine each folder into its palace, and list all the questions."""
    questions = []
    for folder in given.folders:
        projects = [path.parent for path in sorted(folder.glob("*/questions.json"))]
        if not projects:
            raise SystemExit(f"No folder in {folder} has a questions.json.")
        palace = Palace((given.keep or home) / folder.name)
        for project in projects:
            if palace.mine(project / "transcripts", wing=project.name).unembedded:
                raise SystemExit("The model could not be loaded.")
            files = {more.name: more / f"{project.name}.json" for more in given.questions}
            for name, path in ({"questions.json": project / "questions.json"} | files).items():
                apart = f", {given.apart}" if project.name == given.apart else ""
                group = f"{folder.name}, {name}{apart}"
                questions += [
                    Question(palace, project.name, group, each["question"], each["evidence"])
                    for each in json.loads(path.read_text(encoding="utf-8"))
                ]
    return questions


def outcome(question, keyword=False):
    """The place of the first right hit, or 99, and whether the search doubts its hits."""
    hits = question.palace.search(question.text, wing=question.wing, keyword=keyword)
    places = (n for n, hit in enumerate(hits, 1) if question.is_answered_by(hit.text))
    return next(places, 99), not hits or hits.is_doubtful


def report(label, questions, outcomes):
    pairs = list(zip(questions, outcomes, strict=True))
    for group in sorted({question.group for question in questions}):
        answered = [each for q, each in pairs if q.group == group and q.evidence]
        shares = [mean(place <= most for place, _ in answered) for most in (1, 5, 10)]
        wrongly = mean(doubted for place, doubted in answered if place <= 5)
        rightly = mean(doubted for q, (_, doubted) in pairs if q.group == group and not q.evidence)
        row = "{:6}{:7.1%}{:7.1%}{:8.1%}{:20.0%}{:11.0%}"
        print(f"{f'{label}: {group}':52}{row.format(len(answered), *shares, wrongly, rightly)}")


def over_mcp(questions):
    """How often one search holds the answer, its length, and the share of that which is quoted."""
    settled, lengths, quoted = [], [], 0
    for question in (each for each in questions if each.evidence):
        result = drawer_tools.search(question.palace, question.text, wing=question.wing)
        keys = ("prompt", "text", "user_said_next")
        text = " ".join(hit.get(key, "") for hit in result["results"] for key in keys)
        settled.append(question.is_answered_by(text))
        lengths.append(len(encode(result)))
        quoted += len(text)
    return (
        f"One search over MCP holds the answer for {mean(settled):.0%}, in {median(lengths):,.0f} "
        f"characters, of which {quoted / sum(lengths):.0%} are quoted words."
    )


def main():
    given = arguments(__doc__).parse_args()
    with scratch_home() as home:
        questions = load(given, home)
        print(HEADING)
        report("default", questions, [outcome(each) for each in questions])
        report("keyword", questions, [outcome(each, keyword=True) for each in questions])
        print(over_mcp(questions))


if __name__ == "__main__":
    main()
