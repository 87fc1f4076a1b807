"""Facts with validity dates: what holds now, what held then, and how it changed."""

from datetime import date

from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.core.wording import encodable
from mempalace.facts import fact_queries
from mempalace.facts.results import DIRECTIONS, Fact
from mempalace.projects.wing_choice import find_wing_here
from mempalace.screen.by_hand import Writer, open_writer
from mempalace.store.opening import open_for_reading
from mempalace.text.dates import parse_period

When = str | date | None


class Facts:
    """A palace's facts. A date counts whole: a fact that ends on 2 March holds on that day."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def add(
        self,
        subject: str,
        predicate: str,
        object: str,
        *,
        valid_from: When = None,
        valid_to: When = None,
        source_drawer_id: str | None = None,
        source_file: str | None = None,
    ) -> Fact:
        """Store a fact, unless it is already known for that time, and return it."""
        starts = parse_period(valid_from).start if valid_from else None
        ends = parse_period(valid_to).end if valid_to else None
        if starts is not None and ends is not None and ends <= starts:
            raise PalaceError(
                f"The fact would end ({valid_to}) before it starts ({valid_from}); swap them."
            )
        with open_writer(self._config) as writer:
            triple = _checked_triple(writer, subject, predicate, object)
            sources = writer.drawer(source_drawer_id), writer.optional("source file", source_file)
            wing = find_wing_here(writer.ledger, self._config, self._config.current_folder)
            added = fact_queries.add(writer.ledger, triple, starts, ends, *sources, wing)
            return fact_queries.read(writer.ledger, added)

    def invalidate(self, subject: str, predicate: str, object: str, *, ended: When = None) -> Fact:
        """Mark a fact as no longer true, by default from now on. It stays in the timeline."""
        with open_writer(self._config) as writer:
            moment = parse_period(ended).end if ended else clock.now()
            triple = _checked_triple(writer, subject, predicate, object)
            found = fact_queries.rows_holding_at(writer.ledger, triple, moment)
            if not found:
                raise NotFoundError(
                    f'No fact "{" ".join(triple)}" holds {f"on {ended}" if ended else "now"}; '
                    f"look at the timeline of {triple.subject} for its wording and dates."
                )
            for fact in found:
                fact_queries.set_end(writer.ledger, fact, moment)
            return fact_queries.read(writer.ledger, found[-1])

    def query(self, entity: str, *, as_of: When = None, direction: str = "both") -> list[Fact]:
        """List the facts about an entity that hold now, or at the end of the day `as_of`."""
        if direction not in DIRECTIONS:
            raise PalaceError(
                f"There is no direction {direction!r}; choose from {', '.join(DIRECTIONS)}."
            )
        period = parse_period(as_of) if as_of else None
        moment = max(period.start, period.end - 1) if period else clock.now()
        with open_for_reading(self._config.palace) as ledger:
            return fact_queries.facts_about(ledger, encodable(entity), direction, moment)

    def timeline(
        self, entity: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> list[Fact]:
        """List every fact, or those about an entity, oldest first and the ended ones too."""
        with open_for_reading(self._config.palace) as ledger:
            return fact_queries.timeline(ledger, encodable(entity or ""), limit, offset)


def _checked_triple(
    writer: Writer, subject: str, predicate: str, thing: str
) -> fact_queries.Triple:
    """Validate and mask a fact's subject, predicate and object."""
    subject, predicate = writer.name("subject", subject), writer.name("predicate", predicate)
    thing = writer.name("object", writer.mask_value(predicate, thing))
    return fact_queries.Triple(subject, predicate, thing)
