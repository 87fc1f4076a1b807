"""Stores another palace's sessions, with their messages in batches."""

from mempalace.agents.stored_messages import ToolCallRebuilder
from mempalace.conversation import provenance
from mempalace.conversation.cursor import SaveOutcome
from mempalace.conversation.messages import (
    READER_VERSION,
    Client,
    Message,
    Origin,
    Role,
    Title,
    TitleRank,
)
from mempalace.core import json_lines
from mempalace.core.json_lines import Record
from mempalace.forget import copies
from mempalace.screen.screening import LeftOutError
from mempalace.store import (
    editing,
    former_drawers,
    origins,
    refiling,
    shares,
    superseding,
    tombstones,
    wings,
)
from mempalace.store.filing import MessageFiler, is_filed
from mempalace.store.titles import set_title
from mempalace.transfer import inbound
from mempalace.transfer.import_sources import SourceImporter
from mempalace.transfer.incoming import Incoming
from mempalace.transfer.records import Fields

_REVISING_CLIENTS = (Client.GEMINI, Client.CHAT_LOG)  # clients that may rewrite a message


class SessionImporter:
    """Stores incoming sessions. A pulled message that is already here keeps its position."""

    def __init__(self, incoming: Incoming, sources: SourceImporter) -> None:
        self._ledger = incoming.ledger
        self._incoming = incoming
        self._sources = sources
        self._session = Fields({}, "session")
        self._was_here = False
        self._has_forgotten = False  # whether a message of this session was forgotten here
        self._times: list[int] = []  # the session covers these, if its records give any
        self._waiting: list[Message] = []
        self._waiting_source = 0
        self._rebuilder = ToolCallRebuilder()
        self._has_old_reader = False  # so the archive may hold more than that reader found

    def start_session(self, record: Fields) -> None:
        """Validate an incoming session's record, and assign the messages that follow to it."""
        self._session = Fields({}, "session")
        for key in ("session_id", "wing", "client"):  # reading a field validates it
            record.name(key)
        for key, default in {"folder": "", "title": "", "title_rank": 0}.items():
            record.get(key, default)
        stored = inbound.find_session(self._ledger, record.name("session_id"))
        here = () if stored.client == Client.LEGACY else inbound.period_of(self._ledger, stored.row)
        self._times = [*here, *(record.time(key) for key in ("started", "ended") if key in record)]
        self._session = record
        self._was_here = bool(stored.row)
        self._has_forgotten = self._has_old_reader = False

    def queue_message(self, record: Fields) -> None:
        """Check and mask an incoming message, and queue it to be stored with the next batch."""
        if not self._incoming.admit(record):
            return
        if is_pulled := bool(self._incoming.author):  # a pulled message has its session's fields
            if not self._waiting or record.name("session_id") != self._session.name("session_id"):
                self.flush()
                self.start_session(record)
            self._times = []
        source, imported = self._sources.source_of(record)
        self._require_allowed(record, imported)
        given, work = self._parse_message(record), self._masked(record.get("work", Record()))
        text, reader = given.text, record.get("reader", 1)
        self._has_old_reader |= reader < READER_VERSION and not is_pulled
        messages = self._rebuilder.rebuild(given, work, reader)
        if given.text != text:  # the user's words were split off, so the old layout is wrong
            former_drawers.add_layout(self._ledger, given)
            given.layout = ()
        if source != self._waiting_source:
            self.flush()
        self._waiting_source = source
        for message in messages:
            if self._reconcile(message, source, is_pulled, reader):
                self._waiting.append(message)

    def _require_allowed(self, record: Fields, source: inbound.ImportedSource) -> None:
        """Raise if a message is not of the current session, or is excluded or forgotten here."""
        session, screen = self._session, self._incoming.screen
        name, folder = record.name("session_id"), session.optional("folder")
        if name != session.optional("session_id"):
            raise record.malformed("session_id")
        for project in filter(None, (folder, session.name("wing"))):
            screen.require_included(project)
        screen.require_not_forgotten(tombstones.SESSION, name)
        uuid = record.name("uuid")
        if self._sources.is_excluded_subagent(source) or uuid in screen.left_out:
            self._has_forgotten = True
            raise LeftOutError(SaveOutcome.EXCLUDED)
        self._has_forgotten |= screen.is_forgotten(tombstones.MESSAGE, uuid)
        screen.require_not_forgotten(tombstones.MESSAGE, uuid)

    def _reconcile(self, message: Message, source: int, is_pulled: bool, reader: int) -> bool:
        """Update any stored copy of an incoming message. True if it must still be stored."""
        ledger, client = self._ledger, message.origin.client
        if is_pulled and client in _REVISING_CLIENTS:
            self.flush()
        if not message.text or not origins.is_here(ledger, message.uuid):
            return True
        if client == Client.CHATGPT and reader == 1:
            return False  # the stored copy has its citations written out
        message.revises = client in _REVISING_CLIENTS
        if is_pulled and is_filed(ledger, message):
            copies.adopt_masks(ledger, message.uuid, message.part, message.text)
            message.revises = False
            return bool(message.call or message.result or message.parent)
        # An output may have been only a preview when it was first saved.
        if (message.revises or message.role == Role.TOOL_RESULT) and editing.revise(
            ledger, message, source, only_longer=not (is_pulled and message.revises)
        ):
            self._incoming.added["message"] += 1
            return False
        message.revises = False  # or different masking rules would duplicate the message
        return True

    def _masked(self, work: Record) -> Record:
        """Mask the secrets in a tool call's details: its patches, paths and folder."""
        mask, fields = self._incoming.masker.mask, Fields(work, "message")
        texts = {key: mask(fields.get(key, "")) for key in ("patch", "folder") if work.get(key)}
        edits = fields.get("edits", Record())
        masked_edits = {mask(path): mask(json_lines.text(edits[path])) for path in edits}
        return work and work | texts | {"edits": masked_edits}

    def _parse_message(self, record: Fields) -> Message:
        """Build a masked `Message` from an incoming record and the current session's fields."""
        origin = Origin(
            record.name("session_id"),
            record.optional("agent"),
            self._session.optional("folder"),
            record.optional("branch"),
            record.time("timestamp"),
            record.get("offset", 0),
        )
        origin.client = self._session.name("client")
        origin.is_headless = self._session.get("is_headless", False)
        text, layout = self._incoming.masked_text(record)
        message = Message(record.name("uuid"), record.get("part", 0), record.role(), text, origin)
        message.opens = record.get("opens", False)
        message.layout = layout
        message.call_id = record.optional("call_id") or None
        message.parent = record.optional("parent")
        quotations = [
            (each.get("start", 0), each.get("stop", 0), each.name("provenance"))
            for each in record.children("quotations")
        ]
        if any(not start <= stop <= len(record.text("text")) for start, stop, _ in quotations):
            raise record.malformed("quotations")
        message.quotations = provenance.after_masking(quotations, record.text("text"), text)
        return message

    def flush(self) -> None:
        """Store the queued messages, and update their session's title and times."""
        ledger, session = self._ledger, self._session
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        name, wing = session.name("session_id"), session.name("wing")
        before = inbound.find_session(ledger, name)
        filer = MessageFiler(
            ledger, self._waiting_source, lambda *_: wings.wing_named(ledger, wing)
        )
        filer.follows_file_order = not self._incoming.author
        filer.file_all(waiting)
        self._incoming.added.update(
            message=filer.added, drawer=filer.packer.added, session=0 if before.row else 1
        )
        if self._was_here:
            self._incoming.known["message"] += filer.known
        if self._has_old_reader and filer.added and session.name("client") != Client.LEGACY:
            refiling.request(ledger, name)
        title = self._parse_title(session)
        may_quote_forgotten = self._has_forgotten and title.rank < TitleRank.CHOSEN
        if title.rank > before.title_rank and not may_quote_forgotten:
            set_title(ledger, title, force=True)
        if self._times:
            row = inbound.find_session(ledger, name).row
            inbound.set_period(ledger, row, min(self._times), max(self._times))

    def update_drawer(self, record: Fields) -> None:
        """Give a stored drawer the wing, room, time, branch and outdated flag of its export."""
        name, wing = record.name("id"), wings.find_wing(self._ledger, record.name("wing"))
        place = inbound.DrawerPlace(
            wing,
            record.name("room"),
            bool(wing) and record.get("room_is_chosen", False),
            record.time("timestamp"),
            record.optional("branch"),
        )
        inbound.place_drawer(self._ledger, name, place)
        if record.get("superseded", False) and "session_id" in record:
            superseding.supersede_drawer(self._ledger, name)

    def store_former_drawer(self, record: Fields) -> None:
        """Store where a drawer id that is no longer in use points, so that it still resolves."""
        place = record.name("uuid"), record.get("part", 0), record.get("position", 0)
        former_drawers.add(self._ledger, record.name("id"), *place)

    def store_title(self, record: Fields) -> None:
        """Store an imported title that names its session only by the uuid of a message."""
        text = self._incoming.masker.mask(record.name("title"), typed=True)
        set_title(self._ledger, Title(text, TitleRank.GENERATED, "", record.name("leaf_uuid")))

    def update_session(self, record: Fields) -> None:
        """Apply a session's start time and title, which a server sends after its messages."""
        ledger, incoming = self._ledger, self._incoming
        name = record.name("session_id")
        row = inbound.find_session(ledger, name).row
        if not (row and incoming.author and incoming.is_saved_by_author(name)):
            return
        started, ended = record.time("started"), inbound.period_of(ledger, row)[1]
        inbound.set_period(ledger, row, started, max(started, ended))
        title = self._parse_title(record)
        # A teammate is not told what is forgotten here, so their title may quote it.
        has_forgotten = incoming.screen.is_forgotten(tombstones.PARTLY_FORGOTTEN, name)
        may_quote = incoming.author.is_foreign and has_forgotten and title.rank < TitleRank.CHOSEN
        if not (may_quote and title.text) and not shares.is_waiting(ledger, shares.SESSION, name):
            set_title(ledger, title, force=True)

    def _parse_title(self, session: Fields) -> Title:
        """Build the masked title from a session's record."""
        text = self._incoming.masker.mask(session.get("title", ""), typed=True)
        rank = min(session.get("title_rank", 0), TitleRank.CHOSEN)
        return Title(text, rank, session.name("session_id"))
