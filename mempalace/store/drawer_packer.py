"""Stores new messages' text, and lays drawers over it."""

from collections.abc import Sequence
from typing import NamedTuple

from mempalace.conversation.messages import EMBEDDED_KINDS, TYPED_ROLES, Kind, Message
from mempalace.core.hashing import digest
from mempalace.store import keywords
from mempalace.store.blocks import BlockWriter
from mempalace.store.compression import ZLIB
from mempalace.store.connection import Ledger, raw
from mempalace.store.keywords import Entry
from mempalace.text import chunking, rooms

NOTE_IMPORTANCE = 3  # the least that a note has, since someone thought it worth filing
_NEW_DRAWER = """
    INSERT INTO drawers (id, name, wing, session, thread, source, exchange, anchor, previous,
        continues, kind, timestamp, branch, prompt_length, room, importance)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (name) DO NOTHING"""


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
    """A drawer that is new or may still grow."""

    text = before = ""
    prompt_length = 0
    stored: Entry | None = None  # what the ledger has of it, if its text was read from there
    place: tuple[object, ...] = ()  # of a new one, its columns from `wing` to `branch`

    def __init__(self, id: int, name: str, anchor: int, kind: str) -> None:
        self.id = id
        self.name = name
        self.anchor = anchor
        self.kind = kind

    def entry(self) -> Entry:
        """Return what the keyword index is given for this drawer."""
        return Entry(self.id, self.kind, self.text, self.prompt_length, self.before)

    def row(self) -> tuple[object, ...]:
        """Return a new drawer's columns."""
        labels = rooms.classify(self.text, self.kind, self.prompt_length)
        return self.id, self.name, *self.place, self.prompt_length, *labels


class DrawerPacker:
    """Cuts messages into drawers, within one transaction. Nothing is written before `flush`."""

    def __init__(self, ledger: Ledger, source: int | None, codec: str = ZLIB) -> None:
        self.added = 0
        self._ledger = ledger
        self._source = source
        self._blocks = BlockWriter(ledger, codec)
        self._last_id = ledger.number("SELECT max(id) FROM drawers")
        self._open: dict[tuple[int, str], _OpenDrawer | None] = {}
        self._changed: dict[int, _OpenDrawer] = {}
        self._names: set[str] = set()  # of the new drawers
        self._spans: list[tuple[int, ...]] = []

    def pack(self, thread: OpenThread, message: Message, message_id: int, anchor: int) -> None:
        """Append a message to its conversation's drawers, starting new drawers as needed.

        Messages share a drawer only if they have the same kind and `anchor`, the prompt or tool
        call that they follow.
        """
        kind, origin = message.kind, message.origin
        key = (thread.id, kind)
        drawer = self._open[key] if key in self._open else self._last_drawer(key, message, anchor)
        used = len(drawer.text) if drawer and drawer.anchor == anchor else 0
        place = thread.wing, thread.session, thread.id, self._source, thread.exchange, anchor
        # sqlite3 binds a plain string or integer much sooner than an enum or a boolean.
        about = str(kind), origin.timestamp, origin.branch
        continues = 0
        for name, piece in self._as_laid_out(message, drawer) or _cut(message, used):
            if name:
                previous, drawer = drawer, self._new_drawer(name, anchor, kind)
                drawer.place = (*place, previous and previous.id, continues, *about)
                drawer.before = previous.text if previous and continues else ""
            if drawer and piece:
                self._append(drawer, piece, message.role, message_id)
                continues = 1
        self._open[key] = drawer

    def flush(self) -> None:
        """Write the text, the drawers and their keywords, and queue the drawers for vectors."""
        ledger = self._ledger
        changed = [self._changed[drawer] for drawer in sorted(self._changed)]
        self._blocks.flush()
        self._insert([drawer for drawer in changed if not drawer.stored])
        ledger.executemany("INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?)", self._spans)
        relabel(ledger, [drawer.entry() for drawer in changed if drawer.stored])
        entries = [drawer.entry() for drawer in changed]
        queue_for_vectors(ledger, entries)
        # Last, because FTS5 writes a segment at many other statements.
        keywords.remove(ledger, [drawer.stored for drawer in changed if drawer.stored])
        keywords.add(ledger, entries)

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
        query = "SELECT 1 FROM drawers WHERE name = ?"
        return name in self._names or bool(self._ledger.number(query, name))

    def _last_drawer(
        self, key: tuple[int, str], message: Message, anchor: int
    ) -> _OpenDrawer | None:
        """Load a thread's latest drawer of one kind, with its text if a message may join that."""
        query = """SELECT id, name, anchor, kind FROM drawers WHERE thread = ? AND kind = ?
                   ORDER BY id DESC LIMIT 1"""
        if not (row := self._ledger.execute(query, key).fetchone()):
            return None
        drawer = _OpenDrawer(*row)
        if drawer.anchor == anchor or message.layout:
            (drawer.stored,) = keywords.entries(self._ledger, [drawer.id])
            _, _, drawer.text, drawer.prompt_length, drawer.before = drawer.stored
        return drawer

    def _new_drawer(self, name: str, anchor: int, kind: str) -> _OpenDrawer:
        """Start an empty drawer in the next row."""
        self.added += 1
        self._last_id += 1
        self._names.add(name)
        return _OpenDrawer(self._last_id, name, anchor, kind)

    def _append(self, drawer: _OpenDrawer, piece: str, role: str, message_id: int) -> None:
        """Add a piece of a message to the end of a drawer."""
        only_prompt_so_far = drawer.prompt_length == len(drawer.text)
        drawer.text += chunking.SEPARATOR + piece if drawer.text else piece
        end = len(drawer.text)
        is_tool = drawer.kind == Kind.TOOL  # as a bare slash command is, though it was typed
        if only_prompt_so_far and not is_tool and role in TYPED_ROLES:
            drawer.prompt_length = end
        place = self._blocks.add(message_id, drawer.id, piece, is_compressed=is_tool)
        self._spans.append((message_id, drawer.id, end - len(piece), end, *place))
        self._changed[drawer.id] = drawer

    def _insert(self, drawers: list[_OpenDrawer]) -> None:
        """Insert new drawers. One whose id is taken, as after a revision, gets another."""
        query = "SELECT 1 FROM drawers WHERE id = ?"
        rows = map(_OpenDrawer.row, drawers)
        if self._ledger.executemany(_NEW_DRAWER, rows).rowcount < len(drawers):
            refused = [each for each in drawers if not self._ledger.number(query, each.id)]
            for drawer in refused:
                drawer.name = digest(raw(drawer.name), 8).hex()
            self._insert(refused)


def relabel(ledger: Ledger, entries: Sequence[Entry]) -> None:
    """Choose the room and importance of stored drawers again, after their text has changed."""
    ledger.executemany(
        """UPDATE drawers SET room = iif(room_is_chosen, room, ?), importance = ?, prompt_length = ?
           WHERE id = ?""",
        [
            (*rooms.classify(text, kind, prompt_length), prompt_length, drawer)
            for drawer, kind, text, prompt_length, _ in entries
        ],
    )


def queue_for_vectors(ledger: Ledger, entries: Sequence[Entry]) -> None:
    """Queue new or changed drawers to be embedded, if they are of a kind that is."""
    for space, every_kind in ledger.execute("SELECT id, every_kind FROM spaces").fetchall():
        ledger.executemany(
            "INSERT OR IGNORE INTO pending VALUES (?, ?)",
            [(space, each.drawer) for each in entries if every_kind or each.kind in EMBEDDED_KINDS],
        )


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
