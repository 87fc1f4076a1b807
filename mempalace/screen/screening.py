"""The one screen that all incoming text passes: masking, exclusions, pauses and tombstones."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from mempalace.agents import own_output, records, session_files
from mempalace.conversation.cursor import Outcome, SourceKind, source_kind
from mempalace.core import json_lines
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.json_lines import Record
from mempalace.masking.credentials import Signs
from mempalace.masking.json_text import RecordLayout, mask_broken_json, mask_json
from mempalace.masking.masker import Masker
from mempalace.masking.private_spans import has_tag
from mempalace.screen import exclusions
from mempalace.screen.pauses import Pauses, paused_in_sessions, paused_records
from mempalace.store import tombstones
from mempalace.store.connection import Ledger

if TYPE_CHECKING:
    from mempalace.screen.forgotten import Forgotten
    from mempalace.screen.private_talk import Span

RECORD_LAYOUT = RecordLayout(records.is_placing_field, records.sole_text)
_BINARY = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"%PDF", b"PK\x03\x04", b"\x1f\x8b")


class LeftOutError(Exception):
    """A sound record that must not be stored here. Its text is the reason."""


class _NothingForgotten:
    """Stands in for `Forgotten` in the usual palace, so that a Stop need not import that."""

    is_saving = False

    def __init__(self, state: Record) -> None:
        self.learned: list[tuple[str, str]] = []
        self._own = own_output.OwnOutput(state, own_output.REMEMBERED)

    def look_ahead(self, values: object) -> None:
        pass

    def covers_file(self, path: str) -> bool:
        return False

    def screen(self, line: bytes, record: object, offset: int = -1) -> tuple[bytes, object]:
        if isinstance(record, dict):
            self._own.note(line, record)
        return line, record


def _forgotten(ledger: Ledger, state: Record | None = None) -> Forgotten | _NothingForgotten:
    if not tombstones.exist(ledger):
        return _NothingForgotten({} if state is None else state)
    from mempalace.screen.forgotten import Forgotten

    return Forgotten(ledger, state)


class Screen:
    is_saving = False  # and not checking what was saved before

    def __init__(self, config: Config, ledger: Ledger, emptied: int = 0) -> None:
        """What was said before the time `emptied` is kept out, as if it had been paused."""
        self.masker = _masker(config, ledger)
        self.learned: list[tuple[str, str]] = []  # tombstones that follow from what it screened
        self.spans: list[Span] = []  # the private ones that it saw close in a later turn
        self.suspects: Callable[[list[bytes]], Mapping[int, Signs]] = all_suspect
        self._config = config
        self._ledger = ledger
        self._emptied = emptied
        self._imported: dict[str, Record] = {}  # the state of each source that `archived` has seen
        self._verdicts: dict[tuple[str, str], bool] = {}
        self.left_out: set[str] = set()  # the uuids in which `archived` met an excluded folder

    @property
    def _pauses(self) -> Pauses:
        """Read on each use, since one may begin during a long mine."""
        return Pauses(self._config.home, self._emptied)

    @property
    def drops_copies(self) -> bool:
        """Whether the agent's undated copies of prompts may be missing from the archive."""
        return bool(self._pauses) or tombstones.exist(self._ledger)

    def is_excluded(self, folder: str, branch: str = "") -> bool:
        """`folder` may also be a wing's name, and `branch` is that of a session in it."""
        if (folder, branch) not in self._verdicts:
            verdict = exclusions.is_excluded(folder, self._config, lambda: branch, self._ledger)
            self._verdicts[folder, branch] = verdict
        return self._verdicts[folder, branch]

    def is_forgotten(self, kind: str, key: str) -> bool:
        return tombstones.has(self._ledger, kind, key)

    def require_included(self, folder: str) -> None:
        if self.is_excluded(folder):
            raise LeftOutError(Outcome.EXCLUDED)

    def require_remembered(self, kind: str, key: str) -> None:
        if self.is_forgotten(kind, key):
            raise LeftOutError(f"{Outcome.FORGOTTEN} in this palace")

    def lines(
        self, lines: list[bytes], offset: int, state: Record, modified: int
    ) -> Iterator[tuple[int, bytes, object]]:
        """The offset, masked bytes and masked record of each line that may be kept."""
        decoded = [piece for line in lines for piece in records.pieces(line)]
        found = [value if isinstance(value, dict) else {} for _, _, value in decoded]
        is_translated = source_kind(state) == SourceKind.TRANSLATED
        find_paused = paused_in_sessions if is_translated else paused_records
        paused = find_paused(self._pauses, found, state, modified)
        forgotten, self.masker = (
            _forgotten(self._ledger, state),
            _masker(self._config, self._ledger),
        )
        self.learned, forgotten.is_saving = forgotten.learned, self.is_saving
        excluded = self._excluded([line for line, _, _ in decoded], found, state)
        self.spans = []
        has_only_rules = type(self.masker) is Masker  # for which the sieve is made
        suspects = (self.suspects if has_only_rules else all_suspect)([each[0] for each in decoded])
        forgotten.look_ahead(found)
        for index, (line, text, value) in enumerate(decoded):
            is_clear = value is not None and index not in suspects
            closes_span = not is_clear and self._closes_span(text, found[index], state)
            if index not in paused and index not in excluded:
                signs = suspects.get(index)
                masked = (
                    (line, value)
                    if is_clear
                    else self._mask_line(line, text, value, signs, closes_span)
                )
                kept, record = forgotten.screen(*masked, offset)
                if kept:
                    yield offset, kept, record
            offset += 0 if is_translated else len(line)  # those have no place in their file

    def withholds(self, path: str, status: os.stat_result) -> bool:
        """Whether a side file was written during a pause, or has been forgotten."""
        return self._pauses.covers_file(path, status) or _forgotten(self._ledger).covers_file(path)

    def side_file(self, path: str, data: bytes) -> bytes:
        if data.startswith(_BINARY):
            return data
        if path.endswith(".jsonl"):
            return b"\n".join(map(self._mask_document, data.split(b"\n")))
        if path.endswith(".json"):
            return self._mask_document(data)
        return _encode(self.text(data))

    def archived(self, path: str, data: bytes, kind: str) -> bytes:
        """A piece of another palace's archive, under this one's rules and tombstones."""
        state = self._imported.setdefault(path, {"session": session_files.session_of(path)})
        if (forgotten := _forgotten(self._ledger, state)).covers_file(path):
            return b""
        if (tombstones.SPILL, session_files.side_file_key(path)) in self.learned:
            return b""
        if kind == SourceKind.SIDE_FILE:
            return self.side_file(path, data)
        lines = [self._mask_line(*piece) for piece in records.pieces_in(data)]
        found = [record if isinstance(record, dict) else {} for _, record in lines]
        forgotten.look_ahead(found)
        excluded = self._excluded([line for line, _ in lines], found, state)
        self.left_out.update(records.uuid_of(found[n]) for n in excluded)
        kept = (each for index, each in enumerate(lines) if index not in excluded)
        return b"".join(forgotten.screen(*each)[0] for each in kept)

    def masked(self, path: str, data: bytes, kind: str) -> bytes:
        """A piece of this palace's archive, under today's rules."""
        if kind == SourceKind.SIDE_FILE:
            return self.side_file(path, data)
        return b"".join(self._mask_line(*piece)[0] for piece in records.pieces_in(data))

    def text(self, data: bytes) -> str:
        return self.masker.mask(data.decode("utf-8", "surrogateescape"))

    def given(self, text: str) -> str:
        """Text that a person or a model files by hand."""
        if self._pauses.paused_since:
            raise PalaceError(
                "Saving is paused, so nothing was stored; `mempalace unpause` ends that."
            )
        return self.masker.mask(text, typed=True)

    def _excluded(self, lines: list[bytes], found: list[Record], state: Record) -> set[int]:
        """The indexes of the records from excluded folders. Their side files get tombstones."""
        if not self._config.exclude:
            return set()
        from mempalace.screen.excluded_records import ExcludedRecords

        finder = ExcludedRecords(self._config, self.is_excluded, state)
        excluded = finder.among(lines, found)
        self.learned += ((tombstones.SPILL, key) for key in finder.side_files)
        return excluded

    def _closes_span(self, text: str, record: Record, state: Record) -> bool:
        if not (self.masker.private and has_tag(text)):
            return False
        from mempalace.screen.private_talk import spans_closed_by

        spans = spans_closed_by(record, state)
        self.spans += spans
        return bool(spans)

    def _mask_document(self, data: bytes) -> bytes:
        return self._mask_line(data, *json_lines.decode(data))[0]

    def _mask_line(
        self, line: bytes, text: str, value: object, signs: Signs = None, closes_span: bool = False
    ) -> tuple[bytes, object]:
        if value is None:
            return _encode(mask_broken_json(self.masker, text)), None
        typed, inside = set[str](), set[str]()
        if isinstance(value, dict) and has_tag(text):
            from mempalace.screen.private_talk import typed_and_inside

            typed, inside = typed_and_inside(value, closes_span)
        masker = Masker(self.masker.secrets, self.masker.private, signs) if signs else self.masker
        masked = mask_json(masker, text, value, typed, inside, layout=RECORD_LAYOUT)
        if masked == text:
            return line, value
        return _encode(masked), json_lines.decode(_encode(masked))[1]


def all_suspect(lines: list[bytes]) -> Mapping[int, Signs]:
    """What stands in for `sieve.suspects` where numpy would cost more than it saves."""
    return dict.fromkeys(range(len(lines)))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _masker(config: Config, ledger: Ledger) -> Masker:
    if not (known := tombstones.keys_of(ledger, tombstones.SECRET)):
        return Masker.configured(config)
    from mempalace.masking.known import KnowingMasker

    return KnowingMasker(config.mask_secrets, config.mask_private, known)
