"""`Palace.recall`: what is given unasked. Preview it, switch it, and see what was given."""

from __future__ import annotations

from contextlib import AbstractContextManager

from mempalace.core import clock
from mempalace.core.config import Config, Moment
from mempalace.core.errors import PalaceError
from mempalace.projects.wing_choice import find_wing_here
from mempalace.recall import recalls
from mempalace.recall.results import Recalled, WakeUpLine
from mempalace.recall.unasked import giving
from mempalace.recall.unasked.situation import RecallTrigger
from mempalace.recall.wakeup.briefing import Briefing
from mempalace.recall.wakeup.identity import IDENTITY
from mempalace.search.meaning import MeaningIndex
from mempalace.store import lookup
from mempalace.store.opening import open_snapshot


class Recall:
    def __init__(self, config: Config, index: MeaningIndex) -> None:
        self._config = config
        self._index = index

    def preview(self, prompt: str, *, wing: str | None = None, keyword: bool = False) -> str:
        """What a new session would be given with this prompt, which is often nothing."""
        config = self._config
        occasion = RecallTrigger(Moment.PROMPT, prompt, config.current_folder)
        with open_snapshot(config.palace) as ledger:
            chosen = lookup.wing(ledger, wing) if wing else 0
            situation = giving.situation_of(ledger, config, occasion, clock.now(), chosen)
            if not situation:
                return ""
            items = giving.items_for(situation, occasion, None if keyword else self._index)
            return giving.framed(occasion, items, situation.account).context

    def briefing(self, wing: str | None, room: str | None, budget: int | None) -> Briefing:
        config = self._config
        with open_snapshot(config.palace) as ledger:
            folder = config.current_folder
            chosen = lookup.wing(ledger, wing) if wing else find_wing_here(ledger, config, folder)
            room = lookup.room(ledger, room) if room else None
            return Briefing(ledger, config, chosen, budget or config.wake_up_chars, room)

    def wake_up_lines(
        self, *, wing: str | None = None, room: str | None = None, budget: int | None = None
    ) -> list[WakeUpLine]:
        """The items of `Palace.wake_up`, one by one."""
        told = self.briefing(wing, room, budget)
        return [
            WakeUpLine("identity", IDENTITY[3:], text, None, None) for text in told.identity
        ] + [
            WakeUpLine(
                each.name,
                each.heading,
                line.text,
                line.drawer,
                clock.to_iso(line.time) if line.time else None,
            )
            for each in told.sections
            for line in each.lines
        ]

    def given(self, session_id: str) -> list[Recalled]:
        """What a session and its subagents were given, in order."""
        with open_snapshot(self._config.palace) as ledger:
            rows = recalls.of_session(ledger, lookup.session(ledger, session_id))
        return [
            Recalled(clock.to_iso(time), moment, subagent or None, drawers, size)
            for time, moment, subagent, drawers, size in rows
        ]

    def switch(self, is_on: bool, moment: str | None = None) -> None:
        """Turn all of it on or off, or one moment: prompt, read, failure or subagent."""
        if moment and moment not in list(Moment):
            raise PalaceError(
                f"There is no moment {moment!r}; choose from {', '.join(list(Moment))}."
            )
        self._config.store(f"recall_{moment}" if moment else "recall", is_on)

    def lend_model(self) -> AbstractContextManager[None]:
        """While this lasts, the prompt hooks of this palace recall by meaning too."""
        from mempalace.recall.unasked.prompt_server import serving

        return serving(self._config, self._index)
