"""A coverage-guided fuzz run of one reader, from a file's bytes to the ledger.

pip install atheris; python -m tests.agents.fuzz READER -max_total_time=300
"""

import json
import os
import random
import sys
from contextlib import suppress
from itertools import count

import atheris

with atheris.instrument_imports(
    include=[
        "mempalace.agents",
        "mempalace.capture",
        "mempalace.screen",
        "mempalace.transfer",
    ]
):
    from mempalace import Palace, PalaceError
    from mempalace.transfer import importing  # noqa: F401

from benchmarks.scratch import scratch_home
from tests.support import chats
from tests.support.inspecting import assert_sound
from tests.support.oddities import ODD, places
from tests.support.transcripts import Transcript

TURNS = ["Why <private>x</private>?", "Because:\n```\ncode\n```", "ok", "ok"]
WORDS = """type role content parts text payload function_call function_call_output arguments output
call_id input apply_patch compacted message item_completed forked_from_id toolCalls result args id
functionResponse functionCall response $set $rewindTo displayContent thought subagent kind parent
recipient tool tool_use tool_result thinking attachments extracted_content <user_shell_command>
<session_context> <environment_context><cwd>/a</cwd></environment_context> user assistant""".split()  # noqa: SIM905


def seeds(reader, home):
    if reader == "zip":
        members = {"conversations.json": [chats.chatgpt(TURNS)]}
        return [chats.zipped(home / "a.zip", members, method).read_bytes() for method in (0, 8)]
    if reader == "chat-log":
        labels = ("## {speaker} ({time})\n", "**{speaker}:** ", "[{time}] {speaker}: ", "> a\n")
        return [chats.chat_log(TURNS, label).encode() for label in labels]
    session = Transcript(home).exchange(*TURNS[:2]).bash("ls", "a.txt")
    if reader == "claude-code":
        return [session.path.read_bytes()]
    if reader == "export":
        (palace := Palace(home / "seed")).mine(session.path, embed=False)
        palace.notes.add("A note", wing="w", room="r")
        palace.facts.add("a", "b", "c")
        return [chats.lines(palace.transfer.records()).encode()]
    return [write(TURNS).encode() for name, write in chats.FORMATS.items() if reader in name]


def mutate(data, most, seed):
    """Changing bytes mostly breaks the JSON, so two times in three this changes a value."""
    dice = random.Random(seed)
    with suppress(ValueError, IndexError, RecursionError):
        if seed % 3:
            try:
                records = [json.loads(data)]
            except ValueError:
                records = [json.loads(line) for line in data.splitlines()]
            spots = list(places(records))
            (holder, key), (other, other_key) = dice.choice(spots), dice.choice(spots)
            if isinstance(holder, dict) and dice.random() < 0.3:
                key = dice.choice(WORDS)
            values = dice.choice([ODD, WORDS, [other[other_key]]])
            holder[key] = json.loads(json.dumps(dice.choice(values)))
            return chats.lines(records).encode()[:most]
    return atheris.Mutate(data, most)


def main(reader, *options):
    runs = count()
    with scratch_home() as home:
        (corpus := home / "corpus").mkdir()
        for number, seed in enumerate(seeds(reader, home)):
            (corpus / str(number)).write_bytes(seed)

        def one(data):
            number = next(runs)
            palace, path = Palace(home / f"palace-{number // 20}"), home / f"{number}.jsonl"
            path.write_bytes(data)
            if reader == "export":
                with suppress(PalaceError):
                    palace.transfer.import_from(path, embed=False)
            else:
                palace.mine(path, mode="convos", embed=False)
            if number % 20 == 19 and os.path.exists(palace.path):
                assert_sound(palace)
                list(palace.transfer.records())
                for session in palace.sessions():
                    palace.session(session.session_id)

        atheris.Setup([sys.argv[0], str(corpus), *options], one, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
