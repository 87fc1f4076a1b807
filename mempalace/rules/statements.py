"""Notes where a message holds a rule, or something to remember, as the message is filed."""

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
RULE, RULE_EVERYWHERE = "rule", "rule for all projects"
TYPIST = "user"  # the author of a note from the command line

# Most prompts have none of these, and their save then loads nothing more.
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


def key_of(uuid: str, part: int, number: int) -> str:
    """A statement has the same key in every palace, and after its message is filed again."""
    return digest(raw(f"{uuid}\0{part}\0{number}"), 8).hex()


def add_typed(ledger: Ledger, message: int, role: str, text: str, wing: int) -> None:
    """For a prompt or a slash command. Only a command to remember can set a rule."""
    start, quotations = 0, quotations_of(ledger, message)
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
    mark, _, key = topic.partition(" ")
    whole = (0, len(text))
    if topic in (RULE, RULE_EVERYWHERE):
        _add(ledger, message, 0, StatementKind.ADDED, whole, wing if topic == RULE else None)
    elif mark in MARKS:
        _add(ledger, message, 0, mark, whole, None, key)
    else:
        is_rule = author == TYPIST and _has_cue(text) and _is_one_rule(text)
        _add(
            ledger, message, 0, StatementKind.ADDED if is_rule else StatementKind.NOTE, whole, wing
        )


def _has_cue(text: str) -> bool:
    ends = f"{text[:_ENDS]} {text[_ENDS:][-_ENDS:]}".lower()
    return any(cue in ends for cue in _CUES)


def _is_one_rule(text: str) -> bool:
    from mempalace.rules.grammar.wording import statements

    return any(
        each.kind == StatementKind.RULE and each.stop - each.start == len(text.strip())
        for each in statements(text)
    )


def _add_found(
    ledger: Ledger, message: int, text: str, quotations: list[Quotation], start: int, wing: int
) -> bool:
    """Add the statements in what the user typed, from `start` on. False if there is none."""
    from mempalace.rules.grammar.wording import statements

    def found_in(first: int, stop: int) -> list[Statement]:
        return [*statements(text[first:stop], is_to_remember=start > 0)]

    # A pin goes by a statement's number in the whole text, so that is kept where there is one.
    whole = found_in(start, len(text))
    numbers = {start + each.start: each.number for each in whole}
    has_any = False
    for first, stop in provenance.typed_stretches(len(text), [(0, start, ""), *quotations]):
        for each in found_in(first, stop) if quotations else whole:
            span = first + each.start, first + each.stop
            number = numbers.get(span[0], len(text) + span[0])
            _add(ledger, message, number, each.kind, span, None if each.is_everywhere else wing)
            has_any = True
    return has_any


def _add(
    ledger: Ledger,
    message: int,
    number: int,
    kind: str,
    span: tuple[int, int],
    wing: int | None,
    key: str = "",
) -> None:
    query = "SELECT uuid, part, timestamp FROM messages WHERE id = ?"
    uuid, part, timestamp = ledger.execute(query, (message,)).fetchone()
    ledger.execute(
        "REPLACE INTO statements VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (message, number, kind, key or key_of(uuid, part, number), *span, wing, timestamp),
    )
