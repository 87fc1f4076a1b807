"""Registers the table of what was recalled."""

from mempalace.store.features import Feature, MadeFrom, Table


class RecallFeature(Feature):
    """The record of what agents were given. It holds ids and never text."""

    tables = (Table("recalls", MadeFrom.NO_TEXT),)


FEATURE = RecallFeature()
