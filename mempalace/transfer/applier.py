"""Stores the records of an export or a server. Applying them again changes nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

from mempalace.core.config import Config
from mempalace.core.json_lines import Record, label
from mempalace.forget import erasing
from mempalace.projects import wing_changes, wing_roots
from mempalace.projects.identity import Identity
from mempalace.screen.screening import LeftOutError
from mempalace.store import notes, origins, shares, tombstones, wings
from mempalace.store.connection import Ledger
from mempalace.transfer import exporter, import_knowledge, inbound
from mempalace.transfer.import_sessions import Sessions
from mempalace.transfer.import_sources import Sources
from mempalace.transfer.incoming import Incoming
from mempalace.transfer.records import HEADER, Fields, MalformedError
from mempalace.vectors.indexer import Embedding

_Takers = dict[str, Callable[[Fields], bool | None]]  # each says if its record was new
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


class Applier:
    """Hands each record to the code for its type, and counts the outcome."""

    def __init__(self, ledger: Ledger, config: Config, as_mine: bool = False) -> None:
        """With `as_mine`, an export counts as the user's own whoever wrote it."""
        self.colleagues: set[str] = set()  # who wrote the exports that are not the user's
        self._as_mine = as_mine
        self._incoming = incoming = Incoming(ledger, config)
        self.added, self.known = incoming.added, incoming.known
        self.skipped: Counter[str] = Counter()
        self.is_partial = False
        self.sources = Sources(incoming)
        self._ledger = ledger
        self._sessions = Sessions(incoming, self.sources)
        self._doomed: set[int] = set()
        shared: _Takers = {
            "message": self._sessions.take_message,
            "archive": self.sources.take_chunk,
            "note": partial(import_knowledge.take_note, incoming),
            "fact": partial(import_knowledge.take_fact, incoming),
            "tunnel": partial(import_knowledge.take_tunnel, incoming),
        }
        self._from_export: _Takers = shared | {
            HEADER: self._take_header,
            "tombstone": self._take_tombstone,
            "wing": self._take_wing,
            "origin": self._take_origin,
            "source": self.sources.take_source,
            "session": self._sessions.take_session,
            "drawer": self._sessions.take_drawer,
            "former_drawer": self._sessions.take_former_drawer,
            "title": self._sessions.take_title,
            "identity": partial(import_knowledge.take_identity, incoming),
        }
        self._from_server: _Takers = shared | {
            "tombstone": self._take_deletion,
            "session": self._sessions.take_session_change,
            "place": self._take_move,
        }

    def apply(self, records: Iterable[object], author: origins.Author | None = None) -> None:
        """Within the caller's transaction. `author` saved them, if they come from a server."""
        ledger, incoming = self._ledger, self._incoming
        incoming.author = author
        with shares.unqueued(ledger) if author else nullcontext():
            for record in map(Fields, records):
                try:
                    self._take(record, self._from_server if author else self._from_export)
                except (MalformedError, LeftOutError) as error:
                    self.skipped[str(error)] += 1
                    self.is_partial |= isinstance(error, MalformedError)
            self._sessions.flush()
        if author:
            origins.add_arrived(ledger, incoming.new_keys, author)
            shares.queue(ledger, shares.DELETION, incoming.undeleted)
            incoming.new_keys, incoming.undeleted = [], []
        if doomed := self._doomed:
            # The deletion took their titles off the server, and this palace may have more of them.
            shares.queue(ledger, shares.SESSION, erasing.sessions_of(ledger, doomed).values())
            erasing.erase(ledger, doomed)
            self.added["tombstone"] += len(doomed)
            doomed.clear()

    def _take(self, record: Fields, takers: _Takers) -> None:
        if record.kind != "message":
            self._sessions.flush()
        if record.kind not in takers:
            raise MalformedError(f"of the unknown type {record.kind!r}")
        if (is_new := takers[record.kind](record)) is not None:
            (self.added if is_new else self.known)[record.kind] += 1

    def _take_header(self, record: Fields) -> None:
        author = exporter.colleague(record.get("exported_by", Record()), self._incoming.config)
        self._incoming.colleague = None if self._as_mine else author
        if author and self._as_mine:
            origins.adopt(self._ledger, author)
        elif author:
            self.colleagues.add(author.person)

    def _take_tombstone(self, record: Fields) -> bool:
        kind, key = record.name("kind"), record.name("key")
        if tombstones.has(self._ledger, kind, key):
            return False
        if tombstones.is_still_here(self._ledger, kind, key):
            raise LeftOutError(STILL_HERE)
        tombstones.add(self._ledger, kind, [key], is_imported=True)
        return True

    def _take_deletion(self, record: Fields) -> None:
        """Only what its author saved goes."""
        ledger, incoming = self._ledger, self._incoming
        is_foreign = not incoming.author or incoming.author.is_foreign
        session, uuid = record.optional("session"), record.optional("uuid")
        found = inbound.messages_of(ledger, uuid or session, is_session=not uuid)
        theirs = {
            row: key
            for row, key in found.items()
            if incoming.is_authors(key) and not inbound.is_withdrawn(ledger, row)
        }
        self._doomed.update(theirs)
        tombstones.add(ledger, tombstones.MESSAGE, theirs.values(), is_foreign)
        if not is_foreign and len(theirs) == len(found):
            tombstones.add(ledger, tombstones.PARTLY_FORGOTTEN, filter(None, [session]))
            kind = tombstones.MESSAGE if uuid else tombstones.SESSION
            tombstones.add(ledger, kind, [uuid or record.name("session")])

    def _take_move(self, record: Fields) -> None:
        ledger, target = self._ledger, wings.find_wing(self._ledger, record.name("wing"))
        for row, name, uuid, wing in inbound.drawers_at(
            ledger, record.name("id"), record.optional("uuid")
        ):
            is_unsent = shares.is_waiting(ledger, shares.PLACE, name)
            if self._incoming.is_authors(uuid) and not is_unsent:
                stays = shares.are_one_on_server(ledger, wing, target)
                notes.move(ledger, [row], wing if stays else target, record.name("room"))

    def _take_wing(self, record: Fields) -> None:
        make = wings.unclaimed_wing if record.get("is_unclaimed", False) else wings.wing_named
        wing, roots = make(self._ledger, record.name("name")), record.each("roots")
        self._incoming.roots[record.name("name")] = [root.text("path") for root in roots]
        is_chosen = record.get("is_chosen", False)
        for root in roots:
            identity = Identity(root.optional("remote"), root.optional("birthmark"))
            marks = root.get("is_repository", False), identity, root.get("is_pinned", is_chosen)
            wing_roots.add_root(self._ledger, wing_roots.Root(root.text("path"), wing, *marks))
        for name in map(label, record.get("former_names", list[object]())):
            if name and not wings.find_wing(self._ledger, name):
                wing_changes.add_former_name(self._ledger, wing, name)
        if is_chosen:
            wing_changes.mark_chosen(self._ledger, wing)

    def _take_origin(self, record: Fields) -> None:
        if not origins.is_here(self._ledger, key := record.name("key")):
            saver = record.name("person"), record.name("machine"), record.get("is_foreign", True)
            author = origins.Author(*saver)
            if not author.is_foreign:  # the exporter saved it, on another machine
                author = self._incoming.colleague or author
            origins.add(self._ledger, key, author)
