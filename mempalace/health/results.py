"""The state of a palace, and what a deletion takes from it."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Status:
    """`wings` gives each wing's number of drawers, `unknown_records` each record type's count.

    `size` is the ledger's, and all sizes are in bytes.
    """

    palace: str
    drawers: int
    unembedded: int
    sessions: int
    messages: int
    wings: dict[str, int]
    backend: str
    model: str | None
    size: int
    index_size: int
    quarantine_size: int
    free_space: int
    warnings: list[str]
    last_message: str | None
    paused_since: str | None
    unknown_records: dict[str, int] = field(default_factory=dict)
    to_reread: int = 0  # sessions that are yet to be read again from the archive
    recalls: dict[str, int] = field(default_factory=dict)  # how often each moment spoke unasked
    recall_tokens: int = 0  # what that cost, at four characters to a token
