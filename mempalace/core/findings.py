"""The result of one of `doctor`'s checks."""

from __future__ import annotations

from dataclasses import dataclass

OK, WARNING, FAULT = "ok", "warning", "fault"


@dataclass(frozen=True)
class Finding:
    """One check of `doctor`. `fix` is the command that helps."""

    check: str
    state: str
    detail: str
    fix: str | None = None
