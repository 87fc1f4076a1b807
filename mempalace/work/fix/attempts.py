"""Follows a session from a failure: what was said and done about it, and what came of that."""

import re
from enum import StrEnum

from mempalace.conversation.messages import Action, Role
from mempalace.conversation.tool_input import gist
from mempalace.core.skipping import SkippedOnError
from mempalace.store.texts import message_text
from mempalace.work import command_queries
from mempalace.work.command_queries import Speech, StoredCall
from mempalace.work.fix import failures
from mempalace.work.fix.occurrences import Occurrence, Search
from mempalace.work.fix.remarks import Remark, remark_on
from mempalace.work.fix.similarity import CLOSE, error_words, words_in
from mempalace.work.shell import printed
from mempalace.work.shell.arguments import changes_something, is_form_of, repeats
from mempalace.work.shell.outcomes import FAILED, PASSED, UNKNOWN, Run, judge_command
from mempalace.work.shell.pipes import would_show_failure
from mempalace.work.shell.purposes import CHECKS, Purpose, is_runner

_EVENTS = 200  # how far a session is followed
_PATIENCE = 15  # calls, after which a failure that nothing was done about has been let be
_AT_ONCE = 4  # calls, within which a minor or uncertain failure is put right or never
_PROMPTS = 2  # after which the talk may have moved on
_SCRATCH = r"(?:/private)?/tmp/|.*/\.claude/"


class Ending(StrEnum):
    """What the failed command did after an attempt."""

    PASSED = "passed"
    GONE = "ran without this error"
    CHANGED = "gave another output, without this error"
    UNMOVED = "failed again, without saying why"
    RECURRED = "gave the same error"
    OPEN = "was not seen again"


class Attempt:
    """The edits and commands that followed a failure, until it was seen to pass or to recur.

    `first` is the message and time of its first step, and `last` those of its `ending`.
    """

    def __init__(self, occurrence: Occurrence, is_first: bool = True) -> None:
        self.occurrence = occurrence
        self.is_first = is_first  # or else an earlier attempt may have done the work
        self.edits: dict[str, list[StoredCall]] = {}
        self.commands: list[str] = []
        self.commits: list[tuple[int, str]] = []  # each one's call and subject
        self.first = self.last = occurrence.failure.message, occurrence.failure.time
        self.ending = Ending.OPEN
        self.failed_form: list[str] = []  # the words of the step that failed
        self.next_form: list[str] = []  # and of the step that ended the attempt
        self.is_detour = False  # whether that was another form of it
        self.answer = 0  # the user's prompt after its steps
        self.remark = Remark()
        self.session = self.folder = ""

    @property
    def has_steps(self) -> bool:
        """True if the attempt has an edit or a command."""
        return bool(self.edits or self.commands)

    @property
    def went_well(self) -> bool:
        """True if something was changed, and the command then ran without the error."""
        return self.is_detour or (self.has_steps and self.ending in (Ending.PASSED, Ending.GONE))

    def difference(self) -> tuple[list[str], list[str]]:
        """List the words that a detour took out of the failed step, and those that it put in."""
        removed = " ".join(self.failed_form).replace(",", " ").split()
        added = " ".join(self.next_form).replace(",", " ").split()
        for word in list(removed):
            if word in added:
                removed.remove(word)
                added.remove(word)
        return removed, added


