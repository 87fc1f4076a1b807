"""Stores a project's code and notes. Each version of a file is a note; search has the latest."""

import os
from enum import StrEnum
from fnmatch import fnmatchcase

from mempalace.agents.reading.translator import derived_id
from mempalace.conversation.cursor import SaveOutcome
from mempalace.conversation.messages import Role
from mempalace.core import clock, encoding, export_files, limits, platform, project_folders
from mempalace.core.config import Config
from mempalace.core.files import is_within
from mempalace.core.wording import encodable, megabytes
from mempalace.masking.masker import mask_for
from mempalace.projects import wing_splits
from mempalace.projects.wing_choice import find_or_make_wing
from mempalace.screen import exclusions
from mempalace.screen.screening import Screen
from mempalace.store import editing, markers, notes, superseding, tombstones, wings
from mempalace.store.connection import Ledger
from mempalace.text.rooms import GENERAL

MEMORY_ROOM = "memory"
_KEY_FILES = (
    ".env", ".env.*", "*.env", ".envrc", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd",
    "*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx",
    "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.tfstate", "*.tfstate.*", "*.tfvars",
    "credentials", "credentials.json", ".credentials.json", ".git-credentials", "kubeconfig",
    "auth.json", "oauth_creds.json", "*oauth-tokens*.json", "gemini-credentials.json",
    "secrets.json", "secrets.y*ml", "secrets.toml", "service*account*.json",
)  # fmt: skip
_TEMPLATES = (".example", ".sample", ".template")
_GENERATED = ("*.lock", "*-lock.json", "*-lock.yaml", "go.sum", "*.min.js", "*.min.css", "*.js.map")
_HISTORY_FOLDERS = ("/tool-results/", "/subagents/", "/paste-cache/", "/chats/")
_BINARY_STARTS = ("%PDF", "PK\x03\x04")
# These names say nothing about a topic, so the folder below them names the room.
_GENERIC_FOLDERS = ("src", "lib", "packages", "apps", "internal", "pkg")


class SkipReason(StrEnum):
    """Why a project file was left out, as the report says it."""

    UNKNOWN_PROJECT = "an agent's memory of a project that has no session here"
    OFF_THE_RECORD = "written while saving was paused, or before `nuke`"
    BINARY = "not text"
    KEY_FILE = "made to hold keys or passwords"
    GENERATED = "a lock file, or minified"
    CLIENT_HISTORY = "part of a client's history, which is only saved as conversations"
    TOO_LARGE = f"larger than {megabytes(limits.LARGEST_PROJECT_FILE)}"


