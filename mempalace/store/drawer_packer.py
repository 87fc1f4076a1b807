"""Packs new messages into drawers."""

from typing import NamedTuple

from mempalace.conversation.messages import EMBEDDED_KINDS, TYPED_ROLES, Kind, Message
from mempalace.core.hashing import digest
from mempalace.store import keywords
from mempalace.store.compression import compress_drawer
from mempalace.store.connection import Ledger, raw
from mempalace.text import chunking, rooms

NOTE_IMPORTANCE = 3  # the least that a note has, since someone thought it worth filing
_WORTH_COMPRESSING = 200  # bytes
_NEW_DRAWER = """
    INSERT INTO drawers (name, wing, session, thread, source, exchange, anchor, previous, continues,
        kind, timestamp, branch, prompt_length, room, importance)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 'general', 1) ON CONFLICT (name) DO NOTHING"""


class _Cut(NamedTuple):
    """A piece of a message, and the id of the drawer that it starts, or none."""

    name: str
    text: str


class OpenThread:
    """A conversation that is being added to.

    `exchange` is the message that opened its latest exchange.
    """

    def __init__(self, id: int, session: int | None, wing: int, exchange: int) -> None:
        self.id = id
        self.session = session
        self.wing = wing
        self.exchange = exchange


class _OpenDrawer:
    """The last drawer of a thread and kind, which may still grow."""

    def __init__(
        self,
        id: int,
        name: str,
        anchor: int,
        text: str = "",
        prompt_length: int = 0,
        before: str = "",
    ) -> None:
        self.id = id
        self.name = name
        self.anchor = anchor
        self.text = text
        self.prompt_length = prompt_length
        self.before = before
        self.indexed = (text, prompt_length)


class DrawerPacker:
    """Cuts messages into drawers, within one transaction. Call `flush` before that commits."""

    def __init__(self, ledger: Ledger, source: int | None) -> None:
        self.added = 0
        self._ledger = ledger
        self._source = source
        self._open: dict[tuple[int, str], _OpenDrawer | None] = {}
        self._changed: dict[int, tuple[_OpenDrawer, str]] = {}

    def pack(self, thread: OpenThread, message: Message, message_id: int, anchor: int) -> None:
        """Append a message to its conversation's drawers, starting new drawers as needed.

        Messages share a drawer only if they have the same kind and `anchor`, the prompt or tool
        call that they follow.
        """
        key = (thread.id, message.kind)
        drawer = self._open[key] if key in self._open else self._last_drawer(*key)
        used = len(drawer.text) if drawer and drawer.anchor == anchor else 0
        started = False
        for name, piece in self._as_laid_out(message, drawer) or _cut(message, used):
            if name:
                drawer = self._new_drawer(name, thread, message, anchor, drawer, started)
            if drawer and piece:
                self._append(drawer, piece, message, message_id)
                started = True
        self._open[key] = drawer

    def flush(self) -> None:
        """Write and index the text of every drawer that has changed."""
        changed = [self._changed[drawer] for drawer in sorted(self._changed)]
        self._changed.clear()
        for drawer, kind in changed:
            write_text(self._ledger, drawer.id, kind, drawer.text, drawer.prompt_length)
        # Together and in order: FTS5 writes a segment at each lower rowid, and at many other
        # statements.
        for drawer, _ in changed:
            self._index(drawer)

    def _as_laid_out(self, message: Message, last: _OpenDrawer | None) -> list[_Cut]:
        """Cut an imported message into the same drawers that it had in its original palace.

        The result is empty if those are not known, or do not fit this ledger.
        """
        pieces: list[_Cut] = []
        start = 0
        for name, length in message.layout:
            used = 0
            if last and name == last.name and not start:
                name, used = "", len(last.text) + len(chunking.SEPARATOR)
            elif not name or self._is_taken(name):
                return []
            if not 0 < length <= chunking.DRAWER_SIZE - used:
                return []
            pieces.append(_Cut(name, message.text[start : start + length]))
            start += length
        return pieces if start == len(message.text) and len(dict(pieces)) == len(pieces) else []

    def _is_taken(self, name: str) -> bool:
        """True if a drawer already has this id."""
        return bool(self._ledger.number("SELECT 1 FROM drawers WHERE name = ?", name))

    def _last_drawer(self, thread: int, kind: str) -> _OpenDrawer | None:
        """Load a conversation's latest drawer of one kind, to which text may be added."""
        row = self._ledger.execute(
            f"""SELECT d.id, d.name, d.anchor, {keywords.INPUT}
               WHERE d.thread = ? AND d.kind = ? ORDER BY d.id DESC LIMIT 1""",
            (thread, kind),
        ).fetchone()
        return _OpenDrawer(*row) if row else None

    def _new_drawer(
        self,
        name: str,
        thread: OpenThread,
        message: Message,
        anchor: int,
        previous: _OpenDrawer | None,
        continues: bool,
    ) -> _OpenDrawer:
        """Insert an empty drawer, under another id if `name` is taken."""
        place = thread.wing, thread.session, thread.id, self._source, thread.exchange, anchor
        order = previous and previous.id, continues
        origin = message.kind, message.origin.timestamp, message.origin.branch
        while not (
            row := self._ledger.execute(_NEW_DRAWER, (name, *place, *order, *origin))
        ).rowcount:
            name = digest(raw(name), 8).hex()  # it was taken, by what is left of a revision, say
        drawer_id = row.lastrowid or 0
        self.added += 1
        return _OpenDrawer(
            drawer_id, name, anchor, before=previous.text if previous and continues else ""
        )

    def _append(self, drawer: _OpenDrawer, piece: str, message: Message, message_id: int) -> None:
        """Add a piece of a message to the end of a drawer."""
        only_prompt_so_far = drawer.prompt_length == len(drawer.text)
        drawer.text += chunking.SEPARATOR + piece if drawer.text else piece
        end = len(drawer.text)
        # A bare slash command is tool traffic, for which `write_text` stores no prompt's length.
        if only_prompt_so_far and message.role in TYPED_ROLES and message.kind != Kind.TOOL:
            drawer.prompt_length = end
        self._ledger.execute(
            "INSERT INTO spans VALUES (?, ?, ?, ?)", (message_id, drawer.id, end - len(piece), end)
        )
        self._changed[drawer.id] = (drawer, message.kind)

    def _index(self, drawer: _OpenDrawer) -> None:
        """Put a drawer's text in the keyword index, in place of what it had there."""
        if drawer.indexed[0]:
            keywords.unindex(self._ledger, drawer.id, *drawer.indexed, drawer.before)
        drawer.indexed = (drawer.text, drawer.prompt_length)
        keywords.index(self._ledger, drawer.id, *drawer.indexed, drawer.before)


