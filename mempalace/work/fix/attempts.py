"""Follows a session from a failure: what was done about it, and what came of that."""

import re
from enum import Enum, auto

from mempalace.conversation import tool_input
from mempalace.conversation.messages import Action, Role
from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import Ledger
from mempalace.store.texts import message_text
from mempalace.work import command_queries
from mempalace.work.command_queries import Lookback, Speech, StoredCall
from mempalace.work.fix import failures
from mempalace.work.fix.failure_index import Failure
from mempalace.work.fix.similarity import error_words, words_in
from mempalace.work.shell import printed
from mempalace.work.shell.arguments import changes_something, covers, repeats
from mempalace.work.shell.outcomes import FAILED, PASSED, UNKNOWN, Run, judge_command
from mempalace.work.shell.purposes import CHECKS, Purpose, is_query, is_runner

_EVENTS = 200  # how far a session is followed
_PATIENCE = 15  # calls, after which a failure that nothing was done about has been let be
_AT_ONCE = 4  # calls, within which a minor or uncertain failure is put right or never
_PROMPTS = 2  # after which the talk may have moved on
_SCRATCH = r"(?:/private)?/tmp/|.*/\.claude/"


class Ending(Enum):
    """The ways in which an attempt can end."""

    PASSED = auto()  # the same command
    WORKED_AROUND = auto()  # another form of it ran without the error
    GONE = auto()  # the same command ran without the error, but nothing shows that it passed
    CHANGED = auto()  # the same command may have failed, with another error
    UNMOVED = auto()  # the same command failed, and did not show why
    RECURRED = auto()
    OPEN = auto()


class Attempt:
    """The edits and commands that followed a failure, until it was seen to pass or to recur.

    `first` is the message and time of its first step, and `last` those of its `ending`.
    """

    def __init__(self, failure: Failure, is_first: bool) -> None:
        self.failure = failure
        self.is_first = is_first  # or else an earlier attempt may have done the work
        self.edits: dict[str, list[StoredCall]] = {}
        self.commands: list[str] = []
        self.commits: list[tuple[int, str]] = []  # each one's call and subject
        self.first = self.last = failure.message, failure.time
        self.ending = Ending.OPEN
        self.failed_form: list[str] = []  # the words of the step that failed
        self.next_form: list[str] = []  # and of the step that ended the attempt
        self.has_passed = False  # whether that one is known to have
        self.answer = 0  # the user's prompt after its steps

    @property
    def has_steps(self) -> bool:
        """True if the attempt has an edit or a command."""
        return bool(self.edits or self.commands)

    @property
    def went_well(self) -> bool:
        """True if something was changed, and the command then ran without the error."""
        is_rerun = self.has_steps and self.ending in (Ending.PASSED, Ending.GONE)
        return is_rerun or self.ending == Ending.WORKED_AROUND

    @property
    def added_words(self) -> list[str]:
        """The words of the step that ended the attempt which the failed step did not have."""
        return _without(self.next_form, self.failed_form)

    @property
    def removed_words(self) -> list[str]:
        """The words of the failed step which the step that ended the attempt did not have."""
        return _without(self.failed_form, self.next_form)


