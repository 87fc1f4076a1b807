"""Records where a message holds a rule or something to remember, in the table `statements`."""

from mempalace.conversation.messages import Role
from mempalace.core.hashing import digest
from mempalace.rules.kinds import MARKS, USER_AUTHOR, StatementKind
from mempalace.rules.plain_rules import find_plain
from mempalace.rules.topics import RULE, RULE_EVERYWHERE, parse_quoting_topic
from mempalace.store.connection import Ledger, raw
from mempalace.store.texts import quotations_of

_REMEMBERING = ("remember", "memorize", "memorise")


def _statement_key(uuid: str, part: int, number: int) -> str:
    """Hash a rule's place in its message into a key that is the same in every palace and reread."""
    return digest(raw(f"{uuid}\0{part}\0{number}"), 8).hex()


def add_typed(ledger: Ledger, message: int, role: str, text: str, wing: int) -> None:
    """Record the rules and the things to remember that a prompt or a slash command states.

    Among commands, only one such as `/remember` counts, and all that follows it is a rule.
    """
    quotations = quotations_of(ledger, message)
    if role != Role.COMMAND:
        for number, kind, start, stop in find_plain(text, quotations):
            _add(ledger, message, number, kind, (start, stop), wing)
        return
    name = text.split(maxsplit=1)[0]
    start = len(text) - len(text[len(name) :].lstrip().removeprefix("(MCP)").lstrip())
    stop = min((first for first, _, _ in quotations), default=len(text))
    if name.endswith(_REMEMBERING) and text[start:stop].strip():
        _add(ledger, message, 0, StatementKind.RULE, (start, stop), wing)


def add_note(ledger: Ledger, message: int, text: str, author: str, topic: str, wing: int) -> None:
    """Record a note as a rule, a fact, a change to one of those, or a thing to remember."""
    mark, _, key = topic.partition(" ")
    whole = (0, len(text))
    if topic in (RULE, RULE_EVERYWHERE):
        _add(ledger, message, 0, StatementKind.ADDED, whole, wing if topic == RULE else None)
    elif mark in MARKS:
        _add(ledger, message, 0, mark, whole, None, key)
    elif about := parse_quoting_topic(topic):
        _add(ledger, message, 0, about.kind, whole, None if about.everywhere else wing, about.key)
        query = "UPDATE statements SET source = ?, repeats = ?, replaces = ? WHERE message = ?"
        ledger.execute(query, (about.source, about.repeats, about.replaces, message))
    else:
        is_rule = author == USER_AUTHOR and _is_one_rule(text)
        _add(
            ledger, message, 0, StatementKind.ADDED if is_rule else StatementKind.NOTE, whole, wing
        )


def _is_one_rule(text: str) -> bool:
    """True if the whole of a text is a single rule."""
    return any(
        each.kind == StatementKind.RULE and each.stop - each.start == len(text.strip())
        for each in find_plain(text)
    )


def _add(
    ledger: Ledger,
    message: int,
    number: int,
    kind: str,
    bounds: tuple[int, int],
    wing: int | None,
    key: str = "",
) -> None:
    """Store a statement as a range of its message's text. By default its place gives its key."""
    query = "SELECT uuid, part, timestamp FROM messages WHERE id = ?"
    uuid, part, timestamp = ledger.execute(query, (message,)).fetchone()
    key = key or _statement_key(uuid, part, number)
    ledger.execute(
        """REPLACE INTO statements (message, number, kind, key, start, stop, wing, timestamp)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        (message, number, kind, key, *bounds, wing, timestamp),
    )
