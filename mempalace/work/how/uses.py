"""Takes shell calls apart into uses of commands, each with its form and its outcome."""

from functools import cache, cached_property, partial

from mempalace.conversation.tool_input import argument
from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import Ledger
from mempalace.work.how.forms import Form, Place, form_of
from mempalace.work.how.queries import LocatedCall
from mempalace.work.how.starts import was_started
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.shell.arguments import Arguments, Breadth
from mempalace.work.shell.outcomes import PASSED, UNKNOWN, Run, judge_command, judge_runs
from mempalace.work.shell.printed import has_error, own_output
from mempalace.work.shell.purposes import is_inline_script, is_query

STARTED = "started"  # the outcome of a command that was left running, or was stopped


class Call:
    """A shell call, split into steps. Its output is read only when an outcome is asked for."""

    def __init__(self, located: LocatedCall, place: Place) -> None:
        self.stored = located.call
        self.wing = located.wing
        self.place = place
        self._runs = judge_command(self.stored.command, UNKNOWN, "")
        self._is_judged = False
        self.uses = [
            Use(self, run)
            for run in self._runs
            if (run.is_work and not is_inline_script(run.name)) or is_query(run.step)
        ]

    @property
    def description(self) -> str:
        """What the agent said that the call is for."""
        return argument(self.stored.arguments, "description")

    def outcome_of(self, run: Run) -> str:
        """Return whether one of its steps passed, failed or was started, if that is known."""
        if not self._is_judged:
            judge_runs(self._runs, self.stored.outcome, self.stored.output())
            self._is_judged = True
        is_last = not any(later.is_work for later in self._runs[self._runs.index(run) + 1 :])
        return STARTED if was_started(run, self.stored, is_last) else run.outcome


class Use:
    """One run of a command, with the call that it was a step of."""

    def __init__(self, call: Call, run: Run) -> None:
        self.call = call
        self.run = run

    @cached_property
    def outcome(self) -> str:
        """Passed, failed, started or unknown."""
        with SkippedOnError(f"the command in row {self.call.stored.id}"):
            return self.call.outcome_of(self.run)
        return UNKNOWN

    @property
    def has_worked(self) -> bool:
        """True if the command passed or was started."""
        return self.outcome in (PASSED, STARTED)

    @property
    def is_unjudged_query(self) -> bool:
        """True if the command only looks and printed something, but a pipe hid its exit code."""
        if not (self.run.step.filters and is_query(self.run.step) and self.outcome == UNKNOWN):
            return False
        printed = own_output(self.run.output)
        return self.call.stored.outcome == PASSED and bool(printed) and not has_error(printed)

    @cached_property
    def form(self) -> Form:
        """The command as it is shown. Its text is empty if nobody could run it again."""
        form = None
        with SkippedOnError(f"the command in row {self.call.stored.id}"):
            form = form_of(self.run.step, self.call.place)
        return form or Form("", "")

    @cached_property
    def breadth(self) -> Breadth:
        """Whether the run covers files, folders or the whole project."""
        return Arguments(self.run).breadth


class CallReader:
    """Makes a `Call` of each stored call, once."""

    def __init__(self, ledger: Ledger) -> None:
        self._paths_of = cache(partial(ProjectPaths, ledger))
        self._place_of = cache(Place)
        self._calls: dict[int, Call] = {}

    def read(self, located: LocatedCall) -> Call:
        """Return a stored call, split into steps."""
        if located.call.id not in self._calls:
            paths = self._paths_of(located.wing)
            place = self._place_of(paths, located.folder, located.call.folder)
            self._calls[located.call.id] = Call(located, place)
        return self._calls[located.call.id]


def group_by_form(uses: list[Use]) -> list[list[Use]]:
    """Group a command's uses by their exact form, ordered by widest coverage and then most use."""
    forms: dict[Form, list[Use]] = {}
    for use in uses:
        forms.setdefault(use.form, []).append(use)
    return sorted(forms.values(), key=lambda same: (-same[0].breadth, -len(same)))
