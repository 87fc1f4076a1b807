"""Files the records of another palace. It only adds, so doing it again changes nothing."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from mempalace import chunking, projects
from mempalace.admission import Outcome
from mempalace.config import Config
from mempalace.files import write_atomically
from mempalace.intake.project_files import FORGOTTEN, file_uuid
from mempalace.ledger import (
    archive,
    facts,
    inbound,
    notes,
    origins,
    revising,
    superseding,
    tombstones,
    tunnels,
    wings,
)
from mempalace.ledger.connection import Ledger
from mempalace.ledger.messages import MessageFiler, is_filed
from mempalace.ledger.titles import set_title
from mempalace.mining import Embedding
from mempalace.model import Client, Message, Origin, Role, Title
from mempalace.redact.masker import Masker
from mempalace.screening import Screen
from mempalace.transfer.fields import Fields, MalformedError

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


class _LeftOutError(Exception):
    """A sound record that must not be filed here."""


class Receiver:
    """With `only_new`, a message that is here already is never moved to follow the others."""

    def __init__(self, ledger: Ledger, config: Config, only_new: bool = False) -> None:
        self._only_new = only_new
        self.added: Counter[str] = Counter()
        self.known: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.is_partial = False
        self._ledger = ledger
        self._config = config
        self._masker = Masker(config.mask_secrets, config.mask_private)
        self._screen = Screen(config, ledger)
        self._sources: dict[int, tuple[int, inbound.Source]] = {}
        self._resumable: list[tuple[int, inbound.Source, dict[str, int]]] = []
        self._session = Fields({}, "session")
        self._was_here = False
        self._has_lost = False  # whether a message of this session was forgotten here
        self._times: list[int] = []  # between which the session lies, if its records say
        self._waiting: list[Message] = []
        self._waiting_source = 0
        self._takers = {
            "tombstone": self._tombstone,
            "wing": self._wing,
            "identity": self._identity,
            "title": self._title,
            "origin": self._origin,
            "source": self._source,
            "archive": self._archive,
            "session": self._begin_session,
            "note": self._note,
            "drawer": self._drawer,
            "fact": self._fact,
            "tunnel": self._tunnel,
        }

    def receive(self, records: Iterable[object]) -> None:
        """Within the caller's transaction."""
        for record in map(Fields, records):
            try:
                self._take(record)
            except MalformedError as error:
                self.skipped[str(error)] += 1
                self.is_partial = True
            except _LeftOutError as error:
                self.skipped[str(error)] += 1
        self._file_messages()

    def finish(self) -> None:
        """Every record has arrived."""
        with self._ledger.writing():
            for resumable in self._resumable:
                inbound.resume_from(self._ledger, *resumable)

    def _take(self, record: Fields) -> None:
        if record.kind == "message":
            return self._message(record)
        self._file_messages()
        if record.kind not in self._takers:
            raise MalformedError(f"of the unknown type {record.kind!r}")
        if (is_new := self._takers[record.kind](record)) is not None:
            (self.added if is_new else self.known)[record.kind] += 1
        return None

    def _tombstone(self, record: Fields) -> bool:
        kind, key = record.name("kind"), record.name("key")
        if tombstones.has(self._ledger, kind, key):
            return False
        if inbound.is_still_here(self._ledger, kind, key):
            raise _LeftOutError(STILL_HERE)
        tombstones.add(self._ledger, kind, [key], is_imported=True)
        return True

    def _wing(self, record: Fields) -> None:
        make = wings.unclaimed_wing if record.get("is_unclaimed", False) else wings.wing_named
        wing = make(self._ledger, record.name("name"))
        for root in record.each("roots"):
            inbound.add_root(
                self._ledger, wing, root.text("path"), root.get("is_repository", False)
            )

    def _identity(self, record: Fields) -> bool:
        text, path = record.get("text", ""), self._config.identity_file
        data = self._masker.mask(text, typed=True).encode("utf-8", "replace")
        if not os.path.exists(path):
            write_atomically(path, data)
            return True
        with open(path, "rb") as file:
            if self._screen.text(file.read()).split() != self._masker.mask(text).split():
                raise _LeftOutError(f"an identity, since {path} holds another")
        return False

    def _title(self, record: Fields) -> None:
        text = self._masker.mask(record.name("title"), typed=True)
        set_title(self._ledger, Title(text, Title.GENERATED, "", record.name("leaf_uuid")))

    def _origin(self, record: Fields) -> None:
        if not origins.is_here(self._ledger, key := record.name("key")):
            saver = record.name("person"), record.name("machine"), record.get("is_foreign", True)
            origins.add(self._ledger, key, origins.Origin(*saver))

    def _source(self, record: Fields) -> None:
        state = record.get("state", dict[str, object]())
        source = inbound.Source(
            *(record.text("path"), record.get("offset", 0), record.get("checksum", 0)),
            *(record.get("edges", 0), json.dumps(state), record.get("watermark", 0)),
            record.get("has_known_gaps", False),
        )
        if projects.is_excluded(Fields(state, "source").optional("folder"), self._config):
            source = inbound.Source(source.path)
        row = inbound.source_row(self._ledger, source)
        self._sources[record.get("id", 0)] = row, source
        if not record.get("replaced", True) and (source.offset or not state):
            counts = Fields(unknown := record.get("unknown", dict[str, int]()), "source")
            self._resumable.append((row, source, {kind: counts.get(kind, 0) for kind in unknown}))

    def _archive(self, record: Fields) -> bool | None:
        row, source = self._source_of(record)
        if not source.offset:
            return None
        is_transcript = "session" in json.loads(source.state)
        data = self._screen.archived(source.path, record.data(), is_transcript)
        chunk = archive.Chunk(record.get("offset", 0), record.get("stop", 0), data)
        return inbound.extend_archive(self._ledger, row, chunk)

    def _source_of(self, record: Fields) -> tuple[int, inbound.Source]:
        if (number := record.get("source", 0)) not in self._sources:
            raise record.wrong("source")
        return self._sources[number]

    def _begin_session(self, record: Fields) -> None:
        self._session = Fields({}, "session")
        for key in ("session_id", "wing", "client"):
            record.name(key)
        for key, default in {"folder": "", "title": "", "title_rank": 0}.items():
            record.get(key, default)
        row, client, _ = inbound.session_here(self._ledger, record.name("session_id"))
        here = () if client == Client.LEGACY else inbound.period(self._ledger, row)
        self._times = [*here, *(record.time(key) for key in ("started", "ended") if key in record)]
        self._session, self._was_here, self._has_lost = record, bool(row), False

    def _message(self, record: Fields) -> None:
        session, (source, _) = self._session, self._source_of(record)
        name, folder = record.name("session_id"), session.optional("folder")
        if name != session.optional("session_id"):
            raise record.wrong("session_id")
        if projects.is_excluded(folder or session.name("wing"), self._config):
            raise _LeftOutError(Outcome.EXCLUDED)
        self._require_remembered(tombstones.SESSION, name)
        self._has_lost |= tombstones.has(
            self._ledger, tombstones.MESSAGE, uuid := record.name("uuid")
        )
        self._require_remembered(tombstones.MESSAGE, uuid)
        origin = Origin(
            *(name, record.optional("agent"), folder, record.optional("branch")),
            *(record.time("timestamp"), record.get("offset", 0)),
        )
        origin.client = session.name("client")
        text, layout = self._masked(record)
        message = Message(uuid, record.get("part", 0), self._role(record), text, origin)
        message.opens, message.layout = record.get("opens", False), layout
        message.call_id = record.optional("call_id") or None
        files = record.each("files")
        message.files = [file.name("path") for file in files]
        message.edits = any(file.get("edited", False) for file in files)
        may_revise = self._only_new and origin.client in (Client.GEMINI, Client.CHAT_LOG)
        if source != self._waiting_source or may_revise:
            self._file_messages()
        if self._only_new and is_filed(self._ledger, message):
            return
        if may_revise and revising.revise(self._ledger, message, source):
            self.added["message"] += 1
            return
        self._waiting_source = source
        self._waiting.append(message)

    def _file_messages(self) -> None:
        ledger, session = self._ledger, self._session
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return
        name, wing = session.name("session_id"), session.name("wing")
        was_here, _, rank_here = inbound.session_here(ledger, name)
        filer = MessageFiler(ledger, self._waiting_source, lambda _: wings.wing_named(ledger, wing))
        filer.file_all(waiting)
        self.added.update(message=filer.added, drawer=filer.packer.added, session=not was_here)
        self.known["message"] += (len(waiting) - filer.added) * self._was_here
        rank = min(session.get("title_rank", 0), Title.CHOSEN)
        may_repeat_a_loss = self._has_lost and rank < Title.CHOSEN
        if (rank > rank_here or not rank_here) and not may_repeat_a_loss:
            title = self._masker.mask(session.get("title", ""), typed=True)
            set_title(ledger, Title(title, rank, name), insist=True)
        if self._times:
            row = inbound.session_here(ledger, name)[0]
            inbound.set_period(ledger, row, min(self._times), max(self._times))

    def _note(self, record: Fields) -> bool:
        ledger, uuid, role = self._ledger, record.name("uuid"), self._role(record)
        file = self._name(record, "source_file") or None
        (text, layout), timestamp = self._masked(record), record.time("timestamp")
        about = [self._name(record, key) for key in ("author", "topic")]
        wing, room = record.name("wing"), record.name("room")
        line, is_superseded = record.get("line", 0) or None, record.get("superseded", False)
        self._require_remembered(tombstones.MESSAGE, uuid)
        if any(
            projects.is_excluded(each, self._config) for each in (wing, os.path.dirname(file or ""))
        ):
            raise _LeftOutError(Outcome.EXCLUDED)
        if file and role == Role.FILE:
            self._require_remembered(tombstones.MESSAGE, file_uuid(file))
            if since := superseding.current_since(ledger, file_uuid(file)):
                is_superseded = is_superseded or uuid != file_uuid(file) or since >= timestamp
        if notes.find_version(ledger, uuid, text)[0]:
            return False
        label = notes.Label(
            wings.wing_named(ledger, wing), room, about[0], timestamp, role, about[1], file, line
        )
        message = notes.add(ledger, text, label, uuid=uuid, layout=layout)
        self.added["drawer"] += notes.read(ledger, message).drawers
        if is_superseded:
            superseding.supersede_message(ledger, message)
        elif file and uuid == file_uuid(file):
            superseding.keep_current(ledger, file, message)
        return True

    def _drawer(self, record: Fields) -> None:
        name, wing = record.name("id"), wings.find_wing(self._ledger, record.name("wing"))
        place = inbound.Place(
            *(wing, record.name("room"), bool(wing) and record.get("room_is_chosen", False)),
            *(record.time("timestamp"), record.optional("branch")),
        )
        files = [(each.name("path"), each.get("edited", False)) for each in record.each("files")]
        inbound.place_drawer(self._ledger, name, place, files)
        if record.get("superseded", False) and "session_id" in record:
            superseding.supersede_drawer(self._ledger, name)

    def _fact(self, record: Fields) -> bool:
        subject, predicate = (
            self._masker.mask(record.name(key)) for key in ("subject", "predicate")
        )
        thing = self._masker.mask_value(predicate, record.name("object"))
        starts, ends = (record.time(key) if key in record else None for key in ("starts", "ends"))
        cited = record.optional("source_drawer") or None, self._name(record, "source_file") or None
        wing = wings.find_wing(self._ledger, record.optional("wing"))
        triple, recorded = facts.Triple(subject, predicate, thing), record.time("recorded")
        return inbound.add_fact(self._ledger, triple, (starts, ends), recorded, cited, wing)

    def _tunnel(self, record: Fields) -> bool:
        source, target = (
            tunnels.End(
                wings.wing_named(self._ledger, record.name(f"{side}_wing")),
                *(record.name(f"{side}_room"), record.optional(f"{side}_drawer") or None),
            )
            for side in ("source", "target")
        )
        label = self._name(record, "label")
        return inbound.add_tunnel(self._ledger, source, target, label, record.time("created"))

    def _require_remembered(self, kind: str, key: str) -> None:
        if tombstones.has(self._ledger, kind, key):
            raise _LeftOutError(f"{FORGOTTEN} in this palace")

    def _name(self, record: Fields, key: str) -> str:
        return self._masker.mask(record.optional(key))

    def _role(self, record: Fields) -> str:
        if (role := record.name("role")) == "forgotten":
            raise record.wrong("role")
        return role

    def _masked(self, record: Fields) -> tuple[str, list[tuple[str, int]]]:
        """The text, and its drawers. If it no longer fits those, it is cut anew under their ids."""
        given = record.text("text")
        text = self._masker.mask(given, typed=record.name("role") == Role.USER)
        layout = [(each.name("id"), each.get("length", 0)) for each in record.each("drawers")]
        if layout and (text != given or any(size > chunking.DRAWER_SIZE for _, size in layout)):
            ids = [name for name, _ in layout]
            layout = [
                (ids[number] if number < len(ids) else f"{ids[-1]}_{number}", len(piece))
                for number, piece in enumerate(chunking.split(text)[1:])
            ]
        return text, layout
