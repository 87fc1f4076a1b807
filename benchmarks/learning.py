"""Has a model learn from real projects, and scores the rules that are then listed.

Each PROJECT folder has `transcripts/` and `rules.json`, which lists the project's real rules, each
with `evidence` strings. A real rule is found if a listed rule's source has one of its strings. The
labels miss some rules, so also read `--out`, which has the listed ones and their matches.
"""

import argparse
import json
from pathlib import Path

from benchmarks.scratch import scratch_home
from mempalace import Palace


def squashed(text):
    return " ".join(text.split())


def score(palace, project):
    """The project's real rules, those of them that were found, and each listed rule's matches."""
    real = json.loads((project / "rules.json").read_text(encoding="utf-8"))
    listed = {}
    for rule in palace.rules():
        sources = squashed(" ".join(palace.drawer(each).drawer.text for each in rule.sources))
        listed[rule.text] = [
            each["rule"] for each in real if any(squashed(e) in sources for e in each["evidence"])
        ]
    return real, {match for matches in listed.values() for match in matches}, listed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="the model, as for `llm.run`")
    parser.add_argument("projects", nargs="+", type=Path, metavar="PROJECT")
    parser.add_argument("--out", type=Path, help="write the listed rules here, as JSON")
    arguments, out = parser.parse_args(), {}
    for project in arguments.projects:
        with scratch_home():
            Palace().config.store("llm", {"run": arguments.run, "timeout": 3600})
            palace = Palace()
            palace.mine(project / "transcripts", embed=False)
            report = palace.learn()
            real, found, out[project.name] = score(palace, project)
        matching = sum(map(bool, out[project.name].values()))
        print(
            f"{project.name}: {len(found)} of {len(real)} real rules found; "
            f"{matching} of {len(out[project.name])} listed match one; "
            f"{report.tokens // max(len(report.sessions), 1):,} tokens a session; "
            f"{report.rejected} not quoted, {len(report.failed)} failed"
        )
    if arguments.out:
        arguments.out.write_text(json.dumps(out, ensure_ascii=False, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()
