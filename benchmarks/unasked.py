"""What a prompt is given when it is a labelled question about a project's past.

FOLDER is as for `benchmarks.real_sessions`.
"""

from statistics import mean

from benchmarks.real_sessions import arguments, load
from benchmarks.scratch import scratch_home


def gate(questions, keyword):
    given = [q.palace.recall.preview(q.text, wing=q.wing, keyword=keyword) for q in questions]
    pairs = [*zip(given, questions, strict=True)]
    quiet = mean(not text for text, question in pairs if not question.evidence)
    found = mean(question.is_answered_by(text) for text, question in pairs if question.evidence)
    return f"quiet for {quiet:.0%} of those with no answer, evidence for {found:.0%} of the others"


def main():
    with scratch_home() as home:
        questions = load(arguments(__doc__).parse_args(), home)
        for keyword, label in ((True, "keywords"), (False, "meaning")):
            for group in sorted({each.group for each in questions}):
                own = [each for each in questions if each.group == group]
                print(f"{label}, {group}: {gate(own, keyword)}")


if __name__ == "__main__":
    main()
