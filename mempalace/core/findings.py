"""The result of one of `doctor`'s checks."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAULT = "fault"


OK, WARNING, FAULT = Severity.OK, Severity.WARNING, Severity.FAULT


@dataclass(frozen=True)
class Finding:
    """The outcome of one check by `doctor`. `fix` is the command that helps."""

    check: str
    state: Severity
    detail: str
    fix: str | None = None
