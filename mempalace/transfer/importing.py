"""`import`: reads one of our exports, or a palace of MemPalace 3.x."""

import gzip
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from io import BufferedReader
from typing import IO, cast

from mempalace.agents.reading import json_line, json_stream, tailing
from mempalace.capture.reread import reread
from mempalace.core import limits
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, UnreadableError
from mempalace.core.json_lines import read_line
from mempalace.core.locks import give_way
from mempalace.core.progress import Progress
from mempalace.install import predecessor
from mempalace.store import legacy_copies, markers, origins, titles
from mempalace.store.opening import ledger_path, open_for_writing
from mempalace.transfer.applier import Applier, ImportReport
from mempalace.transfer.legacy import old_palace
from mempalace.transfer.records import END, FORMAT, HEADER
from mempalace.vectors.indexer import embed_pending

STDIN = "/dev/stdin"  # means standard input also on systems without this file

_GZIP = b"\x1f\x8b"
_RECORDS_AT_ONCE = 2000
_LONGEST_LINE = 3 * limits.LONGEST_RECORD  # escaping makes a record longer


def import_from(
    config: Config, path: str, extras: Sequence[str], embed: bool, as_mine: bool, progress: Progress
) -> ImportReport:
    """Import an export or a 3.x palace. Nothing is created until the source proves readable."""
    report = ImportReport()
    with ExitStack() as stack:
        old = None
        if path != STDIN and not os.path.exists(path):
            raise NotFoundError(f"{path} does not exist; give an export, or a 3.x palace's folder.")
        if os.path.isdir(path) or os.path.basename(path) == predecessor.DATABASE_NAME:
            old = stack.enter_context(
                old_palace.open_palace(_find_old_palace(path), path, extras, config)
            )
        else:
            file = stack.enter_context(open(os.dup(0) if path == STDIN else path, "rb"))
            records = _export_records(file, path, report, progress)
        ledger = stack.enter_context(open_for_writing(config))
        ledger.prepare_for_bulk()
        applier = Applier(ledger, config, as_mine)
        for batch in _batches(old.records(ledger, progress) if old else records, applier):
            give_way(config.palace)
            with ledger.writing():
                applier.apply(batch)
        report.is_partial = report.is_partial or applier.is_partial
        if not report.is_partial:
            applier.sources.finish()
        if old:
            report.warnings += old.warnings
            with ledger.writing():
                markers.set_imported(ledger, old.folder)
        with ledger.writing():
            origins.mark_foreign_drawers(ledger)
        reread(ledger, config, progress)
        titles.attach_loose_titles(ledger)
        legacy_copies.supersede_copies(ledger)
        _fill_report(report, applier, config)
        embed_pending(ledger, config, report, progress, embed)
    return report


def _fill_report(report: ImportReport, applier: Applier, config: Config) -> None:
    """Fill an import's report with its counts, and warn of another's export or a new identity."""
    report.added, report.known = dict(+applier.added), dict(+applier.known)  # + drops zeros
    report.skipped = dict(applier.skipped)
    report.warnings += (
        f"{person} wrote this export, so it sets none of your rules and stays out of the "
        "wake-up; if that is you, import it again with --as-mine."
        for person in sorted(applier.colleagues)
    )
    if "identity" in report.added and not config.is_everyday_palace:
        report.warnings.append(
            f"Its identity is now in {config.identity_file}, which all palaces share."
        )


def _find_old_palace(path: str) -> str:
    """Find the folder of the one 3.x palace at a path, or raise an error that says what to do."""
    found = predecessor.palaces_in(path)
    if len(found) > 1:
        raise UnreadableError(f"{path} holds several palaces ({', '.join(found)}); name one.")
    if found:
        return found[0]
    if os.path.exists(ledger_path(path)):
        raise UnreadableError(
            f"{path} is a palace of this mempalace's; run `mempalace export --palace {path} "
            "-o FILE`, and import that file."
        )
    raise NotFoundError(
        f"{path} holds no {predecessor.DATABASE_NAME}; give the folder of a MemPalace 3.x palace "
        "on its default backend. Chats and projects are read by `mempalace mine`."
    )


