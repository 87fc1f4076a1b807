"""Stores another palace's sessions, with their messages in batches."""

from __future__ import annotations

from mempalace.core.model import Client, Message, Origin, Title
from mempalace.ledger.conversations import superseding, wings
from mempalace.ledger.conversations.messages import MessageFiler, is_filed
from mempalace.ledger.conversations.titles import set_title
from mempalace.ledger.deletion import tombstones, unpacking
from mempalace.ledger.sharing import inbound, shares
from mempalace.transfer.import_sources import Sources
from mempalace.transfer.incoming import Incoming
from mempalace.transfer.records import Fields


class Sessions:
    """A message from a server that is here already is never moved to follow the others."""

    def __init__(self, incoming: Incoming, sources: Sources) -> None:
        self._ledger = incoming.ledger
        self._incoming = incoming
        self._sources = sources
        self._session = Fields({}, "session")
        self._was_here = False
        self._has_lost = False  # whether a message of this session was forgotten here
        self._times: list[int] = []  # between which the session lies, if its records say
        self._waiting: list[Message] = []
        self._waiting_source = 0

    def take_session(self, record: Fields) -> None:
        self._session = Fields({}, "session")
        for key in ("session_id", "wing", "client"):
            record.name(key)
        for key, default in {"folder": "", "title": "", "title_rank": 0}.items():
            record.get(key, default)
        row, client, _ = inbound.session_here(self._ledger, record.name("session_id"))
        here = () if client == Client.LEGACY else inbound.period(self._ledger, row)
        self._times = [*here, *(record.time(key) for key in ("started", "ended") if key in record)]
        self._session, self._was_here, self._has_lost = record, bool(row), False

    def take_message(self, record: Fields) -> None:
        if not self._incoming.admits(record):
            return
        if is_pulled := bool(self._incoming.author):  # so it carries its session's fields
            if not self._waiting or record.name("session_id") != self._session.name("session_id"):
                self.flush()
                self.take_session(record)
            self._times = []
        session, (source, _) = self._session, self._sources.named_by(record)
        name, folder = record.name("session_id"), session.optional("folder")
        if name != session.optional("session_id"):
            raise record.wrong("session_id")
        self._incoming.screen.require_included(folder or session.name("wing"))
        self._incoming.screen.require_remembered(tombstones.SESSION, name)
        uuid = record.name("uuid")
        self._has_lost |= self._incoming.screen.is_forgotten(tombstones.MESSAGE, uuid)
        self._incoming.screen.require_remembered(tombstones.MESSAGE, uuid)
        message = self._message(record)
        message.revises = message.origin.client in (Client.GEMINI, Client.CHAT_LOG)
        if source != self._waiting_source or (message.revises and is_pulled):
            self.flush()
        if is_pulled and is_filed(self._ledger, message):
            return
        if message.revises and unpacking.revise(self._ledger, message, source, not is_pulled):
            self._incoming.added["message"] += 1
            return
        message.revises = False  # so that other masking rules make no second message of it
        self._waiting_source = source
        self._waiting.append(message)

    def _message(self, record: Fields) -> Message:
        origin = Origin(
            record.name("session_id"),
            record.optional("agent"),
            self._session.optional("folder"),
            record.optional("branch"),
            record.time("timestamp"),
            record.get("offset", 0),
        )
        origin.client = self._session.name("client")
        text, layout = self._incoming.masked(record)
        message = Message(record.name("uuid"), record.get("part", 0), record.role(), text, origin)
        message.opens, message.layout = record.get("opens", False), layout
        message.call_id = record.optional("call_id") or None
        files = record.each("files")
        message.files = [file.name("path") for file in files]
        message.edits = any(file.get("edited", False) for file in files)
        return message

    def flush(self) -> None:
        ledger, session = self._ledger, self._session
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        name, wing = session.name("session_id"), session.name("wing")
        was_here, _, rank_here = inbound.session_here(ledger, name)
        filer = MessageFiler(ledger, self._waiting_source, lambda _: wings.wing_named(ledger, wing))
        filer.file_all(waiting)
        self._incoming.added.update(
            message=filer.added, drawer=filer.packer.added, session=not was_here
        )
        self._incoming.known["message"] += (len(waiting) - filer.added) * self._was_here
        title = self._title(session)
        may_repeat_a_loss = self._has_lost and title.rank < Title.CHOSEN
        if (title.rank > rank_here or not rank_here) and not may_repeat_a_loss:
            set_title(ledger, title, insist=True)
        if self._times:
            row = inbound.session_here(ledger, name)[0]
            inbound.set_period(ledger, row, min(self._times), max(self._times))

    def take_drawer(self, record: Fields) -> None:
        name, wing = record.name("id"), wings.find_wing(self._ledger, record.name("wing"))
        place = inbound.DrawerPlace(
            wing,
            record.name("room"),
            bool(wing) and record.get("room_is_chosen", False),
            record.time("timestamp"),
            record.optional("branch"),
        )
        files = [(each.name("path"), each.get("edited", False)) for each in record.each("files")]
        inbound.place_drawer(self._ledger, name, place, files)
        if record.get("superseded", False) and "session_id" in record:
            superseding.supersede_drawer(self._ledger, name)

    def take_title(self, record: Fields) -> None:
        text = self._incoming.masker.mask(record.name("title"), typed=True)
        set_title(self._ledger, Title(text, Title.GENERATED, "", record.name("leaf_uuid")))

    def take_session_change(self, record: Fields) -> None:
        """From a server, a session's start and title follow its messages."""
        ledger, incoming = self._ledger, self._incoming
        row = inbound.session_here(ledger, name := record.name("session_id"))[0]
        if not (row and incoming.author and incoming.is_authors(name)):
            return
        started, ended = record.time("started"), inbound.period(ledger, row)[1]
        inbound.set_period(ledger, row, started, max(started, ended))
        title = self._title(record)
        # Its saver does not hear of what is forgotten here, and a title may repeat that.
        has_lost = incoming.screen.is_forgotten(tombstones.PARTLY_FORGOTTEN, name)
        may_repeat = incoming.author.is_foreign and has_lost and title.rank < Title.CHOSEN
        if not (may_repeat and title.text) and not shares.is_waiting(ledger, shares.SESSION, name):
            set_title(ledger, title, insist=True)

    def _title(self, session: Fields) -> Title:
        text = self._incoming.masker.mask(session.get("title", ""), typed=True)
        rank = min(session.get("title_rank", 0), Title.CHOSEN)
        return Title(text, rank, session.name("session_id"))
