"""What a mine adds to a hook's save: every format, tighter compression and quicker masking."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from mempalace.agents.archive_reader import ArchiveReader
from mempalace.agents.contract import History, Stretch
from mempalace.agents.reading import formats
from mempalace.agents.reading.followed import FollowedFile
from mempalace.agents.reading.json_stream import CUT_OFF
from mempalace.agents.reading.translated import DAMAGED, TranslatedFile
from mempalace.agents.reading.translator import Surroundings
from mempalace.capture.reread import messages_to_come
from mempalace.capture.save import Batch, Saver
from mempalace.conversation.cursor import Outcome, SourceKind
from mempalace.conversation.messages import Message
from mempalace.core import export_files
from mempalace.masking.credentials import Signs
from mempalace.masking.masker import may_be_same_text
from mempalace.screen import exclusions
from mempalace.screen.screening import all_suspect
from mempalace.store import markers, sources, wings
from mempalace.store.compression import ZSTD
from mempalace.store.filing import is_filed
from mempalace.store.lookup import find_session

_WORTH_SIEVING = 20_000  # bytes; for less, numpy is not imported


class MineSaver(Saver):
    codec = ZSTD
    derives_later = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.read_ahead: Callable[[str, str], Iterable[Batch]] = lambda path, main: ()
        self.screen.suspects = _suspects
        self.skipped: Counter[str] = Counter()
        self.cut_off: list[str] = []

    def save_any(self, history: History, expects_chat: bool) -> str:
        """Give the `Outcome`. A supposed transcript may turn out to have any other format."""
        cursor = sources.load_cursor(self._ledger, path := history.path)
        if self._scoped and (refusal := exclusions.quick_refusal(path, cursor, self.coverage)):
            return refusal
        if isinstance(history, FollowedFile):
            history.surroundings.folders = self._known_folders
        if history.kind != SourceKind.TRANSCRIPT:
            outcome = self.save(history)
            self.skipped += history.skipped
            self.cut_off += [path] * (history.is_rewritten and CUT_OFF in history.skipped)
            return outcome
        if cursor.offset and cursor.kind != SourceKind.TRANSLATED:
            if (outcome := self.save(history)) != Outcome.FOREIGN:
                return outcome
        elif cursor.seen == history.change_signature():
            self.cut_off += [path] * (DAMAGED in cursor.state and not self._scoped)
            return Outcome.UNCHANGED
        with open(path, "rb") as file:
            if export_files.is_export(file.read(export_files.EXPORT_HEAD)):
                return Outcome.OWN_EXPORT
            if not (found := formats.identify(file, expects_chat)):
                return Outcome.FOREIGN
        history = history if found.is_transcript else self._translated(path, found)
        outcome = self.save(history)
        self.skipped += history.skipped
        self.cut_off += [path] * (DAMAGED in sources.load_cursor(self._ledger, path).state)
        return outcome

    def batches(self, history: History, main: History) -> Iterator[Batch]:
        """Those that another process has read already come first."""
        if history.kind == SourceKind.TRANSCRIPT:
            yield from self.read_ahead(history.path, main.path)
        yield from super().batches(history, main)

    def lacks_anything(self, path: str) -> bool:
        """Whether a translated file has a message that a save would file and the palace lacks."""
        with open(path, "rb") as file:
            if not (found := formats.identify(file, expects_chat=True)):
                return True
        history = self._translated(path, found)
        return self.lacks_any_of(
            history, history.read_whole(sources.load_cursor(self._ledger, path))
        )

    def lacks_any_of(self, history: History, stretches: Iterable[Stretch]) -> bool:
        """A message that a session is to gain by being read again is not lacking."""
        lacking: dict[tuple[str, int], Message] = {}
        for stretch in stretches:
            reader = ArchiveReader(state := stretch.cursor.state, lambda folder, name: None)
            reader.read_lines(self.screen.lines(stretch.lines, 0, state, history.modified))
            for message in reader.messages:
                message.revises = False  # or one more mask would count as a revision
                if is_filed(self._ledger, message):
                    lacking.pop((message.uuid, message.part), None)
                else:
                    lacking[message.uuid, message.part] = message
        for name in {message.origin.session_id for message in lacking.values()}:
            for coming in messages_to_come(self._ledger, find_session(self._ledger, name)[0]):
                key = (coming.uuid, coming.part)
                if key in lacking and may_be_same_text(coming.text, lacking[key].text):
                    del lacking[key]
        return bool(lacking)

    def _gives_way(self, history: History, refused: Batch) -> bool:
        """A mine leaves a rewritten history to a process that is partway through it.

        Two mines that each started over would never end.
        """
        if not history.is_rewritten or refused.deletions != markers.deletions(self._ledger):
            return False
        return not sources.load_cursor(self._ledger, history.path).seen

    def _translated(self, path: str, found: formats.Format) -> TranslatedFile:
        earlier = partial(sources.chat_logs_opening, self._ledger)
        return TranslatedFile(found, Surroundings(path, 0, self._known_folders, earlier))

    def _known_folders(self) -> list[str]:
        config = self._config
        return [*wings.folders(self._ledger), *config.exclude, *config.scopes, *config.wing_aliases]


def _suspects(lines: list[bytes]) -> Mapping[int, Signs]:
    if sum(map(len, lines)) < _WORTH_SIEVING:
        return all_suspect(lines)
    from mempalace.masking import sieve

    return sieve.suspects(lines)
