"""Tells by its content which agent wrote a file, and how its records are framed."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, NamedTuple, cast

from mempalace.agents import aider, chat_log, records
from mempalace.agents.chat_log import ChatLog
from mempalace.agents.contract import load
from mempalace.agents.reading import json_line, json_stream, zips
from mempalace.agents.reading.followed import LINES, line_values
from mempalace.agents.reading.translator import Translator, Untranslated
from mempalace.agents.registry import AGENTS
from mempalace.core import encoding
from mempalace.core.errors import UnreadableError
from mempalace.core.json_lines import Record

DOCUMENT, ZIP, ZSTD = "document", "zip", "zstd"  # any other framing is a chat log's style

_PROBED = 200  # records
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_PACKED_PIECE = 1024  # bytes, which unpack to 32 MB at most
_HEAD = 4096
_ENCODING_SAMPLE = 8 << 20


_TRANSLATORS: list[type[Translator]] = [load(each.translator) for each in AGENTS if each.translator]


class Format(NamedTuple):
    translator: type[Translator]
    framing: str

    @property
    def name(self) -> str:
        return f"{self.translator.client} {self.framing}"

    @property
    def is_transcript(self) -> bool:
        """Whether it is as Claude Code wrote it."""
        return self.translator is Untranslated and self.framing == LINES

    def values(self, file: IO[bytes]) -> Iterator[object]:
        """All that the translator takes, from the start of a file."""
        file.seek(0)
        if self.framing == ZIP:
            with zips.explained():
                for member in zips.json_members(file):
                    if (
                        _translator_of(json_stream.json_values(member, _is_known))
                        is self.translator
                    ):
                        member.seek(0)
                        yield from json_stream.json_values(member, _is_known)
        elif self.framing == LINES:
            yield from line_values(file)
        elif self.framing == ZSTD:
            yield from _compressed_values(file)
        elif self.framing == DOCUMENT:
            yield from json_stream.json_values(file, _is_known)
        else:
            with _as_lines(file) as text:
                if self.translator is aider.Aider:
                    yield from aider.passages(text)
                else:
                    yield from chat_log.passages(text, self.framing)


def identify(file: IO[bytes], expects_chat: bool = False) -> Format | None:
    file.seek(0)
    head = file.read(_HEAD)
    if head.startswith(zips.MAGIC):
        with zips.explained():
            found = (
                _translator_of(json_stream.json_values(each, _is_known))
                for each in zips.json_members(file)
            )
            translator = next(filter(None, found), None)
        return Format(translator, ZIP) if translator else None
    if head.startswith(_ZSTD_MAGIC):
        translator = _translator_of(_compressed_values(file))
        return Format(translator, ZSTD) if translator else None
    if head.lstrip().startswith(aider.HEADING.encode()):
        return Format(aider.Aider, "text")
    start = head.decode(json.detect_encoding(head), "replace").lstrip()[:1]
    refusals: list[str] = []
    # Prose may quote a record, so a file that does not begin as JSON must be named as such.
    is_json = start in ("[", "{", "") or str(getattr(file, "name", "")).endswith(
        (".json", ".jsonl")
    )
    if is_json and start != "[" and not json_stream.is_wide(head):
        file.seek(0)
        translator = _translator_of(filter(_is_one_line, line_values(file)))
        if translator and translator.grows_by_lines:
            return Format(translator, LINES)
    file.seek(0)
    if is_json and (
        translator := _translator_of(json_stream.json_values(file, _is_known), refusals)
    ):
        return Format(translator, DOCUMENT)
    with _as_lines(file) as text:
        if style := chat_log.style_of(text, expects_chat):
            return Format(ChatLog, style)
    if refusals and start in ("[", "{"):
        raise UnreadableError(f"Its first record is {refusals[0]}; get a new copy of it.")
    return None


def _translator_of(
    values: Iterator[object], refusals: list[str] | None = None
) -> type[Translator] | None:
    for number, value in enumerate(islice(values, _PROBED)):
        if isinstance(value, dict):
            if found := next((each for each in _TRANSLATORS if each.recognises(value)), None):
                return found
        elif isinstance(value, json_line.Unread) and refusals is not None and not number:
            refusals.append(value.reason)
    return None


def _is_one_line(value: object) -> bool:
    """False for a whole chat of Gemini's on one line, which is rewritten and not appended to."""
    return not (isinstance(value, dict) and "messages" in value and "sessionId" in value)


def _compressed_values(file: IO[bytes]) -> Iterator[object]:
    import zstandard

    file.seek(0)
    reader = zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True, closefd=False
    )
    try:
        yield from line_values(io.BufferedReader(cast("io.RawIOBase", reader)))
        file.seek(0)  # the reader says nothing if the file ends within a frame
        frame, rest = None, b""
        while piece := rest or file.read(_PACKED_PIECE):
            frame = (
                frame if frame and not frame.eof else zstandard.ZstdDecompressor().decompressobj()
            )
            frame.decompress(piece)
            rest = frame.unused_data
        if frame and not frame.eof:
            yield json_line.Unread(json_stream.CUT_OFF)
    except zstandard.ZstdError as error:
        raise UnreadableError(f"It is damaged ({error}); get a new copy of it.") from None


@contextmanager
def _as_lines(file: IO[bytes]) -> Iterator[IO[str]]:
    """The file from its start as text, with each kind of line end as a newline. It stays open."""
    file.seek(0)
    head = file.read(_ENCODING_SAMPLE)
    file.seek(0)
    text = io.TextIOWrapper(file, encoding.encoding_of(head), "replace")
    try:
        yield text
    finally:
        if not file.closed:
            text.detach()


def _is_known(record: Record) -> bool:
    return any(translator.recognises(record) for translator in _TRANSLATORS)


def retranslated(record: object, state: Record) -> object:
    """An archived record as its translator would make it today."""
    if isinstance(record, dict) and (client := record.get(records.TRANSLATED)):
        for translator in _TRANSLATORS:
            if translator.client == client:
                return translator.retranslate(record, state)
    return record
