"""The project's working commands. A mine finds them, so that a session's start need not."""

from __future__ import annotations

from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN
from mempalace.work import wing_commands
from mempalace.work.wing_commands import Command


def known_commands(ledger: Ledger, wing: int) -> list[Command]:
    stored = wing_commands.stored(ledger, wing)
    return _found(ledger, wing) if stored is None else stored


def refresh(ledger: Ledger) -> None:
    for wing in wing_commands.due(ledger):
        with ledger.writing():
            wing_commands.store(ledger, wing, _found(ledger, wing))


def _found(ledger: Ledger, wing: int) -> list[Command]:
    from mempalace.work.working_commands import working_commands

    with SkippedOnError(f"the working commands of the wing in row {wing}"):
        found = working_commands(ledger, OWN, wing)
        return [(each.command, each.purpose, each.time, each.drawer) for each in found]
    return []
