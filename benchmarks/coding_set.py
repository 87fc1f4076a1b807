"""A seeded history of long coding exchanges with tool noise, and queries with known answers.

The topics, the paraphrases and the labels are model-written: this set is model-labelled.
"""

import json
import random
from pathlib import Path

from tests.support.transcripts import Transcript

TOPICS = json.loads(Path(__file__).with_name("coding_topics.json").read_text())
NOUNS = "order user cart invoice session token payment report cache queue price stock".split()  # noqa: SIM905
VERBS = "load parse fetch build sync merge check render flush update".split()  # noqa: SIM905
FILLER = [
    "I read `{noun}.py` and traced how {verb}_{noun} is called from the handler.",
    "The existing tests for the {noun} module still pass, and I added one for this case.",
    "Before changing anything I checked who else depends on the {noun} code.",
    "I kept the change small, so that it is easy to review and to revert.",
    "```python\ndef {verb}_{noun}(item):\n"
    "    result = store.{verb}(item.id)\n    return result\n```",
    "Let me know if you want me to {verb} the {noun} records in the same pull request.",
    "The linter and the type checker report nothing new in the files that I touched.",
]
ABSENT = [
    "zxqvw plmokn",
    "qwfpgj",
    "ERR_NEVER_SEEN_99",
    "frobnicateTheWidget",
    "9f9f9f9f0",
    '"purple monkey dishwasher"',
    "sourdough starter hydration",
    "giraffe mating habits",
    "Renaissance fresco painters",
    "volcanic eruptions Iceland",
]


def twins(chance, n):
    """For each kind: a query, the text that answers it, and texts that nearly do."""
    a, b = chance.sample(NOUNS, 2)
    verb, tag = chance.choice(VERBS), "".join(chance.choices("bcdfgklmnprstvz", k=3)) + "o"
    sha = f"{chance.getrandbits(160):040x}"
    sha = f"{sha[:3]}e7{sha[5:]}"
    camel = f"{verb}{tag.title()}{a.title()}"
    code, path = f"ERR_{tag.upper()}_{n}1", f"src/{tag}/{a}/{b}.py"
    snake, flag = f"{verb}_{tag}_{a}", f"--{tag}-{verb}"
    return {
        "error code": (code, code, [f"{code}0", code[:-1] + "2", code.replace("_", " ")]),
        "path": (path, path, [f"src/{a}/{tag}/{b}.py", f"{path}i", f"src/{tag}/{a}_{b}.py"]),
        "snake_case": (snake, snake, [f"{snake}s", f"{snake}_async", f"{verb} {tag} {a}"]),
        "camelCase": (f"{camel}Id", f"{camel}Id", [f"{camel}Ids", f"{snake}_id_x", f"{camel}ID2"]),
        "camelCase parts": (f"{tag}x {b}", f"get{tag.title()}x{b.title()}", [f"get{b.title()}"]),
        "a::b": (f"{tag}::{b}", f"{tag}::{b}", [f"{b}::{tag}", f"{tag}.{b}", f"{tag}::{b}s"]),
        "flag": (flag, flag, [f"{flag}-all", f"--no{flag[1:]}", f"{tag} {verb}"]),
        "hash prefix": (sha[:8], sha, [sha[:7] + "x" + sha[8:], sha[::-1]]),
        "version": (f"{n}.41.7", f"{n}.41.7", [f"{n}.41.70", f"{n}.7.41", f"1{n}.41.7"]),
        "phrase": (
            f'"{tag} is not a {b}"',
            f"{tag} is not a {b}",
            [f"{b} is not a {tag}", f"{tag} is a {b}, not"],
        ),
    }


def filler(chance, count):
    fields = ({"noun": chance.choice(NOUNS), "verb": chance.choice(VERBS)} for _ in range(count))
    return "\n\n".join(chance.choice(FILLER).format(**values) for values in fields)


def tool_noise(chance, session, extra=""):
    lines = [
        f"tests/test_{chance.choice(NOUNS)}.py::test_{chance.choice(VERBS)}_{n} PASSED"
        for n in range(chance.randint(20, 80))
    ]
    lines.insert(chance.randrange(len(lines)), extra)
    session.bash("pytest -v", "\n".join(lines))


def build(folder, seed=1, rounds=8):
    """Writes the transcripts. Gives (kind, query, test of a hit) for each query."""
    chance = random.Random(seed)
    sessions = [Transcript(folder, start=f"2026-03-{day:02}T09:00") for day in range(1, 29)]
    queries = []
    for prompt, answer, paraphrase in TOPICS:
        session = chance.choice(sessions).prompt(prompt)
        tool_noise(chance, session)
        session.reply(f"{filler(chance, 2)}\n\n{answer}\n\n{filler(chance, 14)}")
        queries.append(("paraphrase", paraphrase, lambda hit, answer=answer: answer in hit.text))
    for n in range(1, rounds + 1):
        for kind, (query, right, wrong) in twins(chance, n).items():
            before, after = filler(chance, chance.randint(0, 12)), filler(chance, 6)
            texts = [right, *wrong]
            homes = dict(zip(texts, chance.sample(sessions, len(texts)), strict=True))
            for text, session in homes.items():
                session.prompt("What went wrong in the deploy?")
                # The twins say it more often, and tool output repeats the right one.
                tool_noise(chance, session, f"{right} " * 3 * (text != right))
                mention = f"It comes down to {text} here. " * (1 if text == right else 3)
                session.reply(f"{before}\n\n{mention}\n\n{after}")

            def is_right(hit, right=right):
                return f"down to {right} here" in hit.text

            queries.append((kind, query, is_right))
            if kind != "camelCase parts":
                queries.append(
                    ("in a sentence", f"what went wrong with {query} in the deploy?", is_right)
                )
        cut = f"CUT_{chance.getrandbits(40):X}_ACROSS"
        session = chance.choice(sessions).prompt("Dump it. " * 80)
        session.reply("=" * (800 - chance.randint(3, len(cut) - 3)) + cut + "=" * 300)
        queries.append(
            (
                "cut by a boundary",
                cut,
                lambda hit, s=session: hit.session_id == s.session and "====" in hit.text,
            )
        )
    return queries
