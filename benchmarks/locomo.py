"""Recall on LoCoMo (Maharana et al. 2024), with one palace for each conversation.

FOLDER holds a folder per conversation, with `transcripts/` in Claude Code's format and a
`questions.json` that lists each question's `evidence_session_ids` and `evidence_turn_texts`.
"""

import argparse
import json
import os
from pathlib import Path
from statistics import mean

from benchmarks.scratch import scratch_home
from mempalace import Palace

HITS = 100  # enough to reach ten distinct sessions


def recalls(palace, question, keyword):
    hits = palace.search(question["question"], limit=HITS, keyword=keyword)
    sessions = list(dict.fromkeys(hit.session_id for hit in hits))
    page = palace.search(question["question"], limit=10, keyword=keyword)
    wanted, turns = set(question["evidence_session_ids"]), question["evidence_turn_texts"]
    return [len(wanted & set(sessions[:k])) / len(wanted) for k in (5, 10)] + [
        mean(any(turn in hit.text for hit in page[:k]) for turn in turns) for k in (5, 10)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="a sentence-transformers model, in place of the default")
    arguments = parser.parse_args()
    if not (paths := sorted(arguments.folder.glob("*/questions.json"))):
        parser.error(f"no folder in {arguments.folder} has a questions.json")
    results = {"hybrid": [], "keyword": []}
    with scratch_home() as home:
        if arguments.model:
            os.environ["MEMPALACE_MODEL"] = arguments.model
        for path in paths:
            palace = Palace(home / path.parent.name)
            if palace.mine(path.parent / "transcripts").unembedded:
                raise SystemExit("The model could not be loaded.")
            for question in json.loads(path.read_text()):
                if question["evidence_turn_texts"]:
                    for name, rows in results.items():
                        rows.append(recalls(palace, question, name == "keyword"))
    print(f"{len(results['hybrid'])} questions   session R@5  R@10   drawer R@5  R@10")
    for name, rows in results.items():
        figures = [100 * mean(column) for column in zip(*rows, strict=True)]
        print("{:<16}{:>12.1f}{:>6.1f}{:>13.1f}{:>6.1f}".format(name, *figures))


if __name__ == "__main__":
    main()
