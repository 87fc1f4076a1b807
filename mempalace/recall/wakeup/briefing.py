"""What a new session should know: where work stands, and what the user has asked for."""

from __future__ import annotations

from mempalace.agents import registry
from mempalace.conversation.messages import Role
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.skipping import SkippedOnError
from mempalace.core.wording import counted
from mempalace.recall import recall_queries, recalls
from mempalace.recall.excluded import is_excluded, is_session_excluded
from mempalace.recall.wakeup import wakeup_queries
from mempalace.recall.wakeup.identity import IDENTITY, identity
from mempalace.recall.wakeup.page import Line, Page, SessionLine, clipped, day
from mempalace.recall.wakeup.rule_lines import rule_lines, statement
from mempalace.recall.wakeup.wakeup_queries import PastSession
from mempalace.recall.wakeup.where_work_stands import last_words, work_lines
from mempalace.rules.standing_rules import current_facts, remembered
from mempalace.store import wings
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.text import prose, rooms
from mempalace.work.known_commands import known_commands
from mempalace.work.standing import standing

_SESSIONS = 5
_LOOKED_BACK = 3  # sessions, for one that changed something
_CLOCK_SLACK = 10 * 60_000  # a session that ends further ahead had a wrong clock
_IN_ROOM = 60  # drawers
_LONGEST_NOTE = 600
_SPEAKERS: dict[str, str] = {
    Role.USER: "User",
    Role.NOTE: "Note",
    Role.DIARY: "Diary",
    Role.IMPORTED: "Log",
}


class Section:
    """`name` is for programs, and `share` is the most of the room left that it may take."""

    def __init__(self, name: str, heading: str, lines: list[Line], share: float = 1) -> None:
        self.name = name
        self.heading = heading
        self.lines = lines
        self.share = share


