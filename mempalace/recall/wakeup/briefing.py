"""Builds the wake-up of a new session: where work stands, and what the user has asked for."""

from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.repositories import TRUNKS
from mempalace.core.skipping import SkippedOnError
from mempalace.core.wording import counted
from mempalace.recall import recall_queries, recalls
from mempalace.recall.excluded import is_excluded, is_session_excluded
from mempalace.recall.wakeup import wakeup_queries
from mempalace.recall.wakeup.identity import IDENTITY_HEADING, identity_items
from mempalace.recall.wakeup.page import Line, Page, SessionLine, clipped, day
from mempalace.recall.wakeup.rule_lines import quote_statement, rule_line, rules_to_tell
from mempalace.recall.wakeup.where_work_stands import last_words, work_lines
from mempalace.rules.standing_rules import current_facts, remembered_notes
from mempalace.store import wings
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.text import prose, rooms
from mempalace.work.known_commands import known_commands
from mempalace.work.latest_sessions import (
    CLOCK_SLACK,
    LOOKED_BACK,
    PastSession,
    last_to_work,
    latest_on_branch,
    latest_sessions,
)
from mempalace.work.work_state import find_work_state

_SESSIONS = 5
_BRIEF = 240  # characters
_IN_ROOM = 60  # drawers
_LONGEST_NOTE = 600
_TENTATIVE = 5
_ASKED_ONCE = "What the user asked for once, perhaps only for that task"


class Section(NamedTuple):
    """A heading of the wake-up, and its lines."""

    name: str  # for programs
    heading: str
    lines: list[Line]
    share: float = 1  # the most that it may take of the room that is left


