"""Finds a wing's usual checks, which the wake-up lists."""

from itertools import chain, islice

from mempalace.store.connection import Ledger
from mempalace.work.command_queries import Lookback
from mempalace.work.how import queries
from mempalace.work.how.forms import LEFT_OUT
from mempalace.work.how.uses import CallReader, Use, group_by_form
from mempalace.work.shell.arguments import Breadth
from mempalace.work.shell.outcomes import PASSED
from mempalace.work.shell.purposes import CHECKS, Purpose

# How far back a hook looks.
_SESSIONS = 12
_CALLS_PER_SESSION = 20
_CALLS_IN_ALL = 80
_TRIES = 5  # runs of a command in which a hook looks for two passes


def usual_checks(ledger: Ledger, lookback: Lookback) -> list[Use]:
    """Find a wing's most used recent command for testing, linting, types, building and formatting.

    Each has passed twice, and is given as the last pass of its broadest form.
    """
    recent = queries.recent_commands(ledger, lookback, _SESSIONS, _CALLS_PER_SESSION)
    uses: dict[Purpose, dict[str, list[Use]]] = {purpose: {} for purpose in CHECKS}
    for call in map(CallReader(ledger).read, recent[:_CALLS_IN_ALL]):
        for use in call.uses:
            if use.run.purpose in uses and _can_be_typed(use):
                uses[use.run.purpose].setdefault(use.run.name, []).append(use)
    found = []
    for by_name in uses.values():
        most_used = sorted(by_name.values(), key=len, reverse=True)[:3]
        if proven := next(filter(None, map(_first_of_two_passes, most_used)), None):
            found.append(proven)
    return found


def _can_be_typed(use: Use) -> bool:
    """True if a command runs in its project, and is shown whole."""
    return bool(use.form.text) and not use.form.is_outside and LEFT_OUT not in use.form.text


def _first_of_two_passes(uses: list[Use]) -> Use | None:
    """Return the broadest run of a command that passed, if a second one passed too.

    Only a few runs are read, and runs of a single file or test do not count.
    """
    usual = [same for same in group_by_form(uses) if same[0].breadth != Breadth.FILES]
    tried = islice(chain.from_iterable(usual), _TRIES)
    passes = list(islice((use for use in tried if use.outcome == PASSED), 2))
    return passes[0] if len(passes) == 2 else None
