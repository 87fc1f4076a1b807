"""Stores vectors in blocks, and the queue of drawers that still need one."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from mempalace.conversation.messages import EMBEDDED_KINDS
from mempalace.core.errors import EmbedderMismatchError
from mempalace.store.connection import IN_LIST, Ledger, id_list, sql_list
from mempalace.store.texts import drawer_texts

# A row for each vector would make a scan four times slower. This many, as floats, still fit the
# processor's cache, and are little to rewrite when one is added.
BLOCK_SIZE = 256

_BLOCKS = "SELECT id, drawers, scales, codes FROM vector_blocks"
_BLOCKS_IN_MEMORY = 64
_WANTED = f"NOT superseded AND (:all OR kind IN {sql_list(EMBEDDED_KINDS)})"
_ID, _SCALE = struct.Struct("<q"), struct.Struct("<f")


class Space(NamedTuple):
    """The set of vectors that one model made.

    Search uses the active one, and `reembed` fills another.
    """

    id: int
    token: str
    model: str | None
    dimension: int
    probe: bytes | None
    baseline: float
    active: bool
    every_kind: bool
    revision: int

    def require_model(self, model: str) -> None:
        """Raise an error if this set of vectors was made by another embedding model."""
        if self.model not in (None, model):
            raise EmbedderMismatchError(
                f"This palace was embedded with {self.model}, but the configured model is {model}; "
                "run `mempalace reembed`, or set the model back."
            )


class Vector(NamedTuple):
    """A drawer's vector, as int8 codes and the scale to multiply them by."""

    drawer: int
    text: str  # what was embedded
    scale: float
    codes: bytes


class Block(NamedTuple):
    """Up to `BLOCK_SIZE` vectors in one row, as packed drawer rows, scales and codes."""

    id: int
    drawers: bytes
    scales: bytes
    codes: bytes


def spaces(ledger: Ledger) -> list[Space]:
    """List the sets of vectors: the one that search uses, then any that `reembed` is filling."""
    query = f"SELECT {', '.join(Space._fields)} FROM spaces ORDER BY active DESC"
    return [Space(*row) for row in ledger.execute(query)]


def add_space(ledger: Ledger, model: str, probe: bytes, baseline: float, every_kind: bool) -> None:
    """Add an empty set of vectors for an embedding model, and queue the drawers for embedding.

    The first set is used by search at once. A later one replaces any that was left half filled.
    """
    for space in spaces(ledger)[1:]:
        _drop(ledger, space.id)
    space_id = ledger.insert(
        """INSERT INTO spaces (model, dimension, probe, baseline, active, every_kind)
           VALUES (?, ?, ?, ?, ?, 0)""",
        model,
        len(probe) // _SCALE.size,
        probe,
        baseline,
        not spaces(ledger),
    )
    queue_missing(ledger, space_id, every_kind)


def queue_missing(ledger: Ledger, space: int, every_kind: bool) -> None:
    """Queue each drawer that should have a vector and has none."""
    ledger.execute("UPDATE spaces SET every_kind = ? WHERE id = ?", (every_kind, space))
    ledger.execute(
        f"""INSERT OR IGNORE INTO pending SELECT :space, id FROM drawers
           WHERE {_WANTED}
           AND NOT EXISTS (SELECT 1 FROM embedded WHERE space = :space AND drawer = drawers.id)""",
        {"space": space, "all": every_kind},
    )
    if not every_kind:
        ledger.execute(
            f"""DELETE FROM pending WHERE space = ?
               AND (SELECT kind FROM drawers WHERE id = drawer)
               NOT IN {sql_list(EMBEDDED_KINDS)}""",
            (space,),
        )


def activate(ledger: Ledger, space: int) -> None:
    """Make one model's set of vectors the one that search uses, and delete the other sets."""
    for other in spaces(ledger):
        if other.id != space:
            _drop(ledger, other.id)
    ledger.execute("UPDATE spaces SET active = 1 WHERE id = ?", (space,))


