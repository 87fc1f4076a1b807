"""Stores the text of messages, in blocks. A block is written once, and later only deleted.

A prompt, reply or note has a block to itself, as plain text. Tool traffic is most of all text and
is seldom read, so consecutive messages of it share a compressed block.
"""

from collections.abc import Iterable

from mempalace.core.errors import GarbledError
from mempalace.store.compression import ZLIB, compress, decompress
from mempalace.store.connection import IN_LIST, Ledger, decoded, id_list, raw

# Characters. Twice as many save 6% of the blocks' disk, and make reading a drawer 60% slower.
_BLOCK_SIZE = 1 << 17
_CACHED_BLOCKS = 32


class _OpenBlock:
    """A block that is being filled."""

    def __init__(self, id: int, message: int, is_compressed: bool) -> None:
        self.id = id
        self.message = message  # the first one in it
        self.is_compressed = is_compressed
        self.drawers: list[int] = []
        self.pieces: list[str] = []
        self.size = 0


class BlockWriter:
    """Appends text to new blocks, within one transaction. Call `flush` before that commits."""

    def __init__(self, ledger: Ledger, codec: str = ZLIB) -> None:
        self._ledger = ledger
        self._codec = codec
        self._last_id = ledger.number("SELECT seq FROM sqlite_sequence WHERE name = 'blocks'")
        self._blocks: list[_OpenBlock] = []
        self._open: dict[bool, _OpenBlock] = {}

    def add(self, message: int, drawer: int, text: str, is_compressed: bool) -> tuple[int, int]:
        """Append the text of a span, and return its block and its position in that."""
        block = self._open.get(is_compressed)
        if not (block and block.size < _BLOCK_SIZE and (is_compressed or block.message == message)):
            self._last_id += 1
            block = self._open[is_compressed] = _OpenBlock(self._last_id, message, is_compressed)
            self._blocks.append(block)
        block.drawers.append(drawer)
        position = block.size
        block.pieces.append(text)
        block.size += len(text)
        return block.id, position

    def flush(self) -> None:
        """Write the blocks to the ledger."""
        query = "INSERT INTO blocks VALUES (?, CAST(? AS TEXT), ?, ?, ?, ?)"
        self._ledger.executemany(query, map(self._row, self._blocks))

    def _row(self, block: _OpenBlock) -> tuple[object, ...]:
        """Encode a block as the columns of its table."""
        text = "".join(block.pieces)
        drawers = min(block.drawers), max(block.drawers)
        if not block.is_compressed:
            return block.id, raw(text), None, None, *drawers
        _remember(self._ledger, block.id, text)  # the work record is derived from it next
        return block.id, None, compress(raw(text), self._codec), self._codec, *drawers


def read(ledger: Ledger, block: int) -> str:
    """Read a block's text, and raise `GarbledError` if it is damaged or missing."""
    if block in ledger.unpacked_blocks:
        return ledger.unpacked_blocks[block]
    query = "SELECT plain, compressed, codec FROM blocks WHERE id = ?"
    if not (row := ledger.execute(query, (block,)).fetchone()):
        raise GarbledError("a block of text is missing")
    plain, compressed, codec = row
    if plain is not None:
        return str(plain)
    text = decoded(decompress(compressed, codec))
    _remember(ledger, block, text)
    return text


def delete(ledger: Ledger, blocks: Iterable[int]) -> None:
    """Delete these blocks. No span may refer to them any more."""
    ledger.execute(f"DELETE FROM blocks WHERE id {IN_LIST}", (id_list(blocks),))
    ledger.unpacked_blocks.clear()


def _remember(ledger: Ledger, block: int, text: str) -> None:
    """Keep a compressed block's text for later reads. No other block will ever have its row."""
    cache = ledger.unpacked_blocks
    cache[block] = text
    if len(cache) > _CACHED_BLOCKS:
        del cache[next(iter(cache))]
