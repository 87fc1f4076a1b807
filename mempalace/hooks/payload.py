"""Reads the JSON that the client sends a hook, without ever waiting for the end of stdin."""

from __future__ import annotations

import json
import os
import select
import time

_PATIENCE = 0.8  # seconds; SessionEnd has 1.5 in all
_LIMIT = 64 << 20


class PayloadError(Exception):
    """Stdin did not hold a JSON object."""


class Payload:
    def __init__(self, fields: dict[str, object]) -> None:
        self.stop_hook_active = fields.get("stop_hook_active") in (True, "true")
        self.session_id = _text(fields.get("session_id"))
        self.cwd = _path(fields.get("cwd"))
        self.source = _text(fields.get("source"))
        self.last_reply = _text(fields.get("last_assistant_message"))
        self.transcript = _path(fields.get("transcript_path"))


def read_payload() -> Payload:
    deadline = time.monotonic() + _PATIENCE
    data = bytearray()
    while len(data) < _LIMIT and select.select([0], [], [], max(0, deadline - time.monotonic()))[0]:
        chunk = os.read(0, 1 << 20)
        data += chunk
        if chunk.rstrip().endswith(b"}") and (fields := _parse(data)) is not None:
            return Payload(fields)
        if not chunk or time.monotonic() > deadline:
            break
    raise PayloadError(f"expected a JSON object on stdin, but got {len(data)} bytes of other input")


def _parse(data: bytearray) -> dict[str, object] | None:
    try:
        value = json.loads(data.decode("utf-8", "surrogateescape").removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _path(value: object) -> str:
    try:
        return os.path.realpath(os.path.expanduser(_text(value))) if _text(value) else ""
    except ValueError:  # characters that no path can have
        return ""
