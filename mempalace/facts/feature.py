"""Registers the tables of facts and tunnels."""

from mempalace.store import shares
from mempalace.store.connection import Ledger, raw
from mempalace.store.features import Feature, MadeFrom, Table


class FactsFeature(Feature):
    """Facts and tunnels stand by themselves."""

    tables = (
        Table(
            "facts",
            MadeFrom.NO_TEXT,
            text_columns=("subject", "predicate", "object", "subject_key", "object_key"),
            loss_notice="Any facts that were on a damaged page.",
        ),
        Table(
            "tunnels",
            MadeFrom.NO_TEXT,
            text_columns=("label",),
            loss_notice="Any tunnels that were on a damaged page.",
        ),
    )

    def after_masking(self, ledger: Ledger, table: str, column: str, masked: str) -> None:
        """Update a fact's look-up key after masking, and queue all facts to be synced again."""
        if table != "facts":
            return
        if column in ("subject", "object"):  # the key is in lower case, so the mask missed it
            ledger.execute(
                f"UPDATE facts SET {column}_key = lower({column}) WHERE {column} = CAST(? AS TEXT)",
                (raw(masked),),
            )
        # The server identifies a fact by its words, so all of them must be replaced there.
        shares.queue_if_sharing(ledger, shares.REWRITTEN, shares.FACT)


FEATURE = FactsFeature()