class ProjectSaver:
    """Saves project files as notes, and counts the files and drawers that were added."""

    def __init__(self, ledger: Ledger, config: Config, wing: str | None) -> None:
        self.files = 0
        self.drawers = 0
        self._ledger = ledger
        self._config = config
        self._wing = wing
        self._screen = Screen(config, ledger)
        folders = [*map(os.path.dirname, config.transcript_folders), *config.transcript_folders]
        self._client_folders = [platform.realpath(each) for each in (*folders, *config.also_mine)]

    def save(self, path: str, root: str) -> str:
        """Save one file of a project, and return the outcome or the reason for skipping it."""
        if reason := _skip_reason_for_name(os.path.basename(path).lower()):
            return reason
        if self._is_client_history(path):
            # As a plain file, it would get past pauses, exclusions and what was forgotten.
            return SkipReason.CLIENT_HISTORY
        places = (os.path.dirname(path), self._wing)
        if any(self._screen.is_excluded(place) for place in places if place):
            return SaveOutcome.EXCLUDED
        return self._save_content(path, root)

    def _save_content(self, path: str, root: str, room: str = "") -> str:
        """Read a file, mask it, and store it if it is text and has changed."""
        with open(path, "rb") as file:
            data = file.read(limits.LARGEST_PROJECT_FILE + 1)
            status = os.fstat(file.fileno())
        if export_files.is_export(data):
            return SaveOutcome.OWN_EXPORT
        text = encoding.as_text(data)
        if not _is_text(text):
            return SkipReason.BINARY
        if len(data) > limits.LARGEST_PROJECT_FILE:
            return SkipReason.TOO_LARGE
        uuid = file_uuid(path)
        if self._is_current(uuid, text):
            return SaveOutcome.UNCHANGED
        text = self._mask(text)
        if self._is_current(uuid, text):
            return SaveOutcome.UNCHANGED
        with self._ledger.writing():
            if self._screen.is_forgotten(tombstones.MESSAGE, uuid):
                return SaveOutcome.FORGOTTEN
            message = self._store_version(path, root, text, clock.modified(status), room)
        if not message:
            return SaveOutcome.EMPTY
        self.files += 1
        return SaveOutcome.SAVED

    def save_memory(self, path: str, folder: str | None, scoped: bool, refills: bool) -> str:
        """Save an agent's memory file about the project in `folder`, and return the outcome.

        Such a file repeats what was said, so it obeys the same opt-outs as a conversation.
        """
        status = os.stat(path)
        modified = clock.modified(status)
        if superseding.current_since(self._ledger, file_uuid(path)) == modified:
            return SaveOutcome.UNCHANGED
        if folder is None:
            return SkipReason.UNKNOWN_PROJECT
        if refusal := exclusions.refusal_in(
            folder, lambda: modified, self._config, scoped, ledger=self._ledger
        ):
            return refusal
        emptied = 0 if refills else markers.emptied_at(self._ledger)
        if Screen(self._config, self._ledger, emptied).withholds(path, status):
            return SkipReason.OFF_THE_RECORD
        return self._save_content(path, folder, MEMORY_ROOM)

    def _is_client_history(self, path: str) -> bool:
        """True if a file belongs to a coding agent's history."""
        is_history = path.endswith(".jsonl") or any(folder in path for folder in _HISTORY_FOLDERS)
        return is_history and any(is_within(path, folder) for folder in self._client_folders)

    def _is_current(self, uuid: str, text: str) -> bool:
        """True if this text is the file's latest stored version."""
        message, is_superseded = notes.find_version(self._ledger, uuid, text)
        return bool(message) and not is_superseded

    def _mask(self, text: str) -> str:
        """Mask a text's secrets but keep their line breaks, so that line numbers stay right."""
        pieces: list[str] = []
        position = 0
        for start, end, rule in self._screen.masker.find(text):
            pieces += (text[position:start], mask_for(rule), "\n" * text.count("\n", start, end))
            position = end
        return "".join(pieces) + text[position:]

    def _store_version(self, path: str, root: str, text: str, modified: int, room: str) -> int:
        """Make a text the file's current version, and return its message, or 0 if it is blank."""
        ledger, uuid = self._ledger, file_uuid(path)
        message = notes.find_version(ledger, uuid, text)[0]
        if text.strip() and not message:
            wing = wings.find_wing_of_folder(ledger, root) if room and not self._wing else 0
            wing = wing or find_or_make_wing(ledger, self._config, root, self._wing)
            project = project_folders.find_project(root, self._config).root
            top = project if path.startswith(project) else root
            room = room or _room_for(platform.relpath(path, top))
            label = notes.NoteLabel(
                wing, room, "", modified, Role.FILE, "", encodable(path), line=1
            )
            last = wing_splits.last_note_and_fact(ledger)
            message = notes.add(ledger, text, label, uuid=uuid)
            wing_splits.set_folder_since(ledger, last, wing, encodable(root))
            self.drawers += len(editing.drawers_of(ledger, [message]))
        superseding.keep_current(ledger, encodable(path), message)
        return message


def file_uuid(path: str) -> str:
    """Make the uuid that all versions of a file share, so a forgotten file stays forgotten."""
    return derived_id("file", path)


def _skip_reason_for_name(name: str) -> str:
    """Return the reason to skip a file with this name, or an empty string."""
    if name == "chroma.sqlite3":
        return SaveOutcome.OLD_PALACE
    if any(fnmatchcase(name, form) for form in _KEY_FILES) and not name.endswith(_TEMPLATES):
        return SkipReason.KEY_FILE
    return SkipReason.GENERATED if any(fnmatchcase(name, form) for form in _GENERATED) else ""


def _is_text(text: str) -> bool:
    """True if a file's decoded start looks like text and not like binary data."""
    head = text[:8192]
    odd = sum(character < "\b" or character == "\ufffd" for character in head)
    return not head.startswith(_BINARY_STARTS) and "\0" not in head and odd <= 1 + len(head) // 200


def _room_for(relative: str) -> str:
    """Choose a file's room: the first folder in its relative path that names a topic."""
    folders = encodable(relative).split("/")[:-1]
    named = [folder for folder in folders if folder not in _GENERIC_FOLDERS] or folders
    return named[0] if named else GENERAL
