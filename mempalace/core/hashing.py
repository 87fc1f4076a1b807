"""The one hash that the ledger uses."""

from hashlib import blake2b


def digest(data: bytes, size: int = 32) -> bytes:
    """Hash data with BLAKE2b, into `size` bytes."""
    return blake2b(data, digest_size=size).digest()
