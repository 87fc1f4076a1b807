"""The history in a file whose records a translator must read."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import IO

from mempalace.agents.contract import Stretch
from mempalace.agents.reading import formats, json_line, json_stream, tailing
from mempalace.agents.reading.followed import LINES, FollowedFile
from mempalace.agents.reading.translator import Surroundings, Translator
from mempalace.core import clock
from mempalace.core.json_lines import Record, as_line
from mempalace.core.model import Client, SourceCursor

DAMAGED = "damaged"  # in a cursor's state, so that mining the file again does not pass for success


class TranslatedFile(FollowedFile):
    """A log that grows by lines is followed. Any other file is read whole when it has changed."""

    def __init__(self, found: formats.Format, surroundings: Surroundings) -> None:
        super().__init__(found.translator, surroundings, found.framing)
        self.is_rewritten = found.framing != LINES
        self._format = found

    def read(self, stored: SourceCursor) -> Iterator[Stretch]:
        return self.read_whole(stored) if self.is_rewritten else super().read(stored)

    def read_whole(self, stored: SourceCursor) -> Iterator[Stretch]:
        seen, cursor = self.appearance(), stored.started_over()
        self.modified = clock.modified(os.stat(self.path))
        translator = self._translator(cursor)
        if translator.client == Client.CHAT_LOG:
            cursor.state["translator"] = stored.state.get("translator", {})
            translator = self._translator(cursor)
        with open(self.path, "rb") as file:
            for lines in _batches(translator.translate(self._format.values(file))):
                yield Stretch(cursor, cursor.offset, lines, file.tell())
        if translator.skipped.keys() & {json_stream.CUT_OFF, json_line.NOT_JSON}:
            cursor.state[DAMAGED] = True
        self.skipped += translator.skipped
        cursor.seen = seen
        yield Stretch(cursor, cursor.offset, [], 0)

    def _values(self, file: IO[bytes]) -> Iterator[object]:
        return self._format.values(file)


def whole_file(path: str, translator: type[Translator], framing: str) -> TranslatedFile:
    return TranslatedFile(formats.Format(translator, framing), Surroundings(path))


def history_in(path: str) -> TranslatedFile | None:
    """For a file that some agent but Claude Code wrote."""
    with open(path, "rb") as file:
        found = formats.identify(file)
    return TranslatedFile(found, Surroundings(path)) if found and not found.is_transcript else None


def _batches(translated: Iterable[Record]) -> Iterator[list[bytes]]:
    """One ends after a message if it can, so that a session's header stays with its first."""
    batch, size = [], 0
    for record in translated:
        batch.append(as_line(record))
        size += len(batch[-1])
        if size > tailing.BATCH * (1 if "message" in record else 8):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
