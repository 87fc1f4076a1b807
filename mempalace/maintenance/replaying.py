"""Stores the archive's messages again, in the order in which they were saved."""

from __future__ import annotations

import os
from functools import partial

from mempalace.agents import session_files
from mempalace.agents.archive_reader import ArchiveReader
from mempalace.agents.records import salvage
from mempalace.agents.session_files import first_state
from mempalace.capture.save import Saver
from mempalace.core.json_lines import decode, split_lines
from mempalace.ledger.conversations import archive
from mempalace.ledger.file.connection import Ledger


def replay_archive(ledger: Ledger, saver: Saver) -> None:
    chunks = archive.listing(ledger)
    by_ending = {"/".join(path.split("/")[-3:]): source for _, source, path, *_ in chunks}
    states: dict[int, dict[str, object]] = {}
    for chunk, source, path, offset, is_native in chunks:
        transcript = session_files.transcript_of(path)
        if is_native and not session_files.has_records(path, transcript):
            continue
        state = states.setdefault(source, first_state(transcript, 0))
        reader = ArchiveReader(state, partial(_read_spill, ledger, by_ending, transcript))
        for line in split_lines(archive.read(ledger, chunk)):
            text, record = decode(line)
            reader.read(salvage(text) if record is None else record, offset)
            offset += len(line)
        reader.unknown.clear()  # they were counted when they were saved
        with ledger.writing():
            saver.file(reader.found, source)


def _read_spill(
    ledger: Ledger, by_ending: dict[str, int], transcript: str, folder: str, name: str
) -> str:
    folders = (os.path.basename(session_files.side_folder(transcript)), folder)
    found = (by_ending.get(f"{each}/tool-results/{name}") for each in folders)
    data = b"".join(archive.content(ledger, next(filter(None, found), 0)))
    return data.decode("utf-8", "surrogateescape")