class Briefing:
    """The wake-up of a wing or room, as `text` and as the `sections` that fit the budget.

    `folder` is where the session starts, and `session` is its row, if it is saved.
    """

    def __init__(
        self,
        ledger: Ledger,
        config: Config,
        wing: int,
        budget: int,
        folder: str,
        room: str | None = None,
        session: int = 0,
    ) -> None:
        page = Page(budget)
        self.identity = identity_items(config, page.space // 2)
        page.add(IDENTITY_HEADING, self.identity)
        if not wing:
            offered = []
        elif room:
            offered = [_room_section(ledger, wing, room, Scope(teammates=config.wake_up_shared))]
        else:
            offered = _wing_sections(ledger, config, wing, folder, session)
        self.sections: list[Section] = []
        for each in offered:
            lines = [line for line in each.lines if not is_excluded(ledger, config, line.drawer)]
            most = int(page.space * each.share)
            if kept := page.add_lines(f"## {each.heading}", lines, most):
                self.sections.append(each._replace(lines=kept))
        self.text = page.text()
        self.keys = page.keys

    @property
    def notice(self) -> str:
        """One line that tells the user what was recalled, and quotes nothing."""
        sizes = {each.name: len(each.lines) for each in self.sections}
        parts = ["where work stands"] if "work" in sizes or "ending" in sizes else []
        nouns = {"rules": "rule", "notes": "note", "facts": "fact", "commands": "command"}
        nouns |= {"mistakes": "repeated mistake", "sessions": "earlier session"}
        nouns |= {"tentative": "one-time request"}
        parts += (counted(sizes[name], noun) for name, noun in nouns.items() if name in sizes)
        if not parts and self.identity:
            parts = ["identity.txt"]
        return f"recalled {', '.join(parts)}" if parts else ""


def _wing_sections(
    ledger: Ledger, config: Config, wing: int, folder: str, own: int
) -> list[Section]:
    """Gather the sections of a wing's wake-up: work, rules, notes, facts, commands and sessions.

    `own` is the starting session's row, or 0.
    """
    now = clock.now() + CLOCK_SLACK
    scope = Scope(teammates=config.wake_up_shared)
    sessions = latest_sessions(ledger, wing, scope, 2 * _SESSIONS, own)
    if on_branch := latest_on_branch(ledger, wing, scope, folder, own):
        sessions = list(
            dict.fromkeys(
                [on_branch[0], last_to_work(ledger, on_branch) or on_branch[0], *sessions]
            )
        )
    sessions = [each for each in sessions if not is_session_excluded(ledger, config, each.id)]
    latest, told = _latest_work(ledger, wing, sessions, scope)
    known = known_commands(ledger, wing)
    commands = [Line(each.text, each.drawer, each.time) for each in known if not each.is_mistake]
    mistakes = [Line(each.text, each.drawer, each.time) for each in known if each.is_mistake]
    notes = [
        Line(quote_statement(note), note.drawer_id, note.timestamp)
        for note in remembered_notes(ledger, wing, now)
        if len(note.text) <= _LONGEST_NOTE
    ]
    facts = [
        Line(f"{subject} {predicate.replace('_', ' ')} {thing}", drawer or f"fact-{row}", time)
        for subject, predicate, thing, time, drawer, row in current_facts(ledger, wing)
    ]
    rules, learned, tentative = rules_to_tell(ledger, config, wing, folder, now)
    facts += (rule_line(ledger, each) for each in learned)
    titles = {each.title: each for each in reversed(sessions) if each.title and each not in told}
    recent: list[Line] = [
        SessionLine(e.title, e.name, e.ended) for e in sessions if titles.get(e.title) is e
    ]
    found = [
        Section("rules", "The user's rules", [rule_line(ledger, each) for each in rules], 0.6),
        Section("notes", "To remember", notes, 0.5),
        Section("facts", "Facts", facts, 0.5),
        Section(
            "tentative", _ASKED_ONCE, [rule_line(ledger, e) for e in tentative[:_TENTATIVE]], 0.5
        ),
    ]
    if own:
        found = [_without_known_lines(ledger, each, own) for each in found]
    return [
        *latest,
        *found,
        Section("mistakes", "Mistakes that were made more than once", mistakes),
        Section("commands", "Commands that passed here", commands),
        Section("sessions", "Earlier sessions", recent[:_SESSIONS]),
    ]


def _without_known_lines(ledger: Ledger, section: Section, session: int) -> Section:
    """Drop the wake-up lines that quote a resumed session's own text since its last compaction."""
    since = recalls.last_compaction(ledger, session)
    lines = [
        line
        for line in section.lines
        if not recall_queries.is_in_context(ledger, line.drawer, session, since)
    ]
    return section._replace(lines=lines)


def _latest_work(
    ledger: Ledger, wing: int, sessions: list[PastSession], scope: Scope
) -> tuple[list[Section], list[PastSession]]:
    """Build wake-up sections for the first of these sessions, and return those that they cover.

    If it only talked, the last one that worked follows. So does the latest work on any branch if
    the first is on a trunk, where that work may have been merged.
    """
    found: list[Section] = []
    told = []
    name = clipped(wings.wing_name(ledger, wing), 60)
    for session in sessions[:LOOKED_BACK]:
        work = find_work_state(ledger, session.id, scope)
        lines: list[Line] = []
        with SkippedOnError(f"where session {session.name} left its work"):
            lines += work_lines(ledger, session.id, work, scope)
        has_worked, is_first = bool(lines), session is sessions[0]
        is_overtaken = is_first and any(each.ended > session.ended for each in sessions)
        # A passing question does not take the place of the work's conclusion.
        if is_first or (has_worked and sum(len(n.text) for e in found for n in e.lines) < _BRIEF):
            with SkippedOnError(f"the last words of session {session.name}"):
                lines += last_words(ledger, session, scope)
        if lines:
            lead = "The last session" if is_first else "The last work"
            branch = f" on {clipped(work.branch, 80)}" if work.branch else ""
            title = f': "{session.title}"' if session.title else ""
            place = "on this branch" if is_overtaken and work.branch else f"in {name}"
            heading = (
                f"{lead} {place}, {day(session.ended)}"
                f"{branch}{title} (session {clipped(session.name, 80)})"
            )
            found.append(Section("work" if has_worked else "ending", heading, lines, 0.6))
            told.append(session)
        if has_worked and not (is_overtaken and work.branch in TRUNKS):
            break
    return found, told


def _room_section(ledger: Ledger, wing: int, room: str, scope: Scope) -> Section:
    """Build a room's wake-up section from the most important sentence of each recent drawer."""
    best: dict[str, Line] = {}
    weights: dict[str, int] = {}
    for drawer, time, role, text, is_cut in wakeup_queries.room_texts(
        ledger, wing, room, scope, _IN_ROOM
    ):
        speaker = recall_queries.speaker(ledger, drawer, role)
        if role == Role.USER:
            whole = [] if is_cut else [text[a:b] for a, b in prose.typed_sentences(text)]
        elif role in (Role.NOTE, Role.DIARY, Role.IMPORTED) and not is_cut:
            whole = [text]
        else:
            whole = list(filter(prose.is_whole, (text[a:b] for a, b in prose.sentences(text))))
        for sentence in whole:
            weight = rooms.weight(sentence)
            if role != Role.PEER and weight > weights.get(drawer, -1):
                weights[drawer] = weight
                best[drawer] = Line(f'{speaker}: "{sentence}"', drawer, time)
    heading = f"From {clipped(wings.wing_name(ledger, wing), 60)}, room {clipped(room, 60)}"
    return Section("room", heading, list(best.values()))
