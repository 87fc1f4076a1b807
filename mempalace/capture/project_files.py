"""Stores a project's code and notes. Each version of a file is a note; search has the latest."""

from __future__ import annotations

import os
from fnmatch import fnmatchcase

from mempalace.agents.reading.translator import derived_id
from mempalace.conversation.cursor import Outcome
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
UNKNOWN_PROJECT = "an agent's memory of a project that has no session here"
OFF_THE_RECORD = "written while saving was paused, or before `nuke`"
BINARY = "not text"
KEY_FILE = "made to hold keys or passwords"
GENERATED = "a lock file, or minified"
CLIENTS_OWN = "part of a client's history, which is only saved as conversations"
TOO_LARGE = f"larger than {megabytes(limits.LARGEST_PROJECT_FILE)}"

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
_TALK_FOLDERS = ("/tool-results/", "/subagents/", "/paste-cache/", "/chats/")
_BINARY_STARTS = ("%PDF", "PK\x03\x04")
# Folders that say what kind of thing is in them, where the one below says what it is about.
_CONTAINERS = ("src", "lib", "packages", "apps", "internal", "pkg")


class ProjectSaver:
    def __init__(self, ledger: Ledger, config: Config, wing: str | None) -> None:
        self.drawers = 0
        self._ledger = ledger
        self._config = config
        self._wing = wing
        self._screen = Screen(config, ledger)
        folders = [*map(os.path.dirname, config.transcript_folders), *config.transcript_folders]
        self._client_folders = [platform.realpath(each) for each in (*folders, *config.also_mine)]

    def save(self, path: str, root: str) -> str:
        """Give the `Outcome`, or the reason for leaving the file out."""
        if reason := _refusal_by_name(os.path.basename(path).lower()):
            return reason
        if self._is_clients_own(path):
            return CLIENTS_OWN
        if any(map(self._screen.is_excluded, filter(None, (os.path.dirname(path), self._wing)))):
            return Outcome.EXCLUDED
        return self._read(path, root)

    def _read(self, path: str, root: str, room: str = "") -> str:
        with open(path, "rb") as file:
            data, modified = file.read(limits.LARGEST_PROJECT_FILE + 1), os.fstat(file.fileno())
        if export_files.is_export(data):
            return Outcome.OWN_EXPORT
        text, uuid = encoding.as_text(data), file_uuid(path)
        if not _is_text(text):
            return BINARY
        if len(data) > limits.LARGEST_PROJECT_FILE:
            return TOO_LARGE
        if self._is_current(uuid, text) or self._is_current(uuid, text := self._masked(text)):
            return Outcome.UNCHANGED
        with self._ledger.writing():
            if self._screen.is_forgotten(tombstones.MESSAGE, uuid):
                return Outcome.FORGOTTEN
            return self._file(path, root, text, clock.modified(modified), room)

    def save_memory(self, path: str, folder: str | None, scoped: bool, refills: bool) -> str:
        """An agent's own note on the project in `folder`. It repeats what was said, so it obeys
        the same opt-outs."""
        status = os.stat(path)
        modified = clock.modified(status)
        if superseding.current_since(self._ledger, file_uuid(path)) == modified:
            return Outcome.UNCHANGED
        if folder is None:
            return UNKNOWN_PROJECT
        if refusal := exclusions.refusal_in(
            folder, lambda: modified, self._config, scoped, ledger=self._ledger
        ):
            return refusal
        emptied = 0 if refills else markers.emptied(self._ledger)
        if Screen(self._config, self._ledger, emptied).withholds(path, status):
            return OFF_THE_RECORD
        return self._read(path, folder, MEMORY_ROOM)

    def _is_clients_own(self, path: str) -> bool:
        """As plain files, these would get past pauses, exclusions and what was forgotten."""
        is_talk = path.endswith(".jsonl") or any(folder in path for folder in _TALK_FOLDERS)
        return is_talk and any(is_within(path, folder) for folder in self._client_folders)

    def _is_current(self, uuid: str, text: str) -> bool:
        message, is_superseded = notes.find_version(self._ledger, uuid, text)
        return bool(message) and not is_superseded

    def _masked(self, text: str) -> str:
        """A masked span keeps its line breaks, so that the lines after it keep their numbers."""
        pieces, position = list[str](), 0
        for start, end, rule in self._screen.masker.find(text):
            pieces += (text[position:start], mask_for(rule), "\n" * text.count("\n", start, end))
            position = end
        return "".join(pieces) + text[position:]

    def _file(self, path: str, root: str, text: str, modified: int, room: str) -> str:
        ledger, uuid = self._ledger, file_uuid(path)
        message = notes.find_version(ledger, uuid, text)[0]
        if text.strip() and not message:
            wing = 0 if self._wing or not room else wings.find_wing_of_folder(ledger, root)
            wing = wing or find_or_make_wing(ledger, self._config, root, self._wing)
            project = project_folders.find_project(root, self._config).root
            room = room or _room(
                platform.relpath(path, project if path.startswith(project) else root)
            )
            label = notes.NoteLabel(
                wing, room, "", modified, Role.FILE, "", encodable(path), line=1
            )
            last = wing_splits.last_note_and_fact(ledger)
            message = notes.add(ledger, text, label, uuid=uuid)
            wing_splits.set_folder_since(ledger, last, wing, encodable(root))
            self.drawers += len(editing.drawers_of(ledger, [message]))
        superseding.keep_current(ledger, encodable(path), message)
        return Outcome.SAVED if message else Outcome.EMPTY


def file_uuid(path: str) -> str:
    """Every version has it, so a file that was forgotten stays so as it changes."""
    return derived_id("file", path)


def _refusal_by_name(name: str) -> str:
    if name == "chroma.sqlite3":
        return Outcome.OLD_PALACE
    if any(fnmatchcase(name, form) for form in _KEY_FILES) and not name.endswith(_TEMPLATES):
        return KEY_FILE
    return GENERATED if any(fnmatchcase(name, form) for form in _GENERATED) else ""


def _is_text(text: str) -> bool:
    head = text[:8192]
    odd = sum(character < "\b" or character == "\ufffd" for character in head)
    return not head.startswith(_BINARY_STARTS) and "\0" not in head and odd <= 1 + len(head) // 200


def _room(relative: str) -> str:
    folders = encodable(relative).split("/")[:-1]
    named = [folder for folder in folders if folder not in _CONTAINERS] or folders
    return named[0] if named else GENERAL
