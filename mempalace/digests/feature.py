"""Registers the table of digests."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.features import Feature, MadeFrom, Table

# SQL for the last entry of the session `s`. A digest is current while its `entry` is this.
LAST_ENTRY = """(SELECT max((SELECT max(id) FROM entries WHERE thread = t.id))
                  FROM threads t WHERE t.session = s.id)"""


class DigestsFeature(Feature):
    """The table of digests. `compress` and `learn` fill it."""

    tables = (
        Table(
            "digests",
            MadeFrom.SESSION,
            "session",
            loss_notice="Any digests that were on a damaged page; `compress` makes them again.",
        ),
    )

    @contextmanager
    def during_refiling(self, ledger: Ledger, sessions: Collection[int]) -> Iterator[None]:
        """Keep up-to-date digests by a model, and drop the rest, while sessions are read again."""
        last_entry = f"(SELECT {LAST_ENTRY} FROM sessions s WHERE s.id = digests.session)"
        listed = (id_list(sessions),)
        ledger.execute(
            f"""DELETE FROM digests WHERE session {IN_LIST}
                AND (model IS NULL OR entry IS NOT {last_entry})""",
            listed,
        )
        yield
        ledger.execute(f"UPDATE digests SET entry = {last_entry} WHERE session {IN_LIST}", listed)


FEATURE = DigestsFeature()
