"""`Palace.transfer`: exports and imports."""

import os
import zlib
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from typing import IO, Any, TypedDict, Unpack

from mempalace.core import disk, platform
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.export_files import GZIP_FRAMING, require_replaceable
from mempalace.core.files import AnyPath, write_atomically
from mempalace.core.progress import Progress
from mempalace.store.opening import open_snapshot, require_palace
from mempalace.store.selection import Filters
from mempalace.text.dates import parse_bound
from mempalace.transfer import exporting, importing, markdown, records
from mempalace.transfer.applier import ImportReport
from mempalace.transfer.export_scope import require_no_fuller_export, scope_of


class ExportFilters(TypedDict, total=False):
    """The filters of an export. A message is exported whole if any of its drawers passes."""

    wing: str | None
    room: str | None
    session: str | None
    since: str | date | None
    before: str | date | None


class Transfer:
    """Exports a palace, and imports into it."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def records(
        self, *, archive: bool = True, **choice: Unpack[ExportFilters]
    ) -> Iterator[dict[str, Any]]:
        """Yield the records of an export, all from one snapshot of the palace."""
        if "" in choice.values():  # an unset shell variable must not widen what is handed out
            raise PalaceError("A filter is empty; give it a value, or leave it out.")
        since, before = parse_bound(choice.get("since")), parse_bound(choice.get("before"))
        wing, room, session = choice.get("wing"), choice.get("room"), choice.get("session")
        filters = Filters(wing, room, session, since=since, before=before)
        with open_snapshot(self._config.palace) as ledger:
            yield from exporting.export(
                ledger, self._config, filters, archive, scope_of(choice, archive)
            )

    def export(
        self, to: AnyPath | IO[bytes], *, archive: bool = True, **choice: Unpack[ExportFilters]
    ) -> int:
        """Write an export as JSON Lines, gzipped if the name ends in .gz, and count its records.

        Only an earlier export is replaced, and only by one that is complete and no narrower.
        """
        count = 0
        chosen = partial(self.records, archive=archive, **choice)

        def lines() -> Iterator[bytes]:
            """Yield each record of the export as a line of JSON, counting the records."""
            nonlocal count
            for record in chosen():
                count += 1
                yield records.as_line(record)

        if not isinstance(to, str | os.PathLike):
            to.writelines(lines())
            return count
        path = platform.realpath(platform.expanduser(to))
        require_replaceable(path)
        require_palace(self._config.palace)  # or a typo would replace a good export with nothing
        require_no_fuller_export(path, scope_of(choice, archive), chosen)
        disk.require_free_space(self._config, path=path)
        write_atomically(path, _gzipped(lines()) if path.endswith(".gz") else lines())
        return count

    def export_markdown(self, folder: AnyPath, **choice: Unpack[ExportFilters]) -> list[str]:
        """Write a Markdown file for each session, and return the paths."""
        chosen = partial(self.records, archive=False, **choice)
        return markdown.write_markdown(
            chosen, scope_of(choice), platform.abspath(folder), self._config
        )

    def import_from(
        self,
        source: AnyPath,
        *,
        extras: Sequence[AnyPath] = (),
        embed: bool = True,
        as_mine: bool = False,
        progress: Progress | None = None,
    ) -> ImportReport:
        """Import an export file, or a MemPalace 3.x palace, into this palace.

        `extras` are more folders with a 3.x palace's facts. An export that someone else wrote
        counts as theirs, unless it is taken `as_mine`.
        """
        folders = [os.fspath(folder) for folder in extras]
        return importing.import_from(
            self._config, os.fspath(source), folders, embed, as_mine, progress or Progress()
        )


def _gzipped(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Compress a stream of bytes into the gzip format, piece by piece."""
    compressor = zlib.compressobj(wbits=GZIP_FRAMING)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()
