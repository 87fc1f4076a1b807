"""Tells who wrote each part of a message.

Its role tells that for most of its text. A prompt also lists its quotations: the stretches that the
user did not type.
"""

import re
from collections.abc import Sequence

from mempalace.conversation.messages import Provenance, Quotation, Role

FRAME_TAG = "mempalace-memory"  # around all that we give an agent unasked
FRAME_START, FRAME_END = f"<{FRAME_TAG}>", f"</{FRAME_TAG}>"
MASK = r"\[REDACTED:[a-z-]+\]"
_OF_ROLE: dict[str, Provenance] = {
    **dict.fromkeys((Role.USER, Role.COMMAND, Role.SHELL), Provenance.TYPED),
    **dict.fromkeys((Role.ASSISTANT, Role.PLAN, Role.TOOL_CALL, Role.SUMMARY), Provenance.AGENT),
    **dict.fromkeys((Role.SUBAGENT_PROMPT, Role.SUBAGENT_REPLY), Provenance.AGENT),
    **dict.fromkeys((Role.NOTE, Role.DIARY), Provenance.AGENT),  # or the user, as its author says
    Role.PEER: Provenance.OTHER_PERSON,
}
_LEFT_OUT: dict[str, str] = {
    Provenance.PASTED: "[pasted text]",
    Provenance.OTHER_PERSON: "[a message from a chat channel]",
    Provenance.TOOL: "[a tool's output]",
}


def is_own(role: str) -> bool:
    """True if a message in this role has the user's or the agent's own words."""
    return _OF_ROLE.get(role, Provenance.TOOL) in (Provenance.TYPED, Provenance.AGENT)


def our_frames(text: str) -> list[Quotation]:
    """Find the `<mempalace-memory>` blocks in a text, as when a handoff is given as a prompt."""
    found: list[Quotation] = []
    stop = 0
    while (start := text.find(FRAME_START, stop)) >= 0:
        if (end := text.find(FRAME_END, start)) < 0:
            break
        stop = end + len(FRAME_END)
        found.append((start, stop, Provenance.TOOL))
    return found


def typed_stretches(length: int, quotations: Sequence[Quotation]) -> list[tuple[int, int]]:
    """List the start and stop of each part of a prompt that the user typed and did not paste."""
    stretches, position = [], 0
    for start, stop, _ in [*sorted(quotations), (length, length, "")]:
        if start > position:
            stretches.append((position, start))
        position = max(position, stop)
    return stretches


def blanked(text: str, quotations: Sequence[Quotation]) -> str:
    """Overwrite a prompt's pasted or quoted ranges with newlines, so positions stay the same."""
    kept = ""
    for start, stop in typed_stretches(len(text), quotations):
        kept = kept.ljust(start, "\n") + text[start:stop]
    return kept.ljust(len(text), "\n")


def elided(text: str, quotations: Sequence[Quotation]) -> str:
    """Replace each pasted or quoted range of a prompt with a label, such as "[pasted text]"."""
    pieces: list[str] = []
    position = 0
    for start, stop, source in sorted(quotations):
        if start >= position:
            pieces += (text[position:start], _LEFT_OUT.get(source, "[…]"))
        position = max(position, stop)
    return "".join(pieces) + text[position:]


def after_masking(quotations: Sequence[Quotation], old: str, new: str) -> list[Quotation]:
    """Shift a prompt's pasted or quoted ranges from the `old` text to its masked form, `new`."""
    if old == new or not quotations:
        return list(quotations)
    kept = unmasked_pieces(old, new)
    moved = []
    for start, stop, source in quotations:
        # An edge that falls into a mask takes in that mask.
        starts = [at + min(start - was, size) for was, at, size in kept if was <= start]
        stops = [at + max(stop - was, 0) for was, at, size in kept if stop <= was + size]
        moved.append((max(starts, default=0), min(stops, default=len(new)), source))
    return moved


def unmasked_pieces(old: str, new: str) -> list[tuple[int, int, int]]:
    """List each piece of text that masking left alone: its old start, new start and size."""
    kept = []
    in_old = in_new = 0
    for piece in re.split(f"({MASK})", new):
        if piece and not re.fullmatch(MASK, piece):
            # A short last piece, such as a full stop, may also stand within what was masked.
            is_last = in_new + len(piece) == len(new)
            found = old.rfind(piece, in_old) if is_last else old.find(piece, in_old)
            if found >= 0:
                kept.append((found, in_new, len(piece)))
                in_old = found + len(piece)
        in_new += len(piece)
    return kept
