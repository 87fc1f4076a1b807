"""aider's second pass: which text is output and not speech, and which output reports a call.

Of an output with several lines, aider marks only the first with `> ` and the last with two spaces,
so the first pass takes it for a reply. A reply has a blank line before it, and never ends in
spaces. The blocks of a record still join to its text, by which a pause knows the turn.
"""

import re
from collections.abc import Iterator

from mempalace.agents import records
from mempalace.agents.reading.translator import (
    call_block,
    derived_id,
    outcome_field,
    result_block,
    with_blocks,
)
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core.json_lines import Record, text

_TYPED = (Role.USER, Role.COMMAND, Role.SHELL)
_OPENING = "\n\n> "
_CLOSING = r"(?<=  )(?:\n\n+|\Z)"
_NEXT_OUTPUT = r"(?<=  \n)(?=> )"
# This output follows a reply, and another may follow it, as the editor's does the architect's.
_USAGE = r"\n\n> Tokens: .*\nCost: .*  (?=\n|\Z)"
_COMMIT = r"\s*(?:> )?Commit ([0-9a-f]{7,40}) (.+)"
_RUNNING = r"Running (.+)"


def corrected(record: Record, state: Record, is_attached: bool | None = None) -> Record:
    """Return a turn with its output split from its speech, and with the calls that it reports.

    `is_attached` says that no blank line stands before the turn. The archive does not tell that.
    """
    blocks = records.message_blocks(record)
    if len(blocks) != 1:
        return record
    role, words = blocks[0].get("role"), records.turn_text(record)
    follows_prompt, state["follows_prompt"] = state.get("follows_prompt"), role == Role.USER
    if role in _TYPED:
        state["is_command"] = role != Role.USER
        return record
    if is_attached is None:
        is_whole_output = words.endswith("  ") and _OPENING not in words
        is_attached = not follows_prompt and (words.startswith("> ") or is_whole_output)
    is_command = bool(state.get("is_command"))
    pieces = _split(words, is_attached, is_command) if role == Role.ASSISTANT else [(False, words)]
    found: list[Record] = []
    for is_speech, piece in pieces:
        if is_speech:
            found.append(blocks[0] | {"text": piece})
            continue
        for output in re.split(_NEXT_OUTPUT, piece):
            call_id = derived_id(text(record.get("uuid")), str(len(found)))
            found += _output_blocks(output, call_id, is_command)
    return with_blocks(record, found)


def _split(words: str, is_attached: bool, is_command: bool) -> Iterator[tuple[bool, str]]:
    """Yield the pieces of a run of unmarked lines, each after whether it is speech."""
    while words:
        if is_attached:
            closing = re.search(_CLOSING, words)
            end = closing.end() if closing else (len(words) if is_command else 0)
            if words.endswith("  ") and _OPENING not in words[end:]:
                end = len(words)  # a line within the output ended in spaces
        elif usage := re.search(_USAGE, words):
            end = usage.start()
        elif words.endswith("  ") and _OPENING in words:
            end = words.rindex(_OPENING)  # any before it are quotations in the reply
        else:
            end = len(words)
        if end:
            yield not is_attached, words[:end]
        words, is_attached = words[end:], not is_attached


def _output_blocks(output: str, call_id: str, is_command: bool) -> list[Record]:
    """Build the block of one output, after that of the commit or the command that it reports.

    aider does not log how a command ended. A line that follows a typed command is that one's.
    """
    if commit := re.match(_COMMIT, output):
        call = call_block("commit", {"sha": commit[1], "subject": commit[2].strip()}, call_id)
        return [call, result_block(output, call_id) | outcome_field(CallOutcome.PASSED)]
    if not is_command and (running := re.fullmatch(_RUNNING, output)):
        call = call_block("shell", {"command": running[1]}, call_id)
        return [call, result_block(output, call_id) | outcome_field(CallOutcome.UNKNOWN)]
    return [result_block(output)]
