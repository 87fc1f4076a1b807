"""Records where a message holds a rule or something to remember, in the table `statements`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mempalace.conversation import provenance
from mempalace.conversation.messages import Quotation, Role
from mempalace.core.hashing import digest
from mempalace.rules.kinds import MARKS, StatementKind
from mempalace.store.connection import Ledger, raw
from mempalace.store.texts import quotations_of

if TYPE_CHECKING:
    from mempalace.rules.grammar.wording import Statement

# Topics of the notes that hold a rule which was added by hand.
RULE = "rule"
RULE_EVERYWHERE = "rule for all projects"
USER_AUTHOR = "user"  # the author of a note from the command line

# Every statement has one of these. Most prompts have none, and so skip the grammar.
_CUES = (  # noqa: SIM905
    "always,never,don't,don’t,dont, not ,stop ,avoid,no more,only ,"
    "prefer,instead,rather,must,should,remember,memor,my mind, now,forward,future,next time,rule,"
    "in general,this project,this repo,codebase,projects,repos ,any project,any repo,every,"
    "before each,after each,each time,whenever,any time,anytime,when writing,when committing,"
    "when editing,when refactoring,when testing,when debugging,telling, over ,you can,you may,"
    "free to,allowed,fine to,ok to,okay to,switch,we moved,ve moved,migrated,back to using,"
    "no longer,anymore,i said,actually,change of,scratch that,second thought,was wrong,correction,"
    "we use,i hate,here on,convention,all new,we stopped"
).split(",")
_ENDS = 1500  # characters; the middle of a longer prompt was pasted
_REMEMBERING = ("remember", "memorize", "memorise")


def _statement_key(uuid: str, part: int, number: int) -> str:
    """Hash a rule's place in its message into a key that is the same in every palace and reread."""
    return digest(raw(f"{uuid}\0{part}\0{number}"), 8).hex()


def add_typed(ledger: Ledger, message: int, role: str, text: str, wing: int) -> None:
    """Record the rules and the things to remember that a prompt or a slash command states.

    Among commands, only one such as `/remember` counts.
    """
    start = 0
    quotations = quotations_of(ledger, message)
    if role == Role.COMMAND:
        name = text.split(maxsplit=1)[0]
        if not name.endswith(_REMEMBERING):
            return
        start = len(text) - len(text[len(name) :].lstrip().removeprefix("(MCP)").lstrip())
    elif not _has_cue(provenance.elided(text, quotations)):
        return
    found = _add_found(ledger, message, text, quotations, start, wing)
    stop = min((first for first, _, _ in quotations), default=len(text))
    if start and not found and len(text[start:stop].split()) > 2:
        _add(ledger, message, 0, StatementKind.NOTE, (start, stop), wing)


def add_note(ledger: Ledger, message: int, text: str, author: str, topic: str, wing: int) -> None:
    """Record a note as a rule, as the pinning or retiring of a rule, or as a thing to remember."""
    mark, _, key = topic.partition(" ")
    whole = (0, len(text))
    if topic in (RULE, RULE_EVERYWHERE):
        _add(ledger, message, 0, StatementKind.ADDED, whole, wing if topic == RULE else None)
    elif mark in MARKS:
        _add(ledger, message, 0, mark, whole, None, key)
    else:
        is_rule = author == USER_AUTHOR and _has_cue(text) and _is_one_rule(text)
        kind = StatementKind.ADDED if is_rule else StatementKind.NOTE
        _add(ledger, message, 0, kind, whole, wing)


def _has_cue(text: str) -> bool:
    """True if a text's start or end has a word like "always", which may signal a rule or note."""
    ends = f"{text[:_ENDS]} {text[_ENDS:][-_ENDS:]}".lower()
    return any(cue in ends for cue in _CUES)


def _find_statements(text: str, is_to_remember: bool = False) -> list[Statement]:
    """Find the rules, changes of mind and things to remember in a text, by their wording."""
    # Imported late: hooks import this module, and most prompts have no cue that needs the grammar.
    from mempalace.rules.grammar.wording import statements

    return list(statements(text, is_to_remember))


def _is_one_rule(text: str) -> bool:
    """True if the whole of a text is a single rule."""
    return any(
        each.kind == StatementKind.RULE and each.stop - each.start == len(text.strip())
        for each in _find_statements(text)
    )


def _add_found(
    ledger: Ledger, message: int, text: str, quotations: list[Quotation], start: int, wing: int
) -> bool:
    """Find and store the rules and notes in a prompt's typed, unquoted parts. False if none."""
    is_to_remember = start > 0  # the text follows a command such as `/remember`
    # A pin goes by a statement's number in the whole text, so that is kept where there is one.
    whole = _find_statements(text[start:], is_to_remember)
    numbers = {start + each.start: each.number for each in whole}
    has_any = False
    for first, stop in provenance.typed_stretches(len(text), [(0, start, ""), *quotations]):
        found = _find_statements(text[first:stop], is_to_remember) if quotations else whole
        for each in found:
            bounds = first + each.start, first + each.stop
            number = numbers.get(bounds[0], len(text) + bounds[0])
            _add(ledger, message, number, each.kind, bounds, None if each.is_everywhere else wing)
            has_any = True
    return has_any


def _add(
    ledger: Ledger,
    message: int,
    number: int,
    kind: str,
    bounds: tuple[int, int],
    wing: int | None,
    key: str = "",
) -> None:
    """Store a rule, note or change to a rule as a range of its message's text.

    A pinning, unpinning or retiring passes the `key` of the rule that it changes.
    """
    query = "SELECT uuid, part, timestamp FROM messages WHERE id = ?"
    uuid, part, timestamp = ledger.execute(query, (message,)).fetchone()
    ledger.execute(
        "REPLACE INTO statements VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            message,
            number,
            kind,
            key or _statement_key(uuid, part, number),
            *bounds,
            wing,
            timestamp,
        ),
    )
