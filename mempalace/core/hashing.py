"""The one hash that the ledger uses."""

try:
    # This is `hashlib.blake2b`, without the 3 ms that hashlib takes to load OpenSSL.
    from _blake2 import blake2b
except ImportError:
    from hashlib import blake2b


def digest(data: bytes, size: int = 32) -> bytes:
    return blake2b(data, digest_size=size).digest()
