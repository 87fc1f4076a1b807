"""`Palace.recall`: preview what hooks tell an agent, switch that, and see what they told."""

from contextlib import AbstractContextManager

from mempalace.core import clock
from mempalace.core.config import Config, Moment
from mempalace.core.errors import PalaceError
from mempalace.projects.wing_choice import find_wing_here
from mempalace.recall import recalls
from mempalace.recall.results import Recalled, WakeUpLine
from mempalace.recall.unasked import injection
from mempalace.recall.unasked.state import RecallTrigger
from mempalace.recall.wakeup.briefing import Briefing
from mempalace.recall.wakeup.identity import IDENTITY_HEADING
from mempalace.search.meaning import MeaningIndex
from mempalace.store import lookup
from mempalace.store.opening import open_snapshot


class Recall:
    """The part of `Palace` that deals with what an agent is told without asking."""

    def __init__(self, config: Config, index: MeaningIndex) -> None:
        self._config = config
        self._index = index

    def preview(self, prompt: str, *, wing: str | None = None, keyword: bool = False) -> str:
        """Return what the prompt hook would tell a new session for this prompt; often nothing."""
        config = self._config
        trigger = RecallTrigger(Moment.PROMPT, prompt, config.current_folder)
        with open_snapshot(config.palace) as ledger:
            chosen = lookup.wing(ledger, wing) if wing else 0
            state = injection.recall_state(ledger, config, trigger, clock.now(), chosen)
            if not state:
                return ""
            items = injection.items_for(state, trigger, None if keyword else self._index)
            return injection.frame_items(trigger, items, state.usage).context

    def briefing(self, wing: str | None, room: str | None, budget: int | None) -> Briefing:
        """Build the wake-up (a new session's context) for a wing, by default the current one."""
        config = self._config
        with open_snapshot(config.palace) as ledger:
            folder = config.current_folder
            here = find_wing_here(ledger, config, folder)
            chosen = lookup.wing(ledger, wing) if wing else here
            folder = folder if chosen == here else ""  # another project's branch says nothing
            room = lookup.room(ledger, room) if room else None
            return Briefing(ledger, config, chosen, budget or config.wake_up_chars, folder, room)

    def wake_up_lines(
        self, *, wing: str | None = None, room: str | None = None, budget: int | None = None
    ) -> list[WakeUpLine]:
        """List the lines of the wake-up text, each with its section, source id and time."""
        briefing = self.briefing(wing, room, budget)
        heading = IDENTITY_HEADING.removeprefix("## ")
        lines = [WakeUpLine("identity", heading, text, None, None) for text in briefing.identity]
        for section in briefing.sections:
            for text, drawer, time, _ in section.lines:
                timestamp = clock.to_iso(time) if time else None
                lines.append(WakeUpLine(section.name, section.heading, text, drawer, timestamp))
        return lines

    def given(self, session_id: str) -> list[Recalled]:
        """List what was recalled into a session and its subagents, in order."""
        with open_snapshot(self._config.palace) as ledger:
            rows = recalls.of_session(ledger, lookup.session(ledger, session_id))
        return [
            Recalled(clock.to_iso(time), moment, subagent or None, drawers, size)
            for time, moment, subagent, drawers, size in rows
        ]

    def switch(self, is_on: bool, moment: str | None = None) -> None:
        """Turn automatic recall on or off: all of it, or at prompt, failure or subagent."""
        if moment and moment not in list(Moment):
            raise PalaceError(
                f"There is no moment {moment!r}; choose from {', '.join(list(Moment))}."
            )
        self._config.store(f"recall_{moment}" if moment else "recall", is_on)

    def serve_prompt_hooks(self) -> AbstractContextManager[None]:
        """Share the embedding model with this palace's prompt hooks during a `with` block."""
        from mempalace.recall.unasked.prompt_server import serving  # psutil is slow to import

        return serving(self._config, self._index)
