"""What a new session should know: who the user is, where work stopped, and what matters."""

from __future__ import annotations

import json
from math import log2

from mempalace.agents import registry
from mempalace.core import clock, rooms
from mempalace.core.config import Config
from mempalace.core.model import Role, Section
from mempalace.ledger.conversations import wakeup_queries, wings
from mempalace.ledger.conversations.wakeup_queries import SpeechDrawer
from mempalace.ledger.file.connection import Ledger
from mempalace.masking.masker import Masker
from mempalace.recall.wakeup.page import Page, clipped, day, quoted, size

BEST = 15

_IMPORTANT = 3
_ENDING_SHARE = 5  # the last exchange gets a fifth of the room
_SHORTEST = 90  # characters; a shorter excerpt says nothing
_DIGEST_SECTIONS = (Section.OPEN, Section.GOAL, Section.FIX, Section.RESULT, Section.FILE)
_SPEAKERS = {Role.NOTE: "Note", Role.DIARY: "Diary", Role.IMPORTED: "Log", Role.PLAN: "Plan"}


def briefing(
    ledger: Ledger,
    config: Config,
    wing: int,
    budget: int,
    room: str | None = None,
    session: int = 0,
) -> str:
    """The user's identity and the best of a wing, or of one `room`. `session` is starting."""
    page = Page(budget)
    page.add("## Who you work with (identity.txt)", identity(config, page.space // 2))
    if wing:
        name = clipped(wings.wing_name(ledger, wing), 60)
        foreign = config.wake_up_shared
        shown = set() if room else _add_ending(page, ledger, wing, name, session, foreign)
        heading = f"## From {name}" + (f", room {clipped(room, 60)}" if room else "")
        drawers = _best(ledger, wing, room, shown, foreign)
        page.add(heading, _items(ledger, drawers, page.space - size(heading) - 2))
    return page.text()


def identity(config: Config, space: int) -> list[str]:
    try:
        with open(config.identity_file, "rb") as file:
            data = file.read(1 << 16)
    except OSError:
        return []
    text = data.decode(json.detect_encoding(data), "replace").strip()
    text = quoted(Masker.configured(config).mask(text, typed=True))
    if size(text) > space:
        head = text[: max(0, space - 30) * len(text) // size(text)]
        text = (
            head.rpartition("\n")[0] or head.rpartition(" ")[0] or head
        ) + "\n(the rest does not fit)"
    return [text] if text else []


def _add_ending(
    page: Page, ledger: Ledger, wing: int, name: str, besides: int, foreign: bool
) -> set[int]:
    if not (last := wakeup_queries.last_session(ledger, wing, besides, foreign)):
        return set()
    session, session_id, title, ended = last
    drawers = wakeup_queries.last_exchange(ledger, session, wing, foreign)
    space = max(_SHORTEST, page.space // _ENDING_SHARE // 2)
    items = []
    for drawer in drawers:
        parts = _speakers(ledger, drawer)
        wanted = {0} if drawer is drawers[0] else set()
        wanted |= {len(parts) - 1} if drawer is drawers[-1] else set()
        said = (f"{parts[n][0]}: {clipped(parts[n][1], space)}" for n in sorted(wanted))
        items.append(f"- [{drawer.name}] {' / '.join(said)}")
    heading = f'## The last session in {name} ended on {day(ended)}: "{clipped(title, 80)}"'
    page.add(f"{heading} (session {clipped(session_id, 80)})", items)
    _add_digest(page, ledger, session, "\n".join(items))
    # A drawer that was cut short here may have its point in the part left out.
    is_whole = len(drawers) == 1 and len(parts) <= 2 and len(drawers[0].text) <= space
    return {drawer.id for drawer in drawers if is_whole or drawer.importance < _IMPORTANT}


def _add_digest(page: Page, ledger: Ledger, session: int, shown: str) -> None:
    """Its decisions and problems compete with all others below, so they are left to that."""
    lines, model = wakeup_queries.digest_lines(ledger, session)
    space, items = page.space // _ENDING_SHARE, []
    for wanted in _DIGEST_SECTIONS:
        for section, text, drawer, *_ in lines:
            item = f"- {section} [{drawer}] {clipped(text, 200)}"
            if section == wanted and text not in shown and size(item) < space:
                items.append(item)
                space -= size(item) + 1
    page.add(
        f"## Its digest{f', written by the model {clipped(model, 60)}' if model else ''}", items
    )


def _best(
    ledger: Ledger, wing: int, room: str | None, shown: set[int], foreign: bool
) -> list[SpeechDrawer]:
    """Important drawers, of which old ones slowly give way; then recent ones, if too few."""
    drawers = [
        drawer
        for level in range(1, 6)
        for is_foreign in {False, foreign}
        for drawer in wakeup_queries.latest(ledger, wing, room, level, is_foreign, 4 * BEST)
    ]
    newest = max((drawer.timestamp for drawer in drawers), default=0)

    def worth(drawer: SpeechDrawer) -> tuple[bool, float]:
        weeks = (newest - drawer.timestamp) / (7 * clock.DAY)
        if drawer.importance < _IMPORTANT:
            return False, -weeks
        return True, drawer.importance - log2(1 + weeks) / 2

    best: list[SpeechDrawer] = []
    for drawer in sorted(
        drawers, key=lambda drawer: (worth(drawer), not drawer.continues), reverse=True
    ):
        is_new = all(
            drawer.exchange != other.exchange and drawer.text != other.text for other in best
        )
        if is_new and drawer.id not in shown and len(best) < BEST:
            best.append(drawer)
    return best


def _items(ledger: Ledger, drawers: list[SpeechDrawer], space: int) -> list[str]:
    """Short drawers are quoted whole, which leaves the longer ones more room."""
    items: dict[int, str] = {}
    for done, drawer in enumerate(sorted(drawers, key=lambda drawer: len(drawer.text))):
        tag = "" if drawer.room == rooms.GENERAL else f" {clipped(drawer.room, 30)}"
        start = f"- {day(drawer.timestamp)}{tag} [{drawer.name}] "
        share = max(_SHORTEST, space // (len(drawers) - done) - len(start) - 1)
        (speaker, first), *others = _speakers(ledger, drawer)
        items[drawer.id] = start + _excerpt(
            [(speaker, "…" * drawer.continues + first), *others], share
        )
        space -= size(items[drawer.id]) + 1
    return [items[drawer.id] for drawer in drawers]


def _excerpt(parts: list[tuple[str, str]], space: int) -> str:
    """All of a drawer if it fits, or else the text from its most telling sentence on."""
    whole = " / ".join(f"{speaker}: {clipped(text, 800)}" for speaker, text in parts)
    if len(whole) <= space:
        return whole
    _, number, start = max(
        (rooms.weight(text[start:end]), -number, -start)
        for number, (_, text) in enumerate(parts)
        for start, end in _sentences(text)
    )
    speaker, text = parts[-number]
    lead = f"{parts[0][0]}: {clipped(parts[0][1], space // 4)} / " if number else ""
    rest = [f"{speaker}: {'…' * bool(start)}{text[-start:].lstrip()}"]
    rest += [f"{speaker}: {text}" for speaker, text in parts[1 - number :]]
    return lead + clipped(" / ".join(rest), space - len(lead))


def _sentences(text: str) -> list[tuple[int, int]]:
    for mark in (". ", "? ", "! "):
        text = text.replace(mark, " \n")
    ranges, start = [], 0
    for sentence in text.split("\n"):
        ranges.append((start, start + len(sentence)))
        start += len(sentence) + 1
    return ranges


def _speakers(ledger: Ledger, drawer: SpeechDrawer) -> list[tuple[str, str]]:
    names = _SPEAKERS | {Role.ASSISTANT: registry.named(drawer.client).assistant}
    return [
        (names.get(role, "User"), text) for role, text in wakeup_queries.speakers(ledger, drawer)
    ]