def first_name(uuid: str, text: str) -> str:
    """Compute the default id of a note's first drawer, from the note's uuid and text."""
    return _name(_identity(uuid, 0, text), 1)


def _cut(message: Message, used: int) -> list[_Cut]:
    """Cut a message into pieces that fit drawers, each with the id of any drawer it starts."""
    identity = _identity(message.uuid, message.part, message.text)
    return [
        _Cut(_name(identity, number) if number else "", piece)
        for number, piece in enumerate(chunking.split(message.text, used))
    ]


def _identity(uuid: str, part: int, text: str) -> bytes:
    """Hash a message's uuid, part and text, from which its drawers' ids are made."""
    return digest(raw(f"{uuid}\0{part}\0{text}"))


def _name(identity: bytes, number: int) -> str:
    """Compute the id of a message's nth drawer."""
    return digest(identity + str(number).encode(), 8).hex()


def write_text(ledger: Ledger, drawer: int, kind: str, text: str, prompt_length: int) -> None:
    """Store a drawer's text, choose its room, and queue it for a vector.

    Only tool traffic is compressed: it is most of all text, and seldom read.
    """
    data = raw(text)
    is_packed = kind == Kind.TOOL and len(data) >= _WORTH_COMPRESSING
    stored = (None, compress_drawer(data)) if is_packed else (data, None)
    ledger.execute("REPLACE INTO texts VALUES (?, CAST(? AS TEXT), ?)", (drawer, *stored))
    if kind != Kind.TOOL:
        ledger.execute(
            """UPDATE drawers SET room = iif(room_is_chosen, room, ?), importance = ?,
                   prompt_length = ? WHERE id = ?""",
            (*rooms.classify(text, kind, prompt_length), prompt_length, drawer),
        )
    query = "INSERT OR IGNORE INTO pending SELECT id, ? FROM spaces WHERE every_kind OR ?"
    ledger.execute(query, (drawer, kind in EMBEDDED_KINDS))
