"""What `doctor` reports."""

from __future__ import annotations

from dataclasses import dataclass

OK, WARNING, FAULT = "ok", "warning", "fault"


@dataclass(frozen=True)
class Finding:
    check: str
    state: str
    detail: str
    fix: str | None = None