def _export_records(
    file: BufferedReader, path: str, report: ImportReport, progress: Progress
) -> Iterator[object]:
    """Check an export's header at once, and return a lazy iterator over its records."""
    values = _json_values(file, path, report, progress)
    header = next(values, None)
    if (
        not isinstance(header, dict)
        or header.get("type") != HEADER
        or not isinstance(header.get("format"), int)
    ):
        raise UnreadableError(
            f"{path} was not written by `mempalace export`; chats and transcripts are read by "
            "`mempalace mine`."
        )
    if not 1 <= header["format"] <= FORMAT:
        raise UnreadableError(
            f"{path} has format {header.get('format')}, and this mempalace reads up to {FORMAT}; "
            "upgrade mempalace."
        )

    def body() -> Iterator[object]:
        """Yield the export's records, and report it as cut off if its end marker is missing."""
        kind = None
        yield header
        for value in values:
            kind = value.get("type") if isinstance(value, dict) else None
            if kind != END:  # exports may be joined end to end
                yield value
        if kind != END:
            report.warnings.append(f"{path} is cut off; import it again when you have all of it.")
            report.is_partial = True

    return body()


def _json_values(
    file: BufferedReader, path: str, report: ImportReport, progress: Progress
) -> Iterator[object]:
    """Yield the JSON values in an export, gzipped or not, and report progress and damage."""
    head, position = file.peek(4), 0
    if head.startswith(_GZIP) and file.seekable():
        _require_intact_gzip(file, path)
    progress.start("Importing", os.fstat(file.fileno()).st_size)
    source = cast("IO[bytes]", gzip.GzipFile(fileobj=file)) if head.startswith(_GZIP) else file
    # Read by lines, one damaged record loses no other. But an editor may have reformatted it.
    is_as_written = source is not file or (head.startswith(b'{"type') and b"}\r{" not in head)
    try:
        if is_as_written:
            values = _parse_lines(source)
        else:
            values = json_stream.json_values(source, lambda record: "type" in record)
        for value in values:
            yield value
            if file.seekable():
                progress.advance(file.tell() - position)
                position = file.tell()
    except EOFError:
        pass  # the caller reports that the end record is missing
    except (zlib.error, gzip.BadGzipFile):
        report.warnings.append(f"{path} is damaged, so what was imported from it may be altered.")
        report.is_partial = True


def _require_intact_gzip(file: BufferedReader, path: str) -> None:
    """Raise if a gzip file fails its final checksum, since damage often leaves valid JSON."""
    try:
        with suppress(EOFError), gzip.GzipFile(fileobj=file) as unpacked:
            while unpacked.read(tailing.BATCH):
                pass
    except (zlib.error, gzip.BadGzipFile):
        raise UnreadableError(
            f"{path} is damaged, and its text may be altered; get a new copy, or to take it as "
            "it is, pipe it into `mempalace import -`."
        ) from None
    file.seek(0)


def _parse_lines(file: IO[bytes]) -> Iterator[object]:
    """Parse each line that is not blank as JSON."""
    while line := read_line(file, longest=_LONGEST_LINE):
        if not line.isspace():
            yield json_line.parse_line(line)


def _batches(records: Iterable[object], applier: Applier) -> Iterator[list[object]]:
    """Group records into batches of limited size, and count unreadable ones as skipped."""
    batch, size = [], 0
    for record in records:
        if isinstance(record, json_line.UnreadableRecord):
            applier.skipped[record.reason] += 1
            applier.is_partial = True
            continue
        batch.append(record)
        if isinstance(record, dict):
            size += len(str(record.get("text") or record.get("base64")))
        if size > tailing.BATCH or len(batch) >= _RECORDS_AT_ONCE:
            yield batch
            batch, size = [], 0
    yield batch
