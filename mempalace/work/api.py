"""Implements `Palace.how` and `Palace.fix`."""

from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.projects.wing_choice import find_wing_here
from mempalace.store import lookup, wings
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_snapshot
from mempalace.store.scope import TEAM
from mempalace.store.texts import drawer_id_of
from mempalace.work.command_queries import Lookback
from mempalace.work.fix import fixes
from mempalace.work.how import finding
from mempalace.work.how.matching import Query
from mempalace.work.results import FixAttempt, WorkingCommand


def how(config: Config, words: str, wing: str | None) -> list[WorkingCommand]:
    """Find the commands that worked in a project and fit words such as `test` or `deploy`."""
    query = Query(words)
    if not query.words:
        raise PalaceError("Say what the command is for in a word or two, such as test or deploy.")
    with open_snapshot(config.palace) as ledger:
        found = finding.how(ledger, _lookback(ledger, config, wing), query)
        return [
            WorkingCommand(
                last.form.text,
                passes,
                failures,
                clock.to_iso(last.call.stored.time),
                drawer_id_of(ledger, last.call.stored.id),
                last.run.purpose.value,
                last.call.description,
                wings.wing_name(ledger, last.call.wing),
                starts,
                None if since is None else clock.to_iso(since),
                unknown,
            )
            for last, passes, failures, starts, unknown, since in found
        ]


def fix(config: Config, error: str, wing: str | None) -> list[FixAttempt]:
    """Find what was tried the earlier times that an error occurred, the best attempt first."""
    if not error.strip():
        raise PalaceError("The error is empty; give its text, or one line of it.")
    with open_snapshot(config.palace) as ledger:
        return [
            FixAttempt(
                each.text,
                each.outcome,
                clock.to_iso(each.time),
                each.drawer,
                each.evidence,
                each.files,
                each.commands,
                each.remark,
                each.error,
                each.error_drawer,
                each.session,
                wings.wing_name(ledger, each.wing),
            )
            for each in fixes.fixes(ledger, _lookback(ledger, config, wing), error)
        ]


def _lookback(ledger: Ledger, config: Config, wing: str | None) -> Lookback:
    """Choose where to search: the named wing, else the current project's, else all wings."""
    if wing:
        return Lookback(TEAM, lookup.wing(ledger, wing))
    return Lookback(TEAM, find_wing_here(ledger, config, config.current_folder) or None)
