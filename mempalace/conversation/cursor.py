"""How far a source has been read, and what came of saving it."""

from __future__ import annotations

import json
from enum import StrEnum

from mempalace.core.json_lines import Record


class SourceKind(StrEnum):
    """How the archive holds a source."""

    TRANSCRIPT = "transcript"  # its own lines, masked
    TRANSLATED = "translated"  # records made from it, in the outline of agents/records.py
    SIDE_FILE = "side file"  # each version whole, with no messages of its own


class SourceCursor:
    """How far a source has been read. An id of 0 means that it has no row yet.

    `offset` is where the source's archive ends, which for a file of lines is a position in the
    file too. Any other source keeps its position in `state`, with all else that its reader must
    remember. `seen` is how the source looked when it was last read to its end.
    """

    def __init__(
        self,
        id: int = 0,
        offset: int = 0,
        checksum: int = 0,
        edges: int = 0,
        inode: str = "",
        seen: str = "",
        state: str = "{}",
        kind: str = SourceKind.SIDE_FILE,
    ) -> None:
        self.id = id
        self.offset = offset
        self.checksum = checksum
        self.edges = edges
        self.inode = inode
        self.seen = seen
        self.state: Record = json.loads(state)
        self.kind = kind
        self.loaded_as = (id, offset)

    @property
    def is_new(self) -> bool:
        """True if nothing of the source has been read yet."""
        return not (self.offset or self.seen)

    def started_over(self) -> SourceCursor:
        """Make a cursor at the source's start.

        Storing it makes a new row, and the old one keeps its archive.
        """
        fresh = SourceCursor()
        fresh.loaded_as = self.loaded_as
        return fresh


def source_kind(state: Record) -> str:
    """Tell from a cursor's state if a source is a transcript, a translation or a side file.

    The state is all that an export or a server has to go by.
    """
    if "format" in state:
        return SourceKind.TRANSLATED
    return SourceKind.TRANSCRIPT if "session" in state else SourceKind.SIDE_FILE


class SaveOutcome(StrEnum):
    """What came of saving a file. All but the first three are shown as the reason for a skip."""

    SAVED = "saved"
    UNCHANGED = "unchanged"
    UNFINISHED = "unfinished"
    EXCLUDED = "excluded in config"
    BEFORE_INSTALL = "ended before `install --no-backfill`"
    OUT_OF_SCOPE = "outside the projects that mempalace is installed in"
    FOREIGN = "not a conversation in a known format"
    OWN_EXPORT = "written by mempalace; `mempalace import` reads its JSON Lines"
    OLD_PALACE = "a palace of MemPalace 3.x, which `mempalace import` reads"
    NO_MESSAGES = "without any message"
    EMPTY = "empty"
    FORGOTTEN = "forgotten"
    OVERTAKEN = "being saved by another mine"
