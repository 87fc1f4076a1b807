"""Notes what each new chunk of the archive mentions. Mines do this, so that hooks need not."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from mempalace.agents import own_output, record_copies, records, session_files
from mempalace.core.errors import GarbledError
from mempalace.core.json_lines import Record, label
from mempalace.forget import mentions
from mempalace.store import archive, sources, tombstones
from mempalace.store.connection import Ledger

EVERY_CALL = 1 << 30


def catch_up(ledger: Ledger) -> None:
    while places := mentions.unindexed(ledger):
        with ledger.writing(frees_space=True):
            for place in places:
                mentions.store(ledger, place, {*_keys(ledger, *place)})


def state_for(ledger: Ledger, source: int) -> Record:
    """For reading a source from any of its chunks."""
    session = session_files.session_of(sources.describe(ledger, source)[0])
    return {"session": session, "quoting_calls": mentions.own_calls(ledger, source)}


def own_output_at(ledger: Ledger, source: int, offset: int) -> Iterator[tuple[bytes, Record]]:
    follower = own_output.OwnOutput(state_for(ledger, source))
    for line, _, record in records.pieces_in(_chunk_at(ledger, source, offset)):
        if isinstance(record, dict) and follower.is_in(line, record):
            yield line, record


def _chunk_at(ledger: Ledger, source: int, offset: int) -> bytes:
    with suppress(GarbledError):  # which `verify` reports and `repair` replaces
        rows = archive.rows_at(ledger, source, offset, offset)
        return b"".join(archive.read(ledger, row) for row, _, _ in rows)
    return b""


def _keys(ledger: Ledger, source: int, offset: int) -> Iterator[str]:
    data, state = _chunk_at(ledger, source, offset), state_for(ledger, source)
    yield state["session"]
    yield from record_copies.sessions_and_leaves_in(data)
    follower = own_output.OwnOutput(state, EVERY_CALL)
    if not (follower.calls or any(sign in data for sign in own_output.SIGNS)):
        return
    for line in data.split(b"\n"):
        is_about_ours = not set(follower.calls).isdisjoint(own_output.calls_in(line))
        if is_about_ours or any(sign in line for sign in own_output.SIGNS):
            for piece, _, record in records.pieces(line):
                if isinstance(record, dict):
                    follower.note(piece, record)
                    yield from _keys_in(follower, piece, record)
    yield from (mentions.call_key(source, call) for call in follower.calls)


def _keys_in(follower: own_output.OwnOutput, line: bytes, record: Record) -> Iterator[str]:
    is_ours = follower.is_in(line, record)
    has_whole_call = is_ours or records.TRANSLATED not in record
    for call in (*([record] if has_whole_call else []), *records.message_blocks(record)):
        yield from map(tombstones.text_key, own_output.note_texts(call))
    if is_ours:
        text = own_output.printed(record)
        listed = (start for start, _ in own_output.listed_sessions(text))
        for session in (*own_output.quoted_sessions(text), *listed):
            yield label(session[: tombstones.SHORTEST_PREFIX])
        yield from own_output.quoted_ids(text)
        if calls := own_output.output_keys(line, record):
            yield from (*calls, mentions.UNNAMED)