def count_pending(ledger: Ledger, every_kind: bool) -> int:
    """Count the drawers that wait for a vector. With `every_kind`, tool output counts too."""
    found = spaces(ledger)
    if found and found[-1].every_kind == every_kind:
        return ledger.number("SELECT count(*) FROM pending WHERE space = ?", found[-1].id)
    space = found[-1].id if found else 0
    return ledger.number(
        f"""SELECT count(*) FROM drawers d WHERE {_WANTED.replace(":all", "?")} AND (
               NOT EXISTS (SELECT 1 FROM embedded WHERE space = ? AND drawer = d.id)
               OR EXISTS (SELECT 1 FROM pending WHERE space = ? AND drawer = d.id))""",
        every_kind,
        space,
        space,
    )


def pending_among(ledger: Ledger, space: int, drawers: Iterable[int]) -> set[int]:
    """Find which of these drawers wait for a vector."""
    query = f"SELECT drawer FROM pending WHERE space = ? AND drawer {IN_LIST}"
    return {drawer for (drawer,) in ledger.execute(query, (space, id_list(drawers)))}


def next_pending(ledger: Ledger, space: int, limit: int) -> list[tuple[int, str]]:
    """Read the row and text of the next drawers to embed.

    The newest come first, as the likeliest to be searched for.
    """
    query = """SELECT d.id FROM pending p CROSS JOIN drawers d ON d.id = p.drawer
               WHERE p.space = ? ORDER BY d.timestamp DESC, d.id DESC LIMIT ?"""
    drawers = [drawer for (drawer,) in ledger.execute(query, (space, limit))]
    texts = drawer_texts(ledger, drawers)
    return [(drawer, texts[drawer]) for drawer in drawers if drawer in texts]


def store(ledger: Ledger, space: int, vectors: Sequence[Vector]) -> int:
    """Store vectors, except for drawers that have changed meanwhile, and count those stored."""
    writer = _BlockWriter(ledger, space)
    texts = drawer_texts(ledger, (item.drawer for item in vectors))
    current = [item for item in vectors if texts.get(item.drawer) == item.text]
    for vector in current:
        writer.put(vector)
        ledger.execute("DELETE FROM pending WHERE space = ? AND drawer = ?", (space, vector.drawer))
    writer.flush()
    return len(current)


def by_text(ledger: Ledger, texts: dict[int, str]) -> dict[int, dict[str, Vector]]:
    """Read these drawers' current vectors for each embedding model, keyed by the drawer's text."""
    found: dict[int, dict[str, Vector]] = {}
    for space in spaces(ledger):
        wanted, size = texts.keys() - pending_among(ledger, space.id, texts), space.dimension
        found[space.id] = {
            texts[drawer]: Vector(
                drawer, texts[drawer], scale, each.codes[n * size : (n + 1) * size]
            )
            for each in blocks_holding(ledger, space.id, wanted)
            for n, ((drawer,), (scale,)) in enumerate(
                zip(_ID.iter_unpack(each.drawers), _SCALE.iter_unpack(each.scales), strict=True)
            )
            if drawer in wanted
        }
    return found


def remove(ledger: Ledger, drawers: Sequence[int]) -> None:
    """Delete these drawers' vectors for every model, and take them off the embedding queue."""
    for space in spaces(ledger):
        writer = _BlockWriter(ledger, space.id)
        for drawer in drawers:
            writer.remove(drawer, space.dimension)
        writer.flush()
    invalidate_caches(ledger)


def invalidate_caches(ledger: Ledger) -> None:
    """Mark every cache and index of vectors as stale, since it may hold some that are gone."""
    ledger.execute("UPDATE spaces SET token = hex(randomblob(8))")


def count(ledger: Ledger, space: int) -> int:
    """Count the vectors in one embedding model's set."""
    query = "SELECT sum(length(drawers)) FROM vector_blocks WHERE space = ?"
    return ledger.number(query, space) // _ID.size


def changed_blocks(ledger: Ledger, space: int, after_revision: int) -> list[tuple[int, int]]:
    """List the id and revision of each block of vectors changed since a revision, in order."""
    query = "SELECT id, revision FROM vector_blocks WHERE space = ? AND revision > ? ORDER BY 2, 1"
    return ledger.execute(query, (space, after_revision)).fetchall()


def block(ledger: Ledger, block_id: int) -> Block | None:
    """Read one block of vectors, or None if it is gone."""
    row = ledger.execute(f"{_BLOCKS} WHERE id = ?", (block_id,)).fetchone()
    return Block(*row) if row else None


