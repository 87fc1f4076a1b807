"""Turns a palace, or part of it, into the stream of records of an export."""

import zlib
from collections.abc import Iterator
from contextlib import suppress

from mempalace.agents import records, session_files
from mempalace.conversation.cursor import SourceKind, source_kind
from mempalace.conversation.messages import TitleRank
from mempalace.core import clock, encoding
from mempalace.core.config import Config
from mempalace.core.json_lines import Record
from mempalace.masking.masker import Masker, is_masked
from mempalace.screen.screening import Screen
from mempalace.store import aliases, archive, selection
from mempalace.store.connection import Ledger
from mempalace.store.scope import EVERYTHING
from mempalace.store.selection import Filters
from mempalace.transfer import outbound
from mempalace.transfer.export_author import describe_user
from mempalace.transfer.export_scope import ExportScope
from mempalace.transfer.records import END, FORMAT, HEADER, encode_bytes


def export(
    ledger: Ledger, config: Config, filters: Filters, with_archive: bool, scope: ExportScope
) -> Iterator[Record]:
    """Yield the records of an export, each after the records that it refers to.

    The caller holds a snapshot of the ledger.
    """
    public = aliases.for_export(ledger)
    return map(public.applied, _records(ledger, config, filters, with_archive, scope, public))


def _records(
    ledger: Ledger,
    config: Config,
    filters: Filters,
    with_archive: bool,
    scope: ExportScope,
    public: aliases.Aliases,
) -> Iterator[Record]:
    """Yield an export's records in order, before drawer ids that could leak text are replaced."""
    where = selection.where(ledger, filters, EVERYTHING)
    screen = Screen(config, ledger)
    sessions = outbound.chosen_sessions(ledger, filters, where)
    yield {
        "type": HEADER,
        "format": FORMAT,
        "exported": clock.to_iso(clock.now()),
        "exported_by": describe_user(config),
        "filters": scope,
    }
    yield from outbound.deletions(ledger, filters, where)
    yield from outbound.wings(ledger, where)
    if not where:
        yield from _identity_record(config, screen.masker)
        yield from outbound.loose_titles(ledger)
    yield from outbound.origins(ledger, where)
    masked_paths: set[str] = set()
    for record in _source_records(ledger, sessions, bool(where), with_archive):
        if "edges" in record:
            yield _without_revealing_checksums(
                ledger, public, screen.drops_copies, masked_paths, record
            )
        else:
            yield record
    for session, is_whole in sessions.items():
        about = outbound.session(ledger, session)
        # A title that nobody chose repeats the first prompt, which may not have passed.
        is_safe = is_whole or about["title_rank"] == TitleRank.CHOSEN
        yield about if is_safe else about | {"title": "", "title_rank": 0}
        yield from outbound.messages(ledger, session, where)
        yield from outbound.drawers(ledger, session, where, owned=not filters.session)
    yield from outbound.former_drawers(ledger, where)
    yield from outbound.notes(ledger, where)
    yield from outbound.drawers(ledger, None, where)
    yield from outbound.facts(ledger, where)
    yield from outbound.tunnels(ledger, where)
    yield {"type": END}


def _identity_record(config: Config, masker: Masker) -> Iterator[Record]:
    """Yield the masked text of the user's identity file as a record, if the file exists."""
    with suppress(FileNotFoundError), open(config.identity_file, "rb") as file:
        yield {
            "type": "identity",
            "text": masker.mask(encoding.as_text(file.read()), typed=True),
        }


def _source_records(
    ledger: Ledger, sessions: dict[int, bool], is_filtered: bool, with_archive: bool
) -> Iterator[Record]:
    """Yield the export records of each source and of its archived bytes.

    A filtered export gets only the lines of sessions whose messages all pass the filters.
    """
    whole = {session for session, is_whole in sessions.items() if is_whole}
    names = outbound.session_names(ledger, whole)
    by_path = outbound.sessions_by_path(ledger) if is_filtered else {}
    for source in outbound.sources(ledger):
        path = source["path"]
        owners = by_path.get(path) or by_path.get(session_files.transcript_of(path), set())
        if is_filtered and owners.isdisjoint(sessions):
            continue
        is_complete = owners <= whole
        if not with_archive or not (is_complete or (path in by_path and owners & whole)):
            yield {"type": "source", "id": source["id"], "path": path}
            continue
        if not is_complete:
            version = zlib.crc32(" ".join(sorted(names)).encode())
            state = {key: source["state"][key] for key in source["state"].keys() & {"format"}}
            source |= {"replaced": True, "checksum": version, "state": {"session": "", **state}}
            del source["edges"]
        yield source
        for offset, stop, data in archive.chunks(ledger, source["id"]):
            kept = data if is_complete else _lines_of_sessions(data, names)
            place = {"source": source["id"], "offset": offset, "stop": stop}
            yield {"type": "archive", **place, **encode_bytes(kept)}


def _without_revealing_checksums(
    ledger: Ledger, public: aliases.Aliases, has_losses: bool, masked: set[str], source: Record
) -> Record:
    """Remove from a source's export record any checksums that could reveal masked or lost text.

    `masked` gathers the paths of files with masks, since a state outlasts a version of its file.
    """
    checksum = 0
    for data in archive.content(ledger, source["id"]):
        text = public.applied(data.decode("latin-1"))
        checksum = zlib.crc32(text.encode("latin-1"), checksum)
        if is_masked(text):
            masked.add(source["path"])
    if source_kind(source["state"]) == SourceKind.TRANSLATED:
        is_whole = not has_losses and source["path"] not in masked
    else:
        is_whole = checksum == source["checksum"] and source["edges"]
    if is_whole:
        return source
    return source | {
        "checksum": checksum,
        "edges": 0,
        "state": outbound.state_without_text(source["state"]),
    }


def _lines_of_sessions(data: bytes, sessions: set[str]) -> bytes:
    """Keep only the transcript lines that belong to these sessions."""
    return b"".join(
        line
        for line, record in records.split_all_records(data)
        if isinstance(record, dict) and records.session_of(record) in sessions
    )
