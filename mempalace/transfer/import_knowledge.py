"""Files another palace's notes, facts, tunnels and identity."""

from __future__ import annotations

import os

from mempalace.capture.project_files import file_uuid
from mempalace.core.files import write_atomically
from mempalace.core.model import Role
from mempalace.ledger.conversations import superseding, wings
from mempalace.ledger.deletion import tombstones
from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.knowledge import facts, notes, tunnels
from mempalace.ledger.sharing import inbound
from mempalace.transfer.fields import Fields
from mempalace.transfer.gate import Gate, LeftOutError, role_of


class Knowledge:
    """Each method says whether its record was new."""

    def __init__(self, ledger: Ledger, gate: Gate) -> None:
        self._ledger = ledger
        self._gate = gate

    def take_note(self, record: Fields) -> bool:
        ledger, uuid, role = self._ledger, record.name("uuid"), role_of(record)
        file = self._gate.masked_name(record, "source_file") or None
        (text, layout), timestamp = self._gate.masked(record), record.time("timestamp")
        about = [self._gate.masked_name(record, key) for key in ("author", "topic")]
        wing, room = record.name("wing"), record.name("room")
        line, is_superseded = record.get("line", 0) or None, record.get("superseded", False)
        self._gate.require_remembered(tombstones.MESSAGE, uuid)
        self._gate.require_included_wing(wing)
        self._gate.require_included(os.path.dirname(file or ""))
        if file and role == Role.FILE:
            self._gate.require_remembered(tombstones.MESSAGE, file_uuid(file))
            if since := superseding.current_since(ledger, file_uuid(file)):
                is_superseded = is_superseded or uuid != file_uuid(file) or since >= timestamp
        if notes.find_version(ledger, uuid, text)[0]:
            return False
        label = notes.NoteLabel(
            wings.wing_named(ledger, wing), room, about[0], timestamp, role, about[1], file, line
        )
        message = notes.add(ledger, text, label, uuid=uuid, layout=layout)
        self._gate.added["drawer"] += notes.read(ledger, message).drawers
        if is_superseded:
            superseding.supersede_message(ledger, message)
        elif file and uuid == file_uuid(file):
            superseding.keep_current(ledger, file, message)
        return True

    def take_fact(self, record: Fields) -> bool:
        subject, predicate = (
            self._gate.masker.mask(record.name(key)) for key in ("subject", "predicate")
        )
        thing = self._gate.masker.mask_value(predicate, record.name("object"))
        starts, ends = (record.time(key) if key in record else None for key in ("starts", "ends"))
        cited = (
            record.optional("source_drawer") or None,
            self._gate.masked_name(record, "source_file") or None,
        )
        self._gate.require_included_wing(record.optional("wing"))
        wing = wings.find_wing(self._ledger, record.optional("wing"))
        triple, recorded = facts.Triple(subject, predicate, thing), record.time("recorded")
        return inbound.add_fact(self._ledger, triple, (starts, ends), recorded, cited, wing)

    def take_tunnel(self, record: Fields) -> bool:
        source, target = (
            tunnels.End(
                wings.wing_named(self._ledger, record.name(f"{side}_wing")),
                record.name(f"{side}_room"),
                record.optional(f"{side}_drawer") or None,
            )
            for side in ("source", "target")
        )
        label = self._gate.masked_name(record, "label")
        return inbound.add_tunnel(self._ledger, source, target, label, record.time("created"))

    def take_identity(self, record: Fields) -> bool:
        text, path = record.get("text", ""), self._gate.config.identity_file
        data = self._gate.masker.mask(text, typed=True).encode("utf-8", "replace")
        if not os.path.exists(path):
            write_atomically(path, data)
            return True
        with open(path, "rb") as file:
            if self._gate.screen.text(file.read()).split() != self._gate.masker.mask(text).split():
                raise LeftOutError(f"an identity, since {path} holds another")
        return False
