"""Writes a session's files back from the archive, so that Claude Code can resume it."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from mempalace.agents import records, registry, session_files
from mempalace.conversation.provenance import MASK
from mempalace.core import disk, json_lines, platform
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.core.files import open_private
from mempalace.store import archive, lookup, sessions, sources, tombstones
from mempalace.store.connection import Ledger


class _Version(NamedTuple):
    """One archived version of one of a session's files."""

    source: int
    path: str
    state: str  # its reader's, as JSON


@dataclass
class RestoreReport:
    """Which of a session's files were written back, and how to resume it."""

    session_id: str
    folder: str
    transcript: str
    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # how it differs from the original
    resume_command: str | None = None


def restore(
    ledger: Ledger, config: Config, prefix: str, into: str | None, dry_run: bool
) -> RestoreReport:
    """Write the files of the session whose id starts with `prefix` back from the archive.

    If any of the files exists with other content, nothing is written.
    """
    row = lookup.session(ledger, prefix)
    session = sessions.read(ledger, row)
    found = [_Version(*each) for each in sources.of_session(ledger, row)]
    agent = registry.live_agent(session.client) if session.client in registry.LIVE else None
    if not (agent and agent.is_restorable):
        raise PalaceError(
            f"{session.session_id} came from {session.client}, and only Claude Code's sessions can "
            "be restored; `mempalace show` and `mempalace export` have its messages."
        )
    if not found:
        raise NotFoundError(
            f"The archive has no transcript of {session.session_id}; "
            "`mempalace show` has its messages."
        )
    main, lacks_messages = _choose_version(ledger, row, found)
    name = re.sub(r"[^\w-]", "-", session.session_id) + ".jsonl"
    if into:
        target = platform.join(platform.abspath(platform.expanduser(into)), name)
    else:
        target = agent.restore_path(config, main.path, name, session.folder)
    report = RestoreReport(session.session_id, session.folder, target)
    files = {target: main.source} | _side_file_targets(ledger, main.path, target, found)
    report.resume_command = agent.resume_command(session.session_id, session.folder)
    has_gaps = sources.has_gaps(ledger, main.source, json.loads(main.state))

    def content(path: str) -> Iterable[bytes]:
        """Read the archived bytes to write to a path, mending a transcript so that it resumes."""
        if path.endswith(".jsonl"):
            return agent.mend_for_resume(archive.lines(ledger, files[path]), has_gaps)
        return archive.content(ledger, files[path])

    for path in files:
        if not any(content(path)):
            continue
        if _is_already_restored(path, content(path)):
            report.unchanged.append(path)
        else:
            report.written.append(path)
    if not dry_run:
        for path in report.written:
            disk.require_free_space(config, path=path)
            _write_new(path, content(path))
    if masked := [os.path.basename(path) for path in files if _has_masks(content(path))]:
        report.notes.append(
            "It differs from the original where secrets or private spans were masked, "
            f"which stand as [REDACTED:rule] in {', '.join(masked[:3])}"
            + (f" and {len(masked) - 3} more." if len(masked) > 3 else ".")
        )
    if has_gaps:
        report.notes.append("Parts of it were never saved, or are lost, and are left out.")
    if lacks_messages:
        report.notes.append("Some messages were in another version of its file; `show` has all.")
    if tombstones.has(ledger, tombstones.PARTLY_FORGOTTEN, session.session_id):
        report.notes.append("Forgotten messages stand in it as [forgotten].")
    return report


def _choose_version(ledger: Ledger, session: int, found: list[_Version]) -> tuple[_Version, bool]:
    """Choose which archived version of a transcript to restore, and tell if it lacks messages.

    The best version has the session's last message and, after that, the most messages.
    """
    versions = [each for each in found if not session_files.is_subagent_transcript(each.path)]
    if len(versions) < 2:
        return found[0], False
    said = sessions.uuids(ledger, session)
    held = {each: _uuids_in(ledger, each.source).intersection(said) for each in versions}
    anywhere = {uuid for uuids in held.values() for uuid in uuids}
    last = next((uuid for uuid in reversed(said) if uuid in anywhere), "")
    best = max(versions, key=lambda each: (last in held[each], len(held[each])))
    return best, held[best] != anywhere


def _uuids_in(ledger: Ledger, source: int) -> set[str]:
    """Collect the uuids of a source's archived records."""
    found = (json_lines.decode(line) for line in archive.lines(ledger, source))
    return {records.uuid_of(record) for record in found if isinstance(record, dict)}


def _side_file_targets(
    ledger: Ledger, original: str, target: str, versions: list[_Version]
) -> dict[str, int]:
    """Map each path to restore, for a session's files other than its transcript, to its source."""
    found = {}
    side = session_files.side_folder(original)
    for source, path in sources.current_below(ledger, side):
        below = path.removeprefix(side)
        # The path may have come from an import or a server, and must not lead elsewhere.
        if os.pardir not in below.replace("\\", "/").split("/") and "\0" not in below:
            found[session_files.side_folder(target) + below] = source
    for source, path, _ in versions:  # clients before 2.1 kept subagents beside the transcript
        folder, name = os.path.split(path)
        is_beside = folder == os.path.dirname(original) and path != original
        if (
            is_beside
            and name != os.path.basename(target)
            and session_files.is_subagent_transcript(path)
        ):
            found.setdefault(platform.join(os.path.dirname(target), name), source)
    return found


def _has_masks(content: Iterable[bytes]) -> bool:
    """True if a file's content has a mask in place of a secret or of private text."""
    tail = b""  # a mask may straddle two pieces
    for piece in content:
        if re.search(MASK.encode(), tail + piece):
            return True
        tail = piece[-64:]
    return False


def _is_already_restored(path: str, content: Iterable[bytes]) -> bool:
    """True if the file exists with this content. Raise an error if its content differs."""
    if not os.path.lexists(path):
        return False
    with open(path, "rb") as file:
        if all(file.read(len(piece)) == piece for piece in content) and not file.read(1):
            return True
    raise PalaceError(
        f"{path} is there already with other content, so nothing was written; "
        "move it away, or restore elsewhere with --to."
    )


def _write_new(path: str, content: Iterable[bytes]) -> None:
    """Create a file atomically, and never overwrite one."""
    partial = f"{path}.{os.getpid()}.partial"
    try:
        with open(partial, "wb", opener=open_private) as file:
            file.writelines(content)
        os.link(partial, path)  # which fails if the file has appeared meanwhile
    finally:
        if os.path.exists(partial):
            os.unlink(partial)
