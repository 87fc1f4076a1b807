"""The history in a file whose records a translator must read."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

from mempalace.agents.chat_log import STYLES, ChatLog
from mempalace.agents.contract import Stretch
from mempalace.agents.reading import formats, json_line, json_stream, tailing
from mempalace.agents.reading.followed import LINES, FollowedFile
from mempalace.agents.reading.translator import Surroundings, Translator, derived_id, outline
from mempalace.agents.records import PAUSED_TURNS, PLACE, turn_text
from mempalace.conversation.cursor import SourceCursor
from mempalace.conversation.messages import Client
from mempalace.core import clock
from mempalace.core.json_lines import Record, as_line

DAMAGED = "damaged"  # in a cursor's state, so that mining the file again does not pass for success
TEXT_LOGS = (Client.AIDER, Client.CHAT_LOG)
_JUST_BEGUN = 1 << 16  # bytes


class TranslatedFile(FollowedFile):
    """A log that grows by lines is followed. Any other file is read whole when it has changed."""

    def __init__(self, found: formats.Format, surroundings: Surroundings) -> None:
        super().__init__(found.translator, surroundings, found.framing)
        self.is_rewritten = found.framing != LINES
        self._format = found

    def read(self, stored: SourceCursor) -> Iterator[Stretch]:
        return self.read_whole(stored) if self.is_rewritten else super().read(stored)

    def read_whole(self, stored: SourceCursor) -> Iterator[Stretch]:
        seen, cursor = self.change_signature(), stored.started_over()
        self.modified = clock.modified(os.stat(self.path))
        translator = self._translator(cursor)
        if translator.client == Client.CHAT_LOG:
            cursor.state["translator"] = stored.state.get("translator", {})
            translator = self._translator(cursor)
        if translator.client in (Client.CHATGPT, Client.CLAUDE_AI):
            translator.written_by = 0  # an export's time says nothing of its talk
        if PAUSED_TURNS in stored.state:
            cursor.state[PAUSED_TURNS] = stored.state[PAUSED_TURNS]
        with open(self.path, "rb") as file:
            for lines in _batches(records_in(file, self._format, translator)):
                yield Stretch(cursor, cursor.offset, lines, file.tell())
        if translator.skipped.keys() & {json_stream.CUT_OFF, json_line.NOT_JSON}:
            cursor.state[DAMAGED] = True
        self.skipped += translator.skipped
        cursor.seen = seen
        yield Stretch(cursor, cursor.offset, [], 0)

    def _values(self, file: IO[bytes]) -> Iterator[object]:
        return self._format.values(file)


def records_in(file: IO[bytes], found: formats.Format, translator: Translator) -> Iterator[Record]:
    """A file's records. A text log has no ids, so its turns get a `PLACE` for pauses to go by."""
    before, repeats = "", Counter[str]()
    for record in translator.translate(found.values(file)):
        if translator.client in TEXT_LOGS and "message" in record:
            key = outline({"text": turn_text(record)})
            repeats[key] += 1
            record[PLACE] = [
                before,
                derived_id(translator.surroundings.path, key, str(repeats[key])),
            ]
            before = derived_id(before, key)
        yield record


def possible_turns(part: IO[bytes], whole: IO[bytes], path: str) -> Iterator[Record]:
    """The turns in the first `part` of a log. If it is too short to tell, those of every style."""
    if found := formats.identify(whole, expects_chat=True):
        forms = [found]
    elif whole.seek(0, os.SEEK_END) < _JUST_BEGUN:
        forms = [formats.Format(ChatLog, style) for style in STYLES]
    else:
        return
    for form in forms:
        translator = form.translator({}, Surroundings(path))
        yield from (each for each in records_in(part, form, translator) if "message" in each)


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
