"""Stores the records of an export or a server. Applying them again changes nothing."""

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
from mempalace.store import features, notes, origins, shares, tombstones, wings
from mempalace.store.connection import Ledger
from mempalace.transfer import export_author, import_knowledge, inbound
from mempalace.transfer.import_sessions import SessionImporter
from mempalace.transfer.import_sources import SourceImporter
from mempalace.transfer.incoming import Incoming
from mempalace.transfer.records import HEADER, Fields, MalformedError
from mempalace.vectors.indexer import EmbeddingReport

_Handlers = dict[str, Callable[[Fields], bool | None]]  # each says if its record was new
STILL_HERE = "a tombstone for something that this palace holds; an import deletes nothing"


@dataclass
class ImportReport(EmbeddingReport):
    """The outcome of an import.

    `added` and `known` count each type of record, `skipped` each reason. If `is_partial`, the
    source was cut off or damaged, and some of it could not be read.
    """

    added: dict[str, int] = field(default_factory=dict)
    known: dict[str, int] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    is_partial: bool = False


class Applier:
    """Stores records and counts the outcomes. With `as_mine`, any export counts as the user's."""

    def __init__(self, ledger: Ledger, config: Config, as_mine: bool = False) -> None:
        self.colleagues: set[str] = set()  # who wrote the exports that are not the user's
        self._as_mine = as_mine
        self._incoming = incoming = Incoming(ledger, config)
        self.added, self.known = incoming.added, incoming.known
        self.skipped: Counter[str] = Counter()
        self.is_partial = False
        self.sources = SourceImporter(incoming)
        self._ledger = ledger
        self._sessions = SessionImporter(incoming, self.sources)
        self._to_erase: set[int] = set()  # messages that their author has deleted
        shared: _Handlers = {
            "message": self._sessions.queue_message,
            "archive": self.sources.store_chunk,
            "note": partial(import_knowledge.store_note, incoming),
            "fact": partial(import_knowledge.store_fact, incoming),
            "tunnel": partial(import_knowledge.store_tunnel, incoming),
        }
        self._from_export: _Handlers = shared | {
            HEADER: self._read_header,
            "tombstone": self._store_tombstone,
            "wing": self._store_wing,
            "origin": self._store_origin,
            "source": self.sources.store_source,
            "session": self._sessions.start_session,
            "drawer": self._sessions.update_drawer,
            "former_drawer": self._sessions.store_former_drawer,
            "title": self._sessions.store_title,
            "identity": partial(import_knowledge.store_identity, incoming),
        }
        self._from_server: _Handlers = shared | {
            "tombstone": self._apply_deletion,
            "session": self._sessions.update_session,
            "place": self._apply_move,
        }

    def apply(self, records: Iterable[object], author: origins.Author | None = None) -> None:
        """Store records from an export or the sync server, in the caller's transaction.

        Only records from the server have an `author`.
        """
        ledger, incoming = self._ledger, self._incoming
        incoming.author = author
        with shares.not_queueing(ledger) if author else nullcontext():
            for record in map(Fields, records):
                try:
                    self._dispatch(record, self._from_server if author else self._from_export)
                except (MalformedError, LeftOutError) as error:
                    self.skipped[str(error)] += 1
                    self.is_partial |= isinstance(error, MalformedError)
            self._sessions.flush()
        if author:
            origins.add_arrived(ledger, incoming.new_keys, author)
            shares.queue(ledger, shares.DELETION, incoming.undeleted)
            incoming.new_keys, incoming.undeleted = [], []
        if deleted := self._to_erase:
            # The deletion took their titles off the server, and this palace may have more of them.
            shares.queue(ledger, shares.SESSION, erasing.sessions_of(ledger, deleted).values())
            erasing.erase(ledger, deleted | features.dependents(ledger, deleted))
            self.added["tombstone"] += len(deleted)
            deleted.clear()

    def _dispatch(self, record: Fields, handlers: _Handlers) -> None:
        """Pass a record to the handler for its type, and count it as added or known."""
        if record.kind != "message":
            self._sessions.flush()
        if record.kind not in handlers:
            raise MalformedError(f"of the unknown type {record.kind!r}")
        if (is_new := handlers[record.kind](record)) is not None:
            (self.added if is_new else self.known)[record.kind] += 1

    def _read_header(self, record: Fields) -> None:
        """Note who wrote the export, and whether its text counts as a colleague's."""
        exported_by = record.get("exported_by", Record())
        author = export_author.find_colleague(exported_by, self._incoming.config)
        self._incoming.colleague = None if self._as_mine else author
        if author and self._as_mine:
            origins.adopt(self._ledger, author)
        elif author:
            self.colleagues.add(author.person)

    def _store_tombstone(self, record: Fields) -> bool:
        """Store an export's tombstone, unless what it forgets is in this palace. True if new."""
        kind, key = record.name("kind"), record.name("key")
        if tombstones.has(self._ledger, kind, key):
            return False
        if tombstones.is_still_here(self._ledger, kind, key):
            raise LeftOutError(STILL_HERE)
        tombstones.add(self._ledger, kind, [key], is_imported=True)
        return True

    def _apply_deletion(self, record: Fields) -> None:
        """Queue for deletion the messages that a tombstone from the sync server names.

        Only messages that the tombstone's sender saved are deleted.
        """
        ledger, incoming = self._ledger, self._incoming
        is_foreign = not incoming.author or incoming.author.is_foreign
        session, uuid = record.optional("session"), record.optional("uuid")
        found = inbound.messages_of(ledger, uuid or session, is_session=not uuid)
        theirs = {
            row: key
            for row, key in found.items()
            if incoming.is_saved_by_author(key) and not inbound.is_in_unshared_wing(ledger, row)
        }
        self._to_erase.update(theirs)
        tombstones.add(ledger, tombstones.MESSAGE, theirs.values(), is_foreign)
        if not is_foreign and len(theirs) == len(found):
            tombstones.add(ledger, tombstones.PARTLY_FORGOTTEN, filter(None, [session]))
            kind = tombstones.MESSAGE if uuid else tombstones.SESSION
            tombstones.add(ledger, kind, [uuid or record.name("session")])

    def _apply_move(self, record: Fields) -> None:
        """Move drawers to the wing and room that the sync server says their author chose.

        A move that was made in this palace and is not pushed yet wins.
        """
        ledger, target = self._ledger, wings.find_wing(self._ledger, record.name("wing"))
        for drawer in inbound.find_drawers(ledger, record.name("id"), record.optional("uuid")):
            is_unsent = shares.is_waiting(ledger, shares.PLACE, drawer.name)
            if self._incoming.is_saved_by_author(drawer.first_uuid) and not is_unsent:
                stays = shares.are_one_on_server(ledger, drawer.wing, target)
                wing = drawer.wing if stays else target
                notes.move(ledger, [drawer.row], wing, record.name("room"))

    def _store_wing(self, record: Fields) -> None:
        """Create a wing if it is missing, and add its folders and former names."""
        make = wings.unclaimed_wing if record.get("is_unclaimed", False) else wings.wing_named
        wing = make(self._ledger, record.name("name"))
        roots = record.children("roots")
        self._incoming.roots[record.name("name")] = [root.text("path") for root in roots]
        is_chosen = record.get("is_chosen", False)
        for root in roots:
            identity = Identity(root.optional("remote"), root.optional("birthmark"))
            is_repository = root.get("is_repository", False)
            is_pinned = root.get("is_pinned", is_chosen)
            added = wing_roots.Root(root.text("path"), wing, is_repository, identity, is_pinned)
            wing_roots.add_root(self._ledger, added)
        for name in map(label, record.values("former_names")):
            if name and not wings.find_wing(self._ledger, name):
                wing_changes.add_former_name(self._ledger, wing, name)
        if is_chosen:
            wing_changes.mark_chosen(self._ledger, wing)

    def _store_origin(self, record: Fields) -> None:
        """Record who saved a message or session, unless this palace has it already."""
        if not origins.is_here(self._ledger, key := record.name("key")):
            person, machine = record.name("person"), record.name("machine")
            author = origins.Author(person, machine, record.get("is_foreign", True))
            if not author.is_foreign:  # the exporter saved it, on another machine
                author = self._incoming.colleague or author
            origins.add(self._ledger, key, author)
