"""Reads identity.txt, in which users describe themselves for every session."""

import json

from mempalace.core.config import Config
from mempalace.recall.wakeup.page import escaped, size

IDENTITY_HEADING = "## Who you work with (identity.txt)"


def identity_items(config: Config, space: int) -> list[str]:
    """Read identity.txt as one item, masked and cut to `space`; no item if it is missing."""
    try:
        with open(config.identity_file, "rb") as file:
            data = file.read(1 << 16)
    except OSError:
        return []
    from mempalace.masking.masker import Masker  # slow, and most users have no such file

    text = data.decode(json.detect_encoding(data), "replace").strip()
    text = escaped(Masker.configured(config).mask(text, typed=True))
    if size(text) > space:
        head = text[: max(0, space - 30) * len(text) // size(text)]
        head = head.rpartition("\n")[0] or head.rpartition(" ")[0] or head
        text = f"{head}\n(the rest does not fit)"
    return [text] if text else []
