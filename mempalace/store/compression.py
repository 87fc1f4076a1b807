"""Compresses the archive and tool output. Each form has a checksum of its own."""

import zlib

from mempalace.core.errors import GarbledError

# Hooks have the standard library alone. Zstandard is quicker and tighter on a long stretch, since
# it sees that the client writes each tool's output twice.
ZLIB, ZSTD = "zlib", "zstd"
_LEVEL = 3
# Setting up zlib's usual tables would take longer than compressing a drawer.
_DRAWER_WINDOW, _DRAWER_MEMORY = 10, 4


def compress(data: bytes, codec: str) -> bytes:
    """Compress a chunk of the archive with zlib or Zstandard."""
    if codec == ZLIB:
        return zlib.compress(data, _LEVEL)
    import zstandard

    return zstandard.ZstdCompressor(_LEVEL, write_checksum=True).compress(data)


def compress_drawer(text: bytes) -> bytes:
    """Compress one drawer's text, with zlib set up for short input."""
    stream = zlib.compressobj(wbits=_DRAWER_WINDOW, memLevel=_DRAWER_MEMORY)
    return stream.compress(text) + stream.flush()


def decompress(data: bytes, codec: str = ZLIB) -> bytes:
    """Decompress a chunk or a drawer, and raise `GarbledError` if it is damaged."""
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