def blocks_holding(ledger: Ledger, space: int, drawers: Iterable[int]) -> Iterator[Block]:
    """Read the blocks that have the vectors of any of these drawers."""
    query = f"""{_BLOCKS} WHERE id IN (SELECT block FROM embedded WHERE space = ?
                                      AND drawer {IN_LIST})"""
    return (Block(*row) for row in ledger.execute(query, (space, id_list(drawers))))


def blocks(ledger: Ledger, space: int, after_revision: int = 0) -> Iterator[Block]:
    """Read one model's blocks of vectors, or only those that changed after a revision."""
    query = f"{_BLOCKS} WHERE space = ? AND revision > ?"
    return (Block(*row) for row in ledger.execute(query, (space, after_revision)))


class _BlockWriter:
    """Edits a space's blocks in memory, until `flush` writes them."""

    def __init__(self, ledger: Ledger, space: int) -> None:
        self._ledger = ledger
        self._space = space
        self._loaded: dict[int, list[bytearray]] = {}
        self._last = ledger.number("SELECT max(id) FROM vector_blocks WHERE space = ?", space)

    def put(self, vector: Vector) -> None:
        """Overwrite a drawer's vector in its block, or append it to the last block."""
        fields = (_ID.pack(vector.drawer), _SCALE.pack(vector.scale), vector.codes)
        if place := self._place(vector.drawer):
            block, row = place
        else:
            block, row = self._free_row()
            self._ledger.execute(
                "INSERT INTO embedded VALUES (?, ?, ?)", (self._space, vector.drawer, block)
            )
        for column, field in zip(self._load(block), fields, strict=True):
            column[row * len(field) : (row + 1) * len(field)] = field

    def remove(self, drawer: int, dimension: int) -> None:
        """Take a drawer's vector out of its block, and the drawer off the queue."""
        if len(self._loaded) > _BLOCKS_IN_MEMORY:
            self.flush()
        if place := self._place(drawer):
            block, row = place
            for column, size in zip(
                self._load(block), (_ID.size, _SCALE.size, dimension), strict=True
            ):
                del column[row * size : (row + 1) * size]
        for table in ("embedded", "pending"):
            query = f"DELETE FROM {table} WHERE space = ? AND drawer = ?"
            self._ledger.execute(query, (self._space, drawer))

    def flush(self) -> None:
        """Write the edited blocks of vectors to the ledger, under a new revision number."""
        ledger = self._ledger
        ledger.execute("UPDATE spaces SET revision = revision + 1 WHERE id = ?", (self._space,))
        revision = ledger.number("SELECT revision FROM spaces WHERE id = ?", self._space)
        ledger.executemany(
            """UPDATE vector_blocks SET revision = ?, drawers = ?, scales = ?, codes = ?
               WHERE id = ?""",
            [(revision, *columns, block) for block, columns in self._loaded.items()],
        )
        self._loaded.clear()

    def _place(self, drawer: int) -> tuple[int, int] | None:
        """Find the block and the row in it that hold a drawer's vector, if it has one."""
        query = "SELECT block FROM embedded WHERE space = ? AND drawer = ?"
        if not (block := self._ledger.number(query, self._space, drawer)):
            return None
        return block, list(_ID.iter_unpack(self._load(block)[0])).index((drawer,))

    def _free_row(self) -> tuple[int, int]:
        """Find the block and row for a new vector, starting a block if the last is full."""
        if not self._last or len(self._load(self._last)[0]) >= BLOCK_SIZE * _ID.size:
            self._last = self._ledger.insert(
                "INSERT INTO vector_blocks VALUES (NULL, ?, 0, x'', x'', x'')", self._space
            )
        return self._last, len(self._load(self._last)[0]) // _ID.size

    def _load(self, block: int) -> list[bytearray]:
        """Load a block's drawer rows, scales and vectors for editing, unless it is loaded."""
        if block not in self._loaded:
            query = "SELECT drawers, scales, codes FROM vector_blocks WHERE id = ?"
            columns = self._ledger.execute(query, (block,)).fetchone()
            self._loaded[block] = [bytearray(column) for column in columns]
        return self._loaded[block]


def _drop(ledger: Ledger, space: int) -> None:
    """Delete one embedding model's set of vectors, and its queue of drawers to embed."""
    for table in ("pending", "embedded", "vector_blocks"):
        ledger.execute(f"DELETE FROM {table} WHERE space = ?", (space,))
    ledger.execute("DELETE FROM spaces WHERE id = ?", (space,))