class Follower:
    """Reads a session on from one failure, and divides what followed into attempts.

    `recurrences` are the messages that have the same error. Each method that takes an event returns
    True if the reading is over.
    """

    def __init__(self, search: Search, occurrence: Occurrence, recurrences: set[int]) -> None:
        self._ledger = search.ledger
        self._failure = failure = occurrence.failure
        self._recurrences = recurrences
        self._failed = command_queries.stored_call(self._ledger, failure.message)
        self._sequel = command_queries.sequel(
            self._ledger, failure.message, search.lookback, _EVENTS
        )
        self._runs = failures.steps_at_fault(self._ledger, failure.message)
        # The failure of a tool or step that only looks is put right at once or never.
        is_serious = failure.is_certain and any(run.is_work for run in self._runs)
        self._is_minor = bool(self._failed) and not is_serious
        self._attempts = [Attempt(occurrence)]
        self._calls = self._prompts = 0
        self._is_elsewhere = False  # whether other code is checked out
        self._is_over = False  # whether other work has begun
        self._passed: set[Run] = set()

    def attempts(self) -> list[Attempt]:
        """List the attempts to fix the failure. There is always one, perhaps with no step."""
        with SkippedOnError(f"what followed the failure in row {self._failure.message}"):
            for event in self._sequel.events:
                is_done = self._call(event) if isinstance(event, StoredCall) else self._said(event)
                if is_done or self._is_over:
                    break
        first, *later = self._attempts
        if first.ending == Ending.OPEN and not self._is_tied(first):
            first = Attempt(first.occurrence)
        typed = [word for run in self._runs for word in run.step.words[:20]] + first.next_form[:20]
        has_ended = first.ending == Ending.RECURRED
        events = [e for e in self._sequel.events if not has_ended or e.time < first.last[1]]
        remedy = first.first[0] if first.went_well else 0
        error = self._failure.wording.words
        first.remark = remark_on(self._ledger, error, " ".join(typed), events, remedy)
        found = [first, *(each for each in later if each.ending != Ending.OPEN)]
        for each in found:
            each.session, each.folder, _ = self._sequel
        return found

    def _is_tied(self, attempt: Attempt) -> bool:
        """True if steps with no result follow a paste or a check, or edit a file in the error."""
        names = {word for path in attempt.edits for word in words_in(path)}
        is_named = not names.isdisjoint(self._failure.wording.words)
        is_check = any(run.purpose in CHECKS for run in self._runs)
        return not self._failed or (not self._is_minor and (is_named or is_check))

    @property
    def _now(self) -> Attempt:
        """The attempt that is being read."""
        return self._attempts[-1]

    def _end(self, ending: Ending, message: int, time: int, is_detour: bool = False) -> bool:
        """Record how the current attempt ended, and return True to stop the reading."""
        now = self._now
        now.ending, now.last, now.is_detour = ending, (message, time), is_detour
        if is_detour and not now.has_steps:
            now.first = now.last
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
        is_discussed = not self._failed and not self._attempts[0].has_steps
        return self._prompts > _PROMPTS and not is_discussed

    def _call(self, call: StoredCall) -> bool:
        """Add a tool call to the attempt if it may be a fix, or end the attempt with it."""
        self._calls += 1
        failed = self._failed
        is_let_be = failed and not self._now.has_steps and self._calls > _PATIENCE
        if is_let_be or (self._is_minor and self._calls > _AT_ONCE):
            return True
        if call.action == Action.RUN:
            return self._command(call)
        if call.id in self._recurrences:
            return self._end(Ending.RECURRED, call.id, call.time)
        if failed and (call.tool, call.outcome) == (failed.tool, PASSED):
            target = gist(call.arguments, "\0")
            if target == gist(failed.arguments, "\0"):
                self._now.failed_form = self._now.next_form = [call.tool, target]
                is_detour = call.arguments != failed.arguments
                return self._end(Ending.PASSED, call.id, call.time, is_detour)
        for path in command_queries.edited_paths(self._ledger, call.id):
            if not self._is_scratch(path) and self._take_step(call):
                self._now.edits.setdefault(path, []).append(call)
        return False

    def _command(self, call: StoredCall) -> bool:
        """Record a shell call's steps as retries or as fixes."""
        output = call.output()
        has_recurred = call.id in self._recurrences
        for run in judge_command(call.command, call.outcome, output):
            if has_recurred and failures.name_of(run) in self._failure.names:
                break
            if self._is_over or (not has_recurred and self._is_retry(run, call, output)):
                return True
            if self._is_remedy(run, call, output) and self._take_step(call):
                self._now.commands.append(" ".join([*run.step.words, *run.step.lasting_redirects]))
        if has_recurred:
            return self._end(Ending.RECURRED, call.id, call.time)
        subjects = command_queries.commit_subjects(self._ledger, call.id)
        if self._now.has_steps:
            self._now.commits += [(call.id, subject) for subject in subjects]
        return bool(subjects and self._failed) and not self._now.has_steps

    def _is_retry(self, run: Run, call: StoredCall, output: str) -> bool:
        """Note a step that is the failed one or a form of it. True if that settles the attempt."""
        now = self._now
        for failed in [] if self._is_elsewhere and run.purpose in CHECKS else self._runs:
            is_same = repeats(run, failed) and failures.name_of(run) == failures.name_of(failed)
            # Once the error has changed, another form of the command answers the new one.
            is_form = now.ending != Ending.CHANGED and is_form_of(run, failed, now.has_steps)
            if not (is_same or is_form) or not (ending := self._ending_of(run, call, output)):
                continue
            has_moved = run.step.folder != failed.step.folder and not now.has_steps
            is_detour = (
                is_form and ending in (Ending.PASSED, Ending.GONE) and (has_moved or not is_same)
            )
            if not (is_same or is_detour):
                continue
            now.failed_form, now.next_form = failures.typed_form(failed), failures.typed_form(run)
            if ending == Ending.PASSED:
                self._passed.add(failed)
            if is_detour or ending == Ending.RECURRED or len(self._passed) == len(self._runs):
                return self._end(ending, call.id, call.time, is_detour)
            if failed is self._runs[-1]:  # the reading goes on, as a pass of all may yet be seen
                self._end(Ending.GONE if ending == Ending.PASSED else ending, call.id, call.time)
        return False

    def _ending_of(self, run: Run, call: StoredCall, output: str) -> Ending | None:
        """Tell what a rerun shows of the error, if anything, whatever its exit code says."""
        words, echoed = self._failure.wording
        if error_words(output) == words:
            return Ending.RECURRED
        if _share_in(words - echoed, printed.plain_output(output)) >= CLOSE:
            return None
        if run.outcome == PASSED and not failures.is_in_doubt(run):
            return Ending.PASSED
        if run.outcome == FAILED:
            return Ending.CHANGED if error_words(output) else Ending.UNMOVED
        has_sign = printed.has_error(output) or re.search(printed.TESTS_FAILED, output)
        if has_sign or call.outcome not in (PASSED, UNKNOWN):
            return Ending.CHANGED
        is_cut = run.purpose in CHECKS and not would_show_failure(run.step, output)
        return (
            None if is_cut or not output or re.search(printed.LEFT_RUNNING, output) else Ending.GONE
        )

    def _is_remedy(self, run: Run, call: StoredCall, output: str) -> bool:
        """True if a step changed something, and so may have been meant to fix the failure.

        Running the program at fault in other ways is only a probe, as is work in a scratch folder.
        """
        program, words = failures.program_of(run), set(run.step.words)
        has_complained = re.search(rf"(?m)(?:^|: ){re.escape(program)}: ", output)
        if run.outcome == FAILED or has_complained or failures.name_of(run) in self._failure.names:
            return False
        if call.outcome == FAILED and run.outcome != PASSED and call.id not in self._recurrences:
            return False
        is_at_fault = program in map(failures.program_of, self._runs)
        if run.name == "git stash":  # which as a rule only sets the work aside
            self._is_elsewhere = not {"pop", "apply", "list", "drop"} & words
            return is_at_fault
        if run.name in ("git checkout", "git switch"):
            self._is_elsewhere = not {"--", "-b", "-c"} & words
        has_many_jobs = program in ("git", "docker") or is_runner(run.name)
        is_probe = re.match(r"(?:go|cargo|dotnet) run\b", run.name) or (
            run.purpose == Purpose.OTHER and is_at_fault and not has_many_jobs
        )
        is_scratch = self._is_scratch(f"{run.step.folder}/")
        return not (is_probe or is_scratch) and changes_something(run, call.command)

    def _is_scratch(self, path: str) -> bool:
        """True if a path is temporary or the agent's own, and outside the session's folder."""
        return bool(re.match(_SCRATCH, path)) and not path.startswith(f"{self._sequel.folder}/")

    def _take_step(self, call: StoredCall) -> bool:
        """Count a call as part of an attempt. False if nothing ties it to the failure.

        After a long discussion, only a call that has half of the error's words is tied to it.
        """
        now = self._now
        # A commit ends the work on an error, and so does its going away before anything was done.
        has_gone = now.ending == Ending.GONE or (now.ending == Ending.CHANGED and not now.has_steps)
        if now.commits or has_gone:
            self._is_over = True
            return False
        if now.answer or (now.ending == Ending.UNMOVED and now.has_steps):
            self._attempts.append(Attempt(now.occurrence, now.is_first and not now.answer))
        if not self._now.has_steps:
            words = self._failure.wording.words
            if (
                self._prompts > _PROMPTS
                and _share_in(words, message_text(self._ledger, call.id)) < 0.5
            ):
                return False
            self._now.first = call.id, call.time
            if not self._failed and self._now.is_first:
                self._prompts = 0
        self._passed.clear()
        return True


def _share_in(words: frozenset[str], text: str) -> float:
    """Measure the share of some words that a text has, in any of its lines."""
    found = {word for line in text.split("\n") for word in words_in(line)}
    return len(words & found) / len(words)
