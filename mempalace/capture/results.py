"""The report that a mine returns."""

from dataclasses import dataclass, field

from mempalace.vectors.indexer import EmbeddingReport


@dataclass
class MineReport(EmbeddingReport):
    """What a mine saved, skipped and could not read."""

    saved: int = 0  # files
    project_files: int = 0  # the saved files that are not conversations
    unchanged: int = 0  # files
    skipped: dict[str, list[str]] = field(default_factory=dict)  # the paths for each reason
    failed: dict[str, str] = field(default_factory=dict)  # each path's error
    without_messages: list[str] = field(default_factory=list)
    cut_off: list[str] = field(default_factory=list)  # files of which only a part could be read
    messages: int = 0
    known_messages: int = 0  # those that were in the palace already
    drawers: int = 0
    skipped_records: dict[str, int] = field(default_factory=dict)
    unknown_records: dict[str, int] = field(default_factory=dict)
    sync_error: str | None = None
    reread: int = 0  # sessions that were read again from the archive
    warnings: list[str] = field(default_factory=list)  # about the config
