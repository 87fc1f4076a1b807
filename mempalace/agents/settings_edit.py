"""A change to an agent's JSON settings, which can be shown before it is made."""

from __future__ import annotations

import copy
import os
import time

from mempalace.core.files import encode_json, open_private, read_json_object, write_atomically


class SettingsEdit:
    """Change `after`, and then `apply`. `is_update` says that the file had something of ours."""

    def __init__(self, path: str, backup_folder: str) -> None:
        self.path = path
        self.before = read_json_object(path)
        self.after = copy.deepcopy(self.before)
        self.is_update = False
        self._backup_folder = backup_folder

    @property
    def changes(self) -> bool:
        return self.before != self.after

    def apply(self) -> str | None:
        """Write the file, and give the path of the copy that was made of it, if there was one."""
        if not self.changes:
            return None
        backup = self._back_up() if os.path.exists(self.path) else None
        write_atomically(self.path, encode_json(self.after))
        return backup

    def _back_up(self) -> str:
        name = f"{os.path.basename(self.path)}.{time.strftime('%Y%m%d-%H%M%S')}"
        stem = os.path.join(self._backup_folder, name)
        backup, number = f"{stem}.bak", 1
        while os.path.exists(backup):
            number += 1
            backup = f"{stem}-{number}.bak"
        with open(self.path, "rb") as original, open(backup, "xb", opener=open_private) as file:
            file.write(original.read())
        return backup
