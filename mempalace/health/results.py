"""The result of `status`."""

from dataclasses import dataclass, field

from mempalace.learning.results import LearningStatus


@dataclass(frozen=True)
class Status:
    """A palace's counts, sizes and warnings. Sizes are in bytes."""

    palace: str
    drawers: int
    unembedded: int
    sessions: int
    messages: int
    wings: dict[str, int]  # each wing's number of drawers
    backend: str
    model: str | None
    is_model_usable: bool  # false if it is not on this machine, or another is configured
    size: int  # of the ledger
    index_size: int
    quarantine_size: int
    free_space: int
    warnings: list[str]
    last_message: str | None
    paused_since: str | None
    learning: LearningStatus
    unknown_records: dict[str, int] = field(default_factory=dict)  # each record type's count
    to_reread: int = 0  # sessions that are yet to be read again from the archive
    recalls: dict[str, int] = field(default_factory=dict)  # unasked recalls at each moment
    recall_tokens: int = 0  # what that cost, at four characters to a token
