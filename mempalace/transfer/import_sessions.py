"""Stores another palace's sessions, with their messages in batches."""

from __future__ import annotations

from mempalace.agents.stored_messages import ToolCallRebuilder
from mempalace.conversation import provenance
from mempalace.conversation.cursor import Outcome
from mempalace.conversation.messages import (
    READER_VERSION,
    Client,
    Message,
    Origin,
    Role,
    Title,
    TitleRank,
)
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
from mempalace.transfer.import_sources import Sources
from mempalace.transfer.incoming import Incoming
from mempalace.transfer.records import Fields

_REVISING = (Client.GEMINI, Client.CHAT_LOG)  # those that may write a message again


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
        self._rebuilder = ToolCallRebuilder()
        self._is_old = False  # whether its archive may hold more than an older reader found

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
        self._is_old = False

    def take_message(self, record: Fields) -> None:
        if not self._incoming.admits(record):
            return
        if is_pulled := bool(self._incoming.author):  # so it carries its session's fields
            if not self._waiting or record.name("session_id") != self._session.name("session_id"):
                self.flush()
                self.take_session(record)
            self._times = []
        session, (source, imported) = self._session, self._sources.named_by(record)
        name, folder = record.name("session_id"), session.optional("folder")
        if name != session.optional("session_id"):
            raise record.wrong("session_id")
        for project in filter(None, (folder, session.name("wing"))):
            self._incoming.screen.require_included(project)
        self._incoming.screen.require_remembered(tombstones.SESSION, name)
        uuid = record.name("uuid")
        if self._sources.is_excluded_subagent(imported) or uuid in self._incoming.screen.left_out:
            self._has_lost = True
            raise LeftOutError(Outcome.EXCLUDED)
        self._has_lost |= self._incoming.screen.is_forgotten(tombstones.MESSAGE, uuid)
        self._incoming.screen.require_remembered(tombstones.MESSAGE, uuid)
        given, work = self._message(record), record.get("work", Record())
        if patch := Fields(work, "message").get("patch", ""):
            work = work | {"patch": self._incoming.masker.mask(patch)}
        text, reader = given.text, record.get("reader", 1)
        self._is_old |= reader < READER_VERSION and not is_pulled
        messages = self._rebuilder.rebuild(given, work, reader)
        if given.text != text:  # the user's words have left it, so it fills other drawers
            former_drawers.add_layout(self._ledger, given)
            given.layout = ()
        if source != self._waiting_source:
            self.flush()
        self._waiting_source = source
        for message in messages:
            if self._is_to_be_filed(message, source, is_pulled, reader):
                self._waiting.append(message)

    def _is_to_be_filed(self, message: Message, source: int, is_pulled: bool, reader: int) -> bool:
        """Not if it is here already and brings nothing, or has just replaced an earlier text."""
        ledger, client = self._ledger, message.origin.client
        if is_pulled and client in _REVISING:
            self.flush()
        if not message.text or not origins.is_here(ledger, message.uuid):
            return True
        if client == Client.CHATGPT and reader == 1:
            return False  # its citations have been spelled out here
        message.revises = client in _REVISING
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
        message.revises = False  # so that other masking rules make no second message of it
        return True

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
        origin.is_headless = self._session.get("is_headless", False)
        text, layout = self._incoming.masked(record)
        message = Message(record.name("uuid"), record.get("part", 0), record.role(), text, origin)
        message.opens, message.layout = record.get("opens", False), layout
        message.call_id = record.optional("call_id") or None
        message.parent = record.optional("parent")
        quotations = [
            (each.get("start", 0), each.get("stop", 0), each.name("provenance"))
            for each in record.each("quotations")
        ]
        if any(not start <= stop <= len(record.text("text")) for start, stop, _ in quotations):
            raise record.wrong("quotations")
        message.quotations = provenance.after_masking(quotations, record.text("text"), text)
        return message

    def flush(self) -> None:
        ledger, session = self._ledger, self._session
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        name, wing = session.name("session_id"), session.name("wing")
        was_here, _, rank_here = inbound.session_here(ledger, name)
        filer = MessageFiler(
            ledger, self._waiting_source, lambda *_: wings.wing_named(ledger, wing)
        )
        filer.follows_file_order = not self._incoming.author
        filer.file_all(waiting)
        self._incoming.added.update(
            message=filer.added, drawer=filer.packer.added, session=not was_here
        )
        self._incoming.known["message"] += filer.known * self._was_here
        if self._is_old and filer.added and session.name("client") != Client.LEGACY:
            refiling.request(ledger, name)
        title = self._title(session)
        may_repeat_a_loss = self._has_lost and title.rank < TitleRank.CHOSEN
        if title.rank > rank_here and not may_repeat_a_loss:
            set_title(ledger, title, force=True)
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
        inbound.place_drawer(self._ledger, name, place)
        if record.get("superseded", False) and "session_id" in record:
            superseding.supersede_drawer(self._ledger, name)

    def take_former_drawer(self, record: Fields) -> None:
        place = record.name("uuid"), record.get("part", 0), record.get("position", 0)
        former_drawers.add(self._ledger, record.name("id"), *place)

    def take_title(self, record: Fields) -> None:
        text = self._incoming.masker.mask(record.name("title"), typed=True)
        set_title(self._ledger, Title(text, TitleRank.GENERATED, "", record.name("leaf_uuid")))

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
        may_repeat = incoming.author.is_foreign and has_lost and title.rank < TitleRank.CHOSEN
        if not (may_repeat and title.text) and not shares.is_waiting(ledger, shares.SESSION, name):
            set_title(ledger, title, force=True)

    def _title(self, session: Fields) -> Title:
        text = self._incoming.masker.mask(session.get("title", ""), typed=True)
        rank = min(session.get("title_rank", 0), TitleRank.CHOSEN)
        return Title(text, rank, session.name("session_id"))
