"""Cuts text into the pieces that fill drawers. The pieces join back exactly."""

DRAWER_SIZE = 800
SEPARATOR = "\n\n"  # stands between two messages in a drawer and belongs to neither

# With less room than this, a message that does not fit starts a fresh drawer.
_WORTH_FILLING = 200
# From best to worst. A break counts if it leaves the piece at least this full.
_BREAKS = (
    (("\n\n", "\r\n\r\n"), 0.5),
    (("\n",), 0.5),
    ((". ", "? ", "! ", "。", "？", "！"), 0.6),
    ((" ", "\t", "\n"), 0.25),
    ((",", ";", "，", "、"), 0.5),
)


def split(text: str, used: int = 0) -> list[str]:
    """Cut a message into drawer-sized pieces, starting in a drawer that has `used` characters.

    The first piece goes into that drawer, and is empty if nothing should. Each further piece starts
    a drawer. Earlier text is never cut again, so the result is the same whenever the messages
    arrive.
    """
    room = DRAWER_SIZE - used - len(SEPARATOR) if used else 0
    if len(text) <= room:
        return [text]
    start = _break_before(text, 0, room) if room >= _WORTH_FILLING else 0
    pieces = [text[:start]]
    while len(text) - start > DRAWER_SIZE:
        end = _break_before(text, start, DRAWER_SIZE) or start + DRAWER_SIZE
        pieces.append(text[start:end])
        start = end
    pieces.append(text[start:])
    return pieces


def _break_before(text: str, start: int, room: int) -> int:
    """Find the best place to cut a text within `room` characters of `start`, or return 0."""
    for marks, fullness in _BREAKS:
        earliest = start + int(room * fullness)
        best = 0
        for mark in marks:
            found = text.rfind(mark, earliest, start + room)
            if found >= 0:
                best = max(best, found + len(mark))
        if best:
            return best
    return 0