class Follower:
    """Reads a session on from one failure, and divides what followed into `attempts`.

    `recurrences` are the messages that have the same error. There is always an attempt, perhaps
    with no step. Each method that takes an event returns True if the reading is over.
    """

    def __init__(
        self, ledger: Ledger, lookback: Lookback, failure: Failure, recurrences: set[int]
    ) -> None:
        self._ledger = ledger
        self._failure = failure
        self._recurrences = recurrences
        self._calls = self._prompts = 0
        self._is_elsewhere = False  # whether other code is checked out
        self._is_over = False  # whether other work has begun
        self._passed: set[Run] = set()
        self._failed = command_queries.stored_call(ledger, failure.message)
        self.sequel = command_queries.sequel(ledger, failure.message, lookback, _EVENTS)
        self.attempts = [Attempt(failure, is_first=True)]
        self.runs: list[Run] = []
        with SkippedOnError(f"what followed the failure in row {failure.message}"):
            self.runs = failures.steps_at_fault(ledger, failure.message)
            for event in self.sequel.events:
                is_done = self._call(event) if isinstance(event, StoredCall) else self._said(event)
                if is_done or self._is_over:
                    break
        first, *later = self.attempts
        if first.ending == Ending.OPEN and not self._is_tied(first):
            first = Attempt(failure, is_first=True)
        self.attempts = [first, *(each for each in later if each.ending != Ending.OPEN)]

    def _is_tied(self, attempt: Attempt) -> bool:
        """True if steps with no result are still about the failure.

        They are if the user pasted it, if it is a check's, or if it names an edited file.
        """
        names = {word for path in attempt.edits for word in words_in(path)}
        is_check = any(run.purpose in CHECKS for run in self.runs)
        is_named = not names.isdisjoint(self._failure.wording.words)
        return not self._failed or (not self._is_minor and (is_named or is_check))

    @property
    def _now(self) -> Attempt:
        """The attempt that is being read."""
        return self.attempts[-1]

    @property
    def _is_minor(self) -> bool:
        """True if a call's failure is uncertain, or is that of a tool or step that only looks."""
        is_work = any(run.is_work for run in self.runs)
        return bool(self._failed) and not (self._failure.is_certain and is_work)

    def _end(self, ending: Ending, message: int, time: int) -> bool:
        """Record how the current attempt ended, and return True to stop the reading."""
        self._now.ending, self._now.last = ending, (message, time)
        return True

    def _said(self, said: Speech) -> bool:
        """Take note of a prompt, after which any further steps are another attempt."""
        if said.message in self._recurrences:
            return self._end(Ending.RECURRED, said.message, said.time)
        if said.role not in (Role.USER, Role.COMMAND):
            return said.role == "forgotten"  # which may have been the fix
        self._prompts += 1
        if self._now.has_steps:
            self._now.answer = self._now.answer or said.message
        is_discussed = not self._failed and not self.attempts[0].has_steps
        return self._prompts > _PROMPTS and not is_discussed

    def _call(self, call: StoredCall) -> bool:
        """Add a tool call to the attempt if it may be a fix, or end the attempt with it."""
        self._calls += 1
        failed = self._failed
        if self._is_minor and self._calls > _AT_ONCE:
            return True
        if failed and not self._now.has_steps and self._calls > _PATIENCE:
            return True
        if call.action == Action.RUN:
            return self._command(call)
        if call.id in self._recurrences:
            return self._end(Ending.RECURRED, call.id, call.time)
        if failed and (call.tool, call.outcome, _gist(call)) == (
            failed.tool,
            PASSED,
            _gist(failed),
        ):
            self._now.failed_form = self._now.next_form = [call.tool, _gist(call)]
            is_same = call.arguments == failed.arguments
            return self._succeed(Ending.PASSED if is_same else Ending.WORKED_AROUND, call, True)
        for path in command_queries.edited_paths(self._ledger, call.id):
            if not self._is_scratch(path) and self._take_step(call):
                self._now.edits.setdefault(path, []).append(call)
        return False

    def _command(self, call: StoredCall) -> bool:
        """Record a shell call's steps as retries or as fixes."""
        output = call.output()
        runs = judge_command(call.command, call.outcome, output)
        has_recurred = call.id in self._recurrences
        for run in runs:
            if has_recurred and failures.name_of(run) in self._failure.names:
                break
            if self._is_over or (not has_recurred and self._is_retry(run, call, output)):
                return True
            if self._is_remedy(run, call, output):
                self._add_remedy(run, call)
        if has_recurred:
            return self._end(Ending.RECURRED, call.id, call.time)
        subjects = command_queries.commit_subjects(self._ledger, call.id)
        if self._now.has_steps:
            self._now.commits += [(call.id, subject) for subject in subjects]
        return bool(subjects and self._failed) and not self._now.has_steps

    def _is_retry(self, run: Run, call: StoredCall, output: str) -> bool:
        """True if a step is the failed one or a form of it, and ends the attempt by going well."""
        if self._is_elsewhere and run.purpose in CHECKS:
            return False
        now = self._now
        has_passed = run.outcome == PASSED and not failures.is_in_doubt(run)
        has_failed = not has_passed and _may_have_failed(run, call, output)
        for failed in self.runs:
            is_same = repeats(run, failed) and failures.name_of(run) == failures.name_of(failed)
            is_other_form = not has_failed and _is_form_of(run, failed, now.has_steps)
            if not (is_same or is_other_form) or not (has_passed or output):
                continue
            if is_same and self._failure.wording.words == error_words(output):
                return self._end(Ending.RECURRED, call.id, call.time)  # whatever its exit code
            if self._shows_error(output):
                continue
            now.failed_form, now.next_form = typed_form(failed), typed_form(run)
            has_moved = run.step.folder != failed.step.folder and not now.has_steps
            if is_other_form and (has_moved or not is_same):
                return self._succeed(Ending.WORKED_AROUND, call, has_passed)
            if has_passed:
                self._passed.add(failed)
            # The reading goes on, as a pass may yet be seen.
            if run.outcome == FAILED and not error_words(output):
                self._end(Ending.UNMOVED, call.id, call.time)
            elif failed is self.runs[-1]:
                self._succeed(Ending.CHANGED if has_failed else Ending.GONE, call, has_passed)
        return len(self._passed) == len(self.runs) > 0 and self._succeed(Ending.PASSED, call, True)

    def _shows_error(self, output: str) -> bool:
        """True if an output has nearly all the error's words, whatever its exit code says."""
        wording = self._failure.wording
        own = wording.words - wording.echoed or wording.words
        return len(own & _all_words(printed.plain_output(output))) >= 0.9 * len(own)

    def _succeed(self, ending: Ending, call: StoredCall, has_passed: bool) -> bool:
        """End the attempt with a rerun that did not show the error."""
        self._now.has_passed = has_passed
        if ending == Ending.WORKED_AROUND and not self._now.has_steps:
            self._now.first = call.id, call.time
        return self._end(ending, call.id, call.time)

    def _is_remedy(self, run: Run, call: StoredCall, output: str) -> bool:
        """True if a step changed something, and so may have been meant to fix the failure.

        Running the program at fault in other ways is only a probe, as is work in a scratch folder.
        """
        program = failures.program_of(run)
        has_complained = re.search(rf"(?m)(?:^|: ){re.escape(program)}: ", output)
        if run.outcome == FAILED or has_complained or failures.name_of(run) in self._failure.names:
            return False
        if call.outcome == FAILED and run.outcome != PASSED and call.id not in self._recurrences:
            return False
        is_at_fault = program in map(failures.program_of, self.runs)
        has_many_jobs = program in ("git", "docker") or is_runner(run.name)
        is_probe = re.match(r"(?:go|cargo|dotnet) run\b", run.name) or (
            run.purpose == Purpose.OTHER and is_at_fault and not has_many_jobs
        )
        is_scratch = self._is_scratch(f"{run.step.folder}/")
        return not (is_probe or is_scratch) and changes_something(run, call.command)

    def _is_scratch(self, path: str) -> bool:
        """True if a path is temporary or the agent's own, and outside the session's folder."""
        return bool(re.match(_SCRATCH, path)) and not path.startswith(f"{self.sequel.folder}/")

    def _add_remedy(self, run: Run, call: StoredCall) -> None:
        """Record a step as part of the attempted fix, unless it only sets the work aside."""
        words = run.step.words
        if run.name == "git stash":
            self._is_elsewhere = not {"pop", "apply", "list", "drop"} & set(words)
            if not any(name.startswith("git ") for name in self._failure.names):
                return
        elif run.name in ("git checkout", "git switch"):
            self._is_elsewhere = "--" not in words
        if self._take_step(call):
            self._now.commands.append(" ".join([*words, *run.step.lasting_redirects]))

    def _take_step(self, call: StoredCall) -> bool:
        """Count a call as part of an attempt. False if nothing ties it to the failure.

        After a long discussion, only a call that has the error's own words is tied to it.
        """
        now = self._now
        # A commit ends the work on an error, and so does its going away before anything was done.
        is_over = now.ending == Ending.GONE or (now.ending == Ending.CHANGED and not now.has_steps)
        if now.commits or is_over:
            self._is_over = True
            return False
        if now.answer or (now.ending == Ending.UNMOVED and now.has_steps):
            self.attempts.append(Attempt(self._failure, is_first=now.is_first and not now.answer))
        if not self._now.has_steps:
            if self._prompts > _PROMPTS and not self._names_error(call):
                return False
            self._now.first = call.id, call.time
            if not self._failed and self._now.is_first:
                self._prompts = 0
        self._passed.clear()
        return True

    def _names_error(self, call: StoredCall) -> bool:
        """True if a call's input has at least half of the error's words."""
        words = self._failure.wording.words
        return 2 * len(words & _all_words(message_text(self._ledger, call.id))) >= len(words)


