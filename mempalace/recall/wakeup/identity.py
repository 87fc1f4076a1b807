"""What the user wrote about themselves, for every session."""

from __future__ import annotations

import json

from mempalace.core.config import Config
from mempalace.recall.wakeup.page import quoted, size

IDENTITY = "## Who you work with (identity.txt)"


def identity(config: Config, space: int) -> list[str]:
    try:
        with open(config.identity_file, "rb") as file:
            data = file.read(1 << 16)
    except OSError:
        return []
    from mempalace.masking.masker import Masker

    text = data.decode(json.detect_encoding(data), "replace").strip()
    text = quoted(Masker.configured(config).mask(text, typed=True))
    if size(text) > space:
        head = text[: max(0, space - 30) * len(text) // size(text)]
        text = (
            head.rpartition("\n")[0] or head.rpartition(" ")[0] or head
        ) + "\n(the rest does not fit)"
    return [text] if text else []
