"""Stores incoming notes, facts, tunnels and the user's identity file."""

import os

from mempalace.capture.project_files import file_uuid
from mempalace.conversation.messages import Role
from mempalace.core.files import write_atomically
from mempalace.facts import fact_queries, tunnels
from mempalace.forget import copies
from mempalace.rules.topics import parse_quoting_topic
from mempalace.screen.screening import LeftOutError
from mempalace.store import notes, origins, shares, superseding, tombstones, wings
from mempalace.transfer import inbound
from mempalace.transfer.incoming import Incoming
from mempalace.transfer.records import Fields


def store_note(incoming: Incoming, record: Fields) -> bool | None:
    """Mask and store a note. True if it is new, False if it is known, None if it is refused."""
    ledger = incoming.ledger
    uuid, role = record.name("uuid"), record.role()
    if incoming.author and role == Role.FILE:
        raise record.malformed("role")
    if not incoming.admit(record):
        return None
    if incoming.author and (drawers := record.children("drawers")):
        notes.settle_name(ledger, drawers[0].name("id"), uuid, record.text("text"))
    file = incoming.masked_name(record, "source_file") or None
    text, layout = incoming.masked_text(record)
    timestamp = record.time("timestamp")
    author, topic = [incoming.masked_name(record, key) for key in ("author", "topic")]
    wing, room = record.name("wing"), record.name("room")
    line = record.get("line", 0) or None
    is_superseded = record.get("superseded", False)
    incoming.screen.require_not_forgotten(tombstones.MESSAGE, uuid)
    if about := parse_quoting_topic(topic):
        incoming.screen.require_not_forgotten(tombstones.MESSAGE, about.source)
    incoming.require_included_wing(wing)
    incoming.screen.require_included(os.path.dirname(file or ""))
    if file and role == Role.FILE:
        incoming.screen.require_not_forgotten(tombstones.MESSAGE, file_uuid(file))
        if since := superseding.current_since(ledger, file_uuid(file)):
            is_superseded = is_superseded or uuid != file_uuid(file) or since >= timestamp
    if incoming.author:
        copies.adopt_masks(ledger, uuid, 0, text)
    if notes.find_version(ledger, uuid, text)[0]:
        return False
    label = notes.NoteLabel(
        wings.wing_named(ledger, wing), room, author, timestamp, role, topic, file, line
    )
    message = notes.add(ledger, text, label, uuid=uuid, layout=layout)
    incoming.added["drawer"] += notes.read(ledger, message).drawers
    if is_superseded:
        superseding.supersede_message(ledger, message)
    elif file and uuid == file_uuid(file):
        superseding.keep_current(ledger, file, message)
    return True


def store_fact(incoming: Incoming, record: Fields) -> bool:
    """Mask and store a fact. True if that changed anything."""
    subject, predicate = (
        incoming.masker.mask(record.name(key)) for key in ("subject", "predicate")
    )
    thing = incoming.masker.mask_value(predicate, record.name("object"))
    starts, ends = (record.time(key) if key in record else None for key in ("starts", "ends"))
    drawer = record.optional("source_drawer") or None
    file = incoming.masked_name(record, "source_file") or None
    incoming.require_included_wing(record.optional("wing"))
    wing = wings.find_wing(incoming.ledger, record.optional("wing"))
    triple, recorded = fact_queries.Triple(subject, predicate, thing), record.time("recorded")
    period, cited = (starts, ends), (drawer, file)
    author = incoming.author or incoming.colleague
    return inbound.add_fact(incoming.ledger, triple, period, recorded, cited, wing, author)


def store_tunnel(incoming: Incoming, record: Fields) -> bool:
    """Add an imported link between two rooms, or delete one that was removed on the server.

    Returns True if the link is new.
    """
    ledger, label = incoming.ledger, incoming.masked_name(record, "label")
    if not incoming.author:
        rooms = record.name("source_room"), record.name("target_room")
        key = tunnels.tombstone_key(*rooms, record.time("created"))
        incoming.screen.require_not_forgotten(tombstones.TUNNEL, key)
    source, target = (
        tunnels.End(
            wings.wing_named(ledger, record.name(f"{side}_wing")),
            record.name(f"{side}_room"),
            record.optional(f"{side}_drawer") or None,
        )
        for side in ("source", "target")
    )
    known = tunnels.find(ledger, source, target)
    if not incoming.author:  # an export only adds
        if not known:
            tunnels.add(ledger, source, target, label, record.time("created"))
        return not known
    if known and shares.is_waiting(ledger, shares.TUNNEL, tunnels.outbox_key(ledger, known)):
        return False
    if record.get("is_removed", False):
        if known and incoming.is_saved_by_author(record.name("key")):
            tunnels.drop(ledger, known)
            origins.remove(ledger, record.name("key"))
        return False
    tunnels.add(ledger, source, target, label)
    if not known:
        origins.add(ledger, record.name("key"), incoming.author)
    return not known


def store_identity(incoming: Incoming, record: Fields) -> bool:
    """Write an imported identity.txt if the user has none, never replacing one. True if written."""
    text, path = record.get("text", ""), incoming.config.identity_file
    if incoming.colleague:
        raise LeftOutError("an identity, since it is someone else's")
    data = incoming.masker.mask(text, typed=True).encode("utf-8", "replace")
    if not os.path.exists(path):
        write_atomically(path, data)
        return True
    with open(path, "rb") as file:
        if incoming.screen.text(file.read()).split() != incoming.masker.mask(text).split():
            raise LeftOutError(f"an identity, since {path} holds another")
    return False