def _all_words(text: str) -> set[str]:
    """Collect the words of every line of a text."""
    return {word for line in text.split("\n") for word in words_in(line)}


def _may_have_failed(run: Run, call: StoredCall, output: str) -> bool:
    """True if there is any sign that a step did not go well."""
    has_sign = printed.has_error(output) or re.search(printed.TESTS_FAILED, output)
    return run.outcome == FAILED or call.outcome not in (PASSED, UNKNOWN) or bool(has_sign)


def _is_form_of(later: Run, failed: Run, follows_steps: bool) -> bool:
    """True if a step does the job of a failed one in another way.

    As a rule it keeps half of that step's operands. Tests that ran and failed are not mended by
    leaving them out, and another id or another file to read makes another job.
    """
    if later.name != failed.name and failed.name not in later.step.text:
        return False
    words, others = set(failed.step.words), set(later.step.words)
    if failed.purpose == Purpose.TEST and re.search(printed.TESTS_FAILED, failed.output):
        return covers(later, failed) and not follows_steps
    if follows_steps:
        return covers(later, failed) and any(word.startswith("--") for word in words - others)
    ids = {word for word in words if word.isdecimal() and len(word) > 2}
    if (ids and ids.isdisjoint(others)) or not (failed.is_work or is_query(failed.step)):
        return False
    operands = " ".join(word for word in failed.step.words[1:] if not word.startswith("-"))
    arguments = set(re.findall(r"\w+", operands)) - set(re.findall(r"\w+", failed.name))
    kept = arguments.intersection(re.findall(r"\w+", later.step.text))
    return 2 * len(kept) >= len(arguments) or (bool(kept) and others < words)


def _without(words: list[str], others: list[str]) -> list[str]:
    """Take the others out of some words, once each. A list such as `a,b,c` is compared by item."""
    left = [item for word in words for item in word.split(",")]
    for item in (item for word in others for item in word.split(",")):
        if item in left:
            left.remove(item)
    return left


def typed_form(run: Run) -> list[str]:
    """List a step's words, after the `cd` that led to its folder."""
    return [*(["cd", run.step.folder, "&&"] if run.step.folder else []), *run.step.typed_words]


def _gist(call: StoredCall) -> str:
    """Sum up a call's target in one line, such as the path that it read."""
    return tool_input.gist(call.arguments, "\0")
