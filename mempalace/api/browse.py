"""`Palace.browse`: the overviews and the pages of a session that the viewer shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from mempalace.core.results.knowledge import Note
from mempalace.ledger.conversations import browsing, counts, wings
from mempalace.ledger.file.connection import open_snapshot
from mempalace.recall.exchanges import SessionReader


class Browser:
    def __init__(self, palace: str) -> None:
        self._palace = palace

    def is_empty(self) -> bool:
        """`Palace.status` would say so too, and take half as long as a search."""
        with open_snapshot(self._palace) as ledger:
            return not counts.drawers(ledger)

    def wing_names(self) -> list[str]:
        with open_snapshot(self._palace) as ledger:
            return wings.names(ledger)

    def activity(self) -> dict[str, Counter[date]]:
        """For each wing, the number of prompts on each day."""
        activity: dict[str, Counter[date]] = {}
        with open_snapshot(self._palace) as ledger:
            for wing, day, prompts in browsing.prompts_by_day(ledger):
                activity.setdefault(wing, Counter())[date.fromisoformat(day)] = prompts
        return activity

    def diaries(self, limit: int, offset: int) -> list[Note]:
        with open_snapshot(self._palace) as ledger:
            return browsing.diaries(ledger, limit, offset)

    @contextmanager
    def reading(self, session_id: str) -> Iterator[SessionReader]:
        with open_snapshot(self._palace) as ledger:
            yield SessionReader(ledger, session_id)
