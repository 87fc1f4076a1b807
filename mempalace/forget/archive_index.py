"""Indexes the ids that each new chunk of the archive mentions. Mines do this, and hooks do not."""

from collections.abc import Iterator
from contextlib import suppress

from mempalace.agents import own_output, record_copies, records, session_files
from mempalace.core.errors import GarbledError
from mempalace.core.json_lines import Record, label
from mempalace.forget import mentions
from mempalace.store import archive, sources, tombstones
from mempalace.store.connection import Ledger

EVERY_CALL = 1 << 30  # as a limit on the calls that `OwnOutput` remembers
_TRANSLATED_KEY = f'"{records.TRANSLATED}":'.encode()


def catch_up(ledger: Ledger) -> None:
    """Index the session, drawer and call ids that each new chunk of the archive mentions."""
    while places := mentions.unindexed_chunks(ledger):
        with ledger.writing(frees_space=True):
            for place in places:
                mentions.store(ledger, place, set(_keys_of_chunk(ledger, *place)))


def state_for(ledger: Ledger, source: int) -> Record:
    """Build the state needed to screen a source's archive from the middle.

    It has the source's session id, and the ids of its tool calls that ran mempalace.
    """
    path, _ = sources.describe(ledger, source)
    session = session_files.session_of(path)
    return {"session": session, "quoting_calls": mentions.own_calls(ledger, source)}


def own_output_at(ledger: Ledger, source: int, offset: int) -> Iterator[tuple[bytes, Record]]:
    """Yield each line and record in a chunk that holds output of mempalace."""
    follower = own_output.OwnOutput(state_for(ledger, source))
    for line, record in records.split_all_records(_chunk_at(ledger, source, offset)):
        if isinstance(record, dict) and follower.is_in(line, record):
            yield line, record


def _chunk_at(ledger: Ledger, source: int, offset: int) -> bytes:
    """Read the chunk of a source that has this offset. A damaged one reads as empty."""
    with suppress(GarbledError):  # which `verify` reports and `repair` replaces
        rows = archive.rows_at(ledger, source, offset, offset)
        return b"".join(archive.read(ledger, row) for row, _, _ in rows)
    return b""


def _keys_of_chunk(ledger: Ledger, source: int, offset: int) -> Iterator[str]:
    """Yield the ids to index for a chunk: its sessions, calls to mempalace, and what they quote."""
    data = _chunk_at(ledger, source, offset)
    state = state_for(ledger, source)
    yield state["session"]
    yield from record_copies.sessions_and_leaves_in(data)
    follower = own_output.OwnOutput(state, EVERY_CALL)
    others = data.replace(_TRANSLATED_KEY, b"")  # which is our name, in each line of other agents
    if not (follower.calls or any(sign in others for sign in own_output.OWN_OUTPUT_MARKERS)):
        return
    for line in data.split(b"\n"):
        is_about_ours = not set(follower.calls).isdisjoint(own_output.calls_in(line))
        if is_about_ours or any(sign in line for sign in own_output.OWN_OUTPUT_MARKERS):
            for piece, record in records.split_records(line):
                if isinstance(record, dict):
                    follower.note(piece, record)
                    yield from _keys_of_record(follower, piece, record)
    yield from (mentions.call_key(source, call) for call in follower.calls)


def _keys_of_record(follower: own_output.OwnOutput, line: bytes, record: Record) -> Iterator[str]:
    """Yield the ids to index for a record: the notes it added, and what our output in it quotes."""
    is_ours = follower.is_in(line, record)
    possible_calls = records.message_blocks(record)
    if is_ours or records.TRANSLATED not in record:
        possible_calls = [record, *possible_calls]
    for call in possible_calls:
        yield from map(tombstones.text_key, own_output.note_texts(call))
    if is_ours:
        text = own_output.all_text(record)
        listed = (start for start, _ in own_output.listed_sessions(text))
        for session in (*own_output.quoted_sessions(text), *listed):
            yield label(session[: tombstones.SHORTEST_PREFIX])
        yield from own_output.quoted_ids(text)
        if calls := own_output.output_keys(line, record):
            yield from (*calls, mentions.OUTPUT_WITHOUT_IDS)
