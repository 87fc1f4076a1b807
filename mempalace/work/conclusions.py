"""Finds what a session concluded. A reply concludes if the agent then handed back to the user."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from mempalace.conversation.messages import Action, Role
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.store.texts import message_text, place_of
from mempalace.text import prose

_ENTRIES = 600  # of a session's end, that are looked at
_EXCHANGES = 4
_SUBSTANTIAL = 240  # characters, below which a reply only acknowledges, as after "commit that"
_ASKING = (Role.USER, Role.COMMAND, Role.PLAN, Role.IMPORTED)


class Exchange(NamedTuple):
    """The rows of a prompt and of the reply that concluded it, or 0 if none did."""

    prompt: int
    reply: int
    has_edits: bool
    is_command: bool = False  # a slash command, which as a rule is a chore such as a commit


class Conclusion(NamedTuple):
    """Whole sentences from a concluding reply, its exchange, and the exchanges after that."""

    text: str
    drawer: str
    exchange: Exchange
    later: list[Exchange]


def conclusion_of(ledger: Ledger, session: int, scope: Scope, room: int) -> Conclusion:
    """Quote the reply that concluded a session's last edits or last substantial exchange.

    The text is empty if the session has none.
    """
    exchanges = list(islice(_exchanges_from_the_end(ledger, session, scope), _EXCHANGES))
    if not exchanges:
        return Conclusion("", "", Exchange(0, 0, False), [])
    reports = (
        place
        for place, each in enumerate(exchanges)
        if not each.is_command
        and (each.has_edits or len(message_text(ledger, each.reply)) >= _SUBSTANTIAL)
    )
    place = next(reports, 0)
    chosen, later = exchanges[place], exchanges[:place]
    text = summary(message_text(ledger, chosen.reply), room, with_end=not later)
    return Conclusion(text, place_of(ledger, chosen.reply)[0] if text else "", chosen, later[::-1])


def summary(reply: str, room: int, with_end: bool) -> str:
    """Shorten a reply to its start and, if asked, its last paragraph, which names the next step."""
    ranges = list(prose.sentences(reply))
    while ranges and reply.startswith(prose.NARRATION, ranges[0][0]):
        del ranges[0]
    paragraph = reply.rstrip().rfind("\n\n")
    closing = [each for each in ranges[1:] if each[0] > paragraph > 0]
    if not (with_end and closing and closing[-1][1] - closing[0][0] <= room // 2):
        return prose.passage(reply, ranges, room)
    end = prose.passage(reply, closing, room)
    start = prose.passage(reply, ranges[: -len(closing)], room - len(end))
    whole = prose.passage(reply, ranges, room)
    return whole if whole.endswith(end) else f"{start} … {end}"


def _exchanges_from_the_end(ledger: Ledger, session: int, scope: Scope) -> Iterator[Exchange]:
    """Yield the last exchanges of a session's main conversation, the latest first."""
    query = f"""SELECT m.id, m.role, c.action FROM entries e JOIN messages m ON m.id = e.message
                LEFT JOIN calls c ON c.message = m.id
                WHERE e.thread = (SELECT id FROM threads WHERE session = ? AND agent = '')
                AND {scope.entry()} AND {scope.message()} ORDER BY e.id DESC LIMIT {_ENTRIES}"""
    reply, has_ended, has_edits = 0, True, False
    for message, role, action in ledger.execute(query, (session,)):
        if role in _ASKING:
            yield Exchange(message, reply, has_edits, role == Role.COMMAND)
            reply, has_ended, has_edits = 0, True, False
        elif role == Role.ASSISTANT and has_ended:
            reply, has_ended = message, False
        elif role == Role.INTERRUPTION or (action and action != Action.TRACK):
            has_ended = False
            has_edits = has_edits or action == Action.EDIT
    if reply:
        yield Exchange(0, reply, has_edits)