class Briefing:
    """`sections` have the lines that fit. `session` is the one that starts, if it is saved."""

    def __init__(
        self,
        ledger: Ledger,
        config: Config,
        wing: int,
        budget: int,
        room: str | None = None,
        session: int = 0,
    ) -> None:
        page = Page(budget)
        self.identity = identity(config, page.space // 2)
        page.add(IDENTITY, self.identity)
        if not wing:
            offered = []
        elif room:
            offered = [_room(ledger, wing, room, Scope(teammates=config.wake_up_shared))]
        else:
            offered = _sections(ledger, config, wing, session)
        for each in offered:
            each.lines = [e for e in each.lines if not is_excluded(ledger, config, e.drawer)]
            most = int(page.space * each.share)
            kept = page.add(f"## {each.heading}", [*map(str, each.lines)], most)
            each.lines = [each.lines[place] for place in kept]
        self.sections = [each for each in offered if each.lines]
        self.text = page.text()

    @property
    def notice(self) -> str:
        """One line for the user, which quotes nothing."""
        sizes = {each.name: len(each.lines) for each in self.sections}
        parts = ["where work stands"] * ("work" in sizes or "ending" in sizes)
        nouns = {"rules": "rule", "notes": "note", "facts": "fact", "commands": "command"}
        nouns["sessions"] = "earlier session"
        parts += (counted(sizes[name], noun) for name, noun in nouns.items() if name in sizes)
        parts = parts or ["identity.txt"] * bool(self.identity)
        return f"recalled {', '.join(parts)}" if parts else ""


def _sections(ledger: Ledger, config: Config, wing: int, own: int) -> list[Section]:
    now, scope = clock.now() + _CLOCK_SLACK, Scope(teammates=config.wake_up_shared)
    sessions = wakeup_queries.latest_sessions(ledger, wing, own, scope, now, 2 * _SESSIONS)
    sessions = sessions or wakeup_queries.latest_sessions(ledger, wing, own, scope, clock.LATEST, 1)
    sessions = [each for each in sessions if not is_session_excluded(ledger, config, each.id)]
    latest, told = _latest_work(ledger, wing, sessions, scope)
    commands = [
        Line(f"{purpose}: `{command}`", drawer, time)
        for command, purpose, time, drawer in known_commands(ledger, wing)
    ]
    notes = [
        Line(statement(note), note.drawer_id, note.timestamp)
        for note in remembered(ledger, wing, now)
        if len(note.text) <= _LONGEST_NOTE
    ]
    facts = [
        Line(f"{subject} {predicate.replace('_', ' ')} {thing}", drawer or f"fact-{row}", time)
        for subject, predicate, thing, time, drawer, row in current_facts(ledger, wing)
    ]
    titles = {each.title: each for each in reversed(sessions) if each.title and each not in told}
    recent: list[Line] = [
        SessionLine(e.title, e.name, e.ended) for e in sessions if titles.get(e.title) is e
    ]
    found = [
        Section("rules", "The user's rules", rule_lines(ledger, config, wing, now), 0.6),
        Section("notes", "To remember", notes, 0.5),
        Section("facts", "Facts", facts, 0.5),
    ]
    # A resumed session has its own turns, back to its last compaction.
    since = recalls.last_compaction(ledger, own)
    for each in found if own else ():
        each.lines = [
            line
            for line in each.lines
            if not recall_queries.is_in_context(ledger, line.drawer, own, since)
        ]
    return [
        *latest,
        *found,
        Section("commands", "Commands that passed here", commands),
        Section("sessions", "Earlier sessions", recent[:_SESSIONS]),
    ]


def _latest_work(
    ledger: Ledger, wing: int, sessions: list[PastSession], scope: Scope
) -> tuple[list[Section], list[PastSession]]:
    """The last session, and if that only talked, also the one before that changed something."""
    found, told = [], []
    name = clipped(wings.wing_name(ledger, wing), 60)
    for session in sessions[:_LOOKED_BACK]:
        work = standing(ledger, session.id, scope)
        lines: list[Line] = []
        with SkippedOnError(f"where session {session.name} left its work"):
            lines += work_lines(ledger, session.id, work, scope)
        has_worked, is_last = bool(lines), session is sessions[0]
        if is_last:
            with SkippedOnError(f"the last words of session {session.name}"):
                lines += last_words(ledger, session, wing, work, scope)
        if lines:
            lead = f"The last {'session' if is_last else 'work'} in {name}"
            branch = f" on {clipped(work.branch, 80)}" * bool(work.branch)
            title = f': "{session.title}"' * bool(session.title)
            heading = (
                f"{lead}, {day(session.ended)}{branch}{title} (session {clipped(session.name, 80)})"
            )
            found.append(Section("work" if has_worked else "ending", heading, lines, 0.6))
            told.append(session)
        if has_worked:
            break
    return found, told


def _room(ledger: Ledger, wing: int, room: str, scope: Scope) -> Section:
    """Of each of its latest drawers, the whole sentence that tells most."""
    best: dict[str, tuple[int, Line]] = {}
    for drawer, time, client, role, text, is_cut in wakeup_queries.in_room(
        ledger, wing, room, scope, _IN_ROOM
    ):
        speaker = _SPEAKERS.get(role) or registry.named(client).assistant
        if role == Role.USER:
            whole = [] if is_cut else [text[a:b] for a, b in prose.own_words(text)]
        elif role in _SPEAKERS and not is_cut:
            whole = [text]
        else:
            whole = [*filter(prose.is_whole, (text[a:b] for a, b in prose.sentences(text)))]
        for sentence in whole:
            weight = rooms.weight(sentence)
            if role != Role.PEER and weight > best.get(drawer, (-1,))[0]:
                best[drawer] = weight, Line(f'{speaker}: "{sentence}"', drawer, time)
    heading = f"From {clipped(wings.wing_name(ledger, wing), 60)}, room {clipped(room, 60)}"
    return Section("room", heading, [line for _, line in best.values()])
