"""Files the records of another palace. It only adds, so doing it again changes nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from mempalace.core.config import Config
from mempalace.ledger.conversations import wings
from mempalace.ledger.deletion import tombstones
from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.sharing import inbound, origins
from mempalace.transfer.fields import Fields, MalformedError
from mempalace.transfer.gate import Gate, LeftOutError
from mempalace.transfer.import_knowledge import Knowledge
from mempalace.transfer.import_sessions import Sessions
from mempalace.transfer.import_sources import Sources
from mempalace.vectors.indexer import Embedding

STILL_HERE = "a tombstone for something that this palace holds; an import deletes nothing"


@dataclass
class ImportReport(Embedding):
    """`added` and `known` count each type of record, `skipped` each reason. If `is_partial`, the
    source was cut off or damaged, and some of it could not be read."""

    added: dict[str, int] = field(default_factory=dict)
    known: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    is_partial: bool = False


class Receiver:
    """Hands each record to the one that files its type, and counts the outcome."""

    def __init__(self, ledger: Ledger, config: Config, only_new: bool = False) -> None:
        gate = Gate(ledger, config)
        self.added, self.known = gate.added, gate.known
        self.skipped: Counter[str] = Counter()
        self.is_partial = False
        self._ledger = ledger
        self._roots = gate.roots
        self._sources = Sources(ledger, gate)
        self._sessions = Sessions(ledger, gate, self._sources, only_new)
        knowledge = Knowledge(ledger, gate)
        self._takers: dict[str, Callable[[Fields], bool | None]] = {
            "tombstone": self._take_tombstone,
            "wing": self._take_wing,
            "origin": self._take_origin,
            "source": self._sources.take_source,
            "archive": self._sources.take_chunk,
            "session": self._sessions.take_session,
            "message": self._sessions.take_message,
            "drawer": self._sessions.take_drawer,
            "title": self._sessions.take_title,
            "note": knowledge.take_note,
            "fact": knowledge.take_fact,
            "tunnel": knowledge.take_tunnel,
            "identity": knowledge.take_identity,
        }

    def receive(self, records: Iterable[object]) -> None:
        """Within the caller's transaction."""
        for record in map(Fields, records):
            try:
                self._take(record)
            except MalformedError as error:
                self.skipped[str(error)] += 1
                self.is_partial = True
            except LeftOutError as error:
                self.skipped[str(error)] += 1
        self._sessions.flush()

    def finish(self) -> None:
        """Every record has arrived."""
        self._sources.finish()

    def _take(self, record: Fields) -> None:
        if record.kind != "message":
            self._sessions.flush()
        if record.kind not in self._takers:
            raise MalformedError(f"of the unknown type {record.kind!r}")
        if (is_new := self._takers[record.kind](record)) is not None:
            (self.added if is_new else self.known)[record.kind] += 1

    def _take_tombstone(self, record: Fields) -> bool:
        kind, key = record.name("kind"), record.name("key")
        if tombstones.has(self._ledger, kind, key):
            return False
        if inbound.is_still_here(self._ledger, kind, key):
            raise LeftOutError(STILL_HERE)
        tombstones.add(self._ledger, kind, [key], is_imported=True)
        return True

    def _take_wing(self, record: Fields) -> None:
        make = wings.unclaimed_wing if record.get("is_unclaimed", False) else wings.wing_named
        wing = make(self._ledger, record.name("name"))
        self._roots[record.name("name")] = [root.text("path") for root in record.each("roots")]
        for root in record.each("roots"):
            inbound.add_root(
                self._ledger, wing, root.text("path"), root.get("is_repository", False)
            )

    def _take_origin(self, record: Fields) -> None:
        if not origins.is_here(self._ledger, key := record.name("key")):
            saver = record.name("person"), record.name("machine"), record.get("is_foreign", True)
            origins.add(self._ledger, key, origins.Author(*saver))
