"""Registers the tables that say how far sessions have been learned from, and what that cost."""

from mempalace.store.features import Feature, MadeFrom, Table


class LearningFeature(Feature):
    """The bookkeeping of `learn`. The rules and facts that it finds are kept as notes."""

    tables = (
        Table(
            "learned",
            MadeFrom.SESSION,
            "session",
            text_columns=("title", "conclusion", "error"),
            loss_notice="Which sessions `learn` had read, so it may send some of them again.",
        ),
        Table("model_calls", MadeFrom.NO_TEXT, loss_notice="The count of tokens that were spent."),
    )


FEATURE = LearningFeature()
