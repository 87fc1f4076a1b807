"""Compresses the archive and tool output. Each form has a checksum of its own."""

import zlib

from mempalace.core.errors import GarbledError

# Hooks have the standard library alone. Zstandard is quicker and tighter on a long stretch, since
# it sees that the client writes each tool's output twice.
ZLIB, ZSTD = "zlib", "zstd"
_LEVEL = 3
_ARCHIVE_LEVEL = 5  # 5% smaller than 3. It is spent before the write lock is taken.


def compress(data: bytes, codec: str, *, is_archive: bool = False) -> bytes:
    """Compress a chunk of the archive or a block of text, with zlib or Zstandard."""
    if codec == ZLIB:
        return zlib.compress(data, _LEVEL)
    import zstandard

    level = _ARCHIVE_LEVEL if is_archive else _LEVEL
    return zstandard.ZstdCompressor(level, write_checksum=True).compress(data)


def decompress(data: bytes, codec: str) -> bytes:
    """Decompress a chunk or a block, and raise `GarbledError` if it is damaged."""
    if codec == ZSTD:
        return _from_zstd(data)
    try:
        return zlib.decompress(data)
    except (zlib.error, TypeError) as error:
        raise GarbledError(error) from None


def _from_zstd(data: bytes) -> bytes:
    """Decompress Zstandard data, and raise `GarbledError` if it is damaged or cut off."""
    import zstandard

    stream = zstandard.ZstdDecompressor().decompressobj()  # which trusts no size in the header
    try:
        whole = stream.decompress(data)
    except (zstandard.ZstdError, TypeError) as error:
        raise GarbledError(error) from None
    if not stream.eof:
        raise GarbledError("compressed data is cut off")
    return whole
