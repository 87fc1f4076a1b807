"""A change to an agent's settings, which can be shown before it is made.

`jsonc` is imported late, since it loads `dataclasses` and some hooks import this module.
"""

import copy
import os
import time
from collections.abc import Callable
from contextlib import suppress

from mempalace.core import platform
from mempalace.core.errors import ConfigError
from mempalace.core.files import encode_json, open_private, read_json_object, write_atomically
from mempalace.core.json_lines import Record


class Edit:
    """A planned change to one settings file."""

    def __init__(self, path: str, backup_folder: str) -> None:
        self.path = path
        self.commands: list[list[str]] = []  # our commands that the file already had
        self._backup_folder = backup_folder

    def texts(self) -> tuple[str, str]:
        """Return the file's text before and after the change. A missing file has ""."""
        raise NotImplementedError

    @property
    def changes(self) -> bool:
        """True if applying the edit would change the file."""
        before, after = self.texts()
        return before != after

    def apply(self, back_up: bool = True) -> str | None:
        """Write the changed file. Return the path of its backup, if one was made."""
        if not self.changes:
            return None
        backup = self._back_up() if back_up and os.path.exists(self.path) else None
        self._write()
        return backup

    def _write(self) -> None:
        """Write the changed settings to the file. Each subclass implements this."""
        raise NotImplementedError

    def _back_up(self) -> str:
        """Copy the file into the backup folder under a dated name, and return that path."""
        name = f"{os.path.basename(self.path)}.{time.strftime('%Y%m%d-%H%M%S')}"
        stem = platform.join(self._backup_folder, name)
        backup, number = f"{stem}.bak", 1
        while os.path.exists(backup):
            number += 1
            backup = f"{stem}-{number}.bak"
        with open(self.path, "rb") as original, open(backup, "xb", opener=open_private) as file:
            file.write(original.read())
        return backup


class SettingsEdit(Edit):
    """An edit of a plain JSON file. Change `after`, and then `apply`."""

    def __init__(self, path: str, backup_folder: str) -> None:
        super().__init__(path, backup_folder)
        self.before = read_json_object(path)
        self.after = copy.deepcopy(self.before)

    def texts(self) -> tuple[str, str]:
        """Return the settings as JSON text before and after the change. Empty ones give ""."""
        before, after = (encode_json(v).decode() if v else "" for v in (self.before, self.after))
        return before, after

    def _write(self) -> None:
        """Write the changed settings atomically, keeping a layout that was made by hand."""
        from mempalace.agents import jsonc

        data, text = encode_json(self.after), read_text(self.path)
        if text != self.texts()[0]:  # it was laid out by hand
            with suppress(ValueError):  # it is missing, or not in UTF-8
                body = text.removeprefix("\ufeff")
                text = text.removesuffix(body) + jsonc.updated(body, self.after)
                data = text.encode("utf-8", "backslashreplace")
        write_atomically(self.path, data)


class TextEdit(Edit):
    """An edit in which `rewrite` maps a file's text to its new text. Empty text removes the file.

    `rewrite` is called again at `apply`, so two edits may be of one file.
    """

    def __init__(self, path: str, backup_folder: str, rewrite: Callable[[str], str]) -> None:
        super().__init__(path, backup_folder)
        self._rewrite = rewrite
        before = read_text(path)
        self._texts = before, rewrite(before)

    def texts(self) -> tuple[str, str]:
        """Return the file's text before and after the change, as of when it was planned."""
        return self._texts

    def _write(self) -> None:
        """Apply the change to the file's current text, and delete the file if nothing is left."""
        if (text := self._rewrite(read_text(self.path))) or os.path.islink(self.path):
            write_atomically(self.path, text.encode("utf-8", "surrogateescape"))
        elif os.path.exists(self.path):
            os.unlink(self.path)


def json_edit(path: str, backup_folder: str, change: Callable[[Record], object]) -> TextEdit:
    """Plan an edit in which `change` alters a JSON file's object. Comments and layout stay."""
    from mempalace.agents import jsonc

    def rewrite(text: str) -> str:
        """Return the file's JSON text with the change applied, or "" if nothing is left in it."""
        values = read_settings(path, text)
        change(values)
        body = text.removeprefix("\ufeff")
        document = body if body.strip() else "{}\n"
        jsonc.keep_commented_sections(document, values)
        changed = jsonc.updated(document, values)
        is_unchanged = changed == body or not (values or body.strip())
        if changed.strip() == "{}" and not os.path.islink(path):
            return text if is_unchanged else ""
        return text if is_unchanged else text.removesuffix(body) + changed

    return TextEdit(path, backup_folder, rewrite)


def read_settings(path: str, text: str | None = None) -> Record:
    """Parse a settings file of JSON with comments. A missing or blank file gives {}."""
    from mempalace.agents import jsonc

    text = (read_text(path) if text is None else text).removeprefix("\ufeff")
    try:
        values = jsonc.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON ({error}); fix it and try again.") from None
    if not isinstance(values, dict):
        raise ConfigError(f"{path} must hold a JSON object; fix it and try again.")
    return values


def read_text(path: str) -> str:
    """Read a file as text that encodes back to the same bytes. A missing file gives ""."""
    try:
        with open(path, "rb") as file:
            return file.read().decode("utf-8", "surrogateescape")
    except (FileNotFoundError, NotADirectoryError):
        return ""
