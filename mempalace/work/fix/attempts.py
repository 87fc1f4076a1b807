"""Follows a session from a failure: what was done about it, and what came of that."""

import re

from mempalace.conversation import tool_input
from mempalace.conversation.messages import Action, Role
from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import Ledger
from mempalace.store.texts import text_ends
from mempalace.work import command_queries
from mempalace.work.command_queries import StoredCall
from mempalace.work.fix.error_lines import says_error, signature
from mempalace.work.fix.failures import Failure, Search
from mempalace.work.shell.arguments import changes_something, covers, repeats
from mempalace.work.shell.outcomes import FAILED, PASSED, UNKNOWN, Run, judge_command
from mempalace.work.shell.purposes import CHECKS, Purpose, is_runner

_EVENTS = 200  # how far a session is followed
_PATIENCE = 15  # calls, after which a failure that nothing was done about has been let be
_AFTER_A_MINOR_FAILURE = 5  # calls
_DISCUSSION = 4  # prompts between a pasted error and the work on it
_SHORT = 60  # characters of a prompt that can hardly open another subject
_STILL_FAILS = (
    r"(?i)\bstill (?:fail|broken|not\b|does ?n|get|happen|see|the same|error|crash|ha[sv]|no\b)"
    r"|\bsame (?:error|issue|problem|thing|result)|\b(?:did|does) ?n[o']?t (?:work|help|fix)"
    r"|\bnot (?:working|fixed)|\b(?:fail\w*|broken?|error) again"
)
_GO_AHEAD = (
    r"(?i)\b(?:fix|yes|yeah|yep|ok|okay|sure|go ahead|do (?:it|that)|let'?s|try|proceed|continue)\b"
)
_SCRATCH = r"(?:/private)?/tmp/|.*/\.claude/"


class Ending:
    """The ways in which an attempt can end."""

    PASSED = "passed"  # the same command
    WORKED_AROUND = "worked around"  # another form of it passed
    RECURRED = "recurred"
    DENIED = "denied"  # the user said that it still fails
    UNMOVED = "unmoved"  # the same command failed, and did not show why
    OPEN = "open"


class Attempt:
    """The edits and commands that followed a failure, until it was seen to pass or to recur.

    `first` is the message and time of its first step, and `last` those of its `ending`. `remark` is
    the reply that led up to it.
    """

    def __init__(self, failure: Failure, session: str, folder: str) -> None:
        self.failure = failure
        self.session = session
        self.folder = folder
        self.edits: dict[str, list[StoredCall]] = {}
        self.commands: list[str] = []
        self.commits: list[tuple[int, str]] = []  # each one's call and subject
        self.remark = 0
        self.first = self.last = failure.mention.message, failure.mention.time
        self.ending = Ending.OPEN
        self.passed = ""  # the command that did, be it the same or another of its kind

    @property
    def has_steps(self) -> bool:
        """True if the attempt has an edit or a command."""
        return bool(self.edits or self.commands)


class Follower:
    """Reads a session on from one failure, and divides what followed into attempts.

    `recurrences` are the messages that have the same error. Each method that takes an event returns
    True if the reading is over.
    """

    def __init__(
        self, ledger: Ledger, search: Search, failure: Failure, recurrences: set[int]
    ) -> None:
        self._ledger = ledger
        self._search = search
        self._failure = failure
        self._recurrences = recurrences
        self._attempts: list[Attempt] = []
        self._idle_calls = self._idle_prompts = 0  # before the attempt's first step
        self._prompts = 0  # since its steps
        self._is_elsewhere = False  # whether other code is checked out
        self._passed: set[Run] = set()

    def attempts(self, lookback: command_queries.Lookback) -> list[Attempt]:
        """List the attempts to fix the failure, by reading the rest of its session.

        There is always at least one attempt, perhaps with no edit or command.
        """
        failure = self._failure
        limit = 3 * _AFTER_A_MINOR_FAILURE if failure.is_minor else _EVENTS
        found = command_queries.sequel(self._ledger, failure.mention.message, lookback, limit)
        self._attempts = [Attempt(failure, found.session, found.folder)]
        with SkippedOnError(f"what followed the failure in row {failure.mention.message}"):
            for event in found.events:
                if self._call(event) if isinstance(event, StoredCall) else self._said(*event):
                    break
        if failure.is_minor and self._now.ending not in (Ending.PASSED, Ending.WORKED_AROUND):
            return [Attempt(failure, found.session, found.folder)]
        return self._attempts

    @property
    def _now(self) -> Attempt:
        """The attempt that is being read."""
        return self._attempts[-1]

    def _end(self, ending: str, message: int, time: int) -> bool:
        """Record how the current attempt ended, and return True to stop the reading."""
        self._now.ending, self._now.last = ending, (message, time)
        return True

    def _start_again(self, ending: str, message: int, time: int) -> None:
        """End the current attempt, and begin another at the same failure."""
        self._end(ending, message, time)
        self._attempts.append(Attempt(self._failure, self._now.session, self._now.folder))
        self._prompts = self._idle_calls = self._idle_prompts = 0

    def _said(self, role: str, message: int, time: int) -> bool:
        """Update the attempt with a prompt or reply. True if no more of the session is needed."""
        now = self._now
        if role == Role.ASSISTANT:
            now.remark = now.remark if now.has_steps else message
            return False
        if message in self._recurrences:
            return self._end(Ending.RECURRED, message, time)
        if role not in (Role.USER, Role.COMMAND):  # what was forgotten may have been the fix
            return role != Role.PLAN
        text = text_ends(self._ledger, message)
        if not now.has_steps:
            self._idle_prompts, self._idle_calls = self._idle_prompts + 1, 0
            return not self._keeps_to_it(text)
        self._prompts += 1
        if self._prompts == 1 and re.search(_STILL_FAILS, text[:300]):
            self._start_again(Ending.DENIED, message, time)
        return self._prompts > 2

    def _keeps_to_it(self, prompt: str) -> bool:
        """True if a prompt, sent before any fix was tried, is still about the failure."""
        goes_ahead = bool(re.search(_GO_AHEAD, prompt[:_SHORT]))
        if not self._failure.is_pasted:
            return goes_ahead and self._idle_prompts == 1
        if self._idle_prompts > _DISCUSSION or any(map(says_error, prompt.split("\n"))):
            return False
        # A wrapped error names its cause last.
        words = {w for n in self._failure.lines for w in n.rare_words & {*n.words[-5:]} if w[3:]}
        reply = text_ends(self._ledger, self._now.remark)
        in_prompt, in_reply = (any(w in text.lower() for w in words) for text in (prompt, reply))
        is_brief = len(prompt) < _SHORT and prompt[:1] != "/"
        is_first = self._idle_prompts == 1 and prompt[:1] != "/"
        return is_first or in_prompt or (in_reply and (goes_ahead or is_brief))

    def _call(self, call: StoredCall) -> bool:
        """Add a tool call to the attempt if it may be a fix. True to stop reading the session."""
        if not self._now.has_steps:
            self._idle_calls += 1
        if not self._failure.is_pasted and self._idle_calls > _PATIENCE:
            return True
        if call.action == Action.RUN:
            return self._command(call)
        if call.result in self._recurrences:
            return self._end(Ending.RECURRED, call.result, call.time)
        failed = self._failure.mention.call
        if failed and (call.tool, call.outcome) == (failed.tool, PASSED):
            return self._tool_passed(call, failed)
        paths = command_queries.edited_paths(self._ledger, call.id) if call.action == "edit" else []
        for path in paths:
            if not self._is_scratch(path):
                if not self._step(call):
                    return True
                self._now.edits.setdefault(path, []).append(call)
        is_reread = failed and (failed.action, call.action) == (Action.EDIT, Action.READ)
        if failed and is_reread and _gist(call) == _gist(failed) and self._step(call):
            self._now.commands.append(f"{call.tool} {_gist(call)}")
        return False

    def _tool_passed(self, call: StoredCall, failed: StoredCall) -> bool:
        """End the attempt, and return True, if the failed tool now passed on the same target."""
        if _gist(call) != _gist(failed):
            return False
        self._now.passed = f"{call.tool} {_gist(call)}".strip()
        if call.arguments == failed.arguments:
            return self._end(Ending.PASSED, call.id, call.time)
        return self._worked_around(call)

    def _worked_around(self, call: StoredCall) -> bool:
        """End the attempt because another form of the failed call has passed."""
        if not self._now.has_steps:
            self._now.first = call.id, call.time
        return self._end(Ending.WORKED_AROUND, call.id, call.time)

    def _command(self, call: StoredCall) -> bool:
        """Record a shell call's steps as retries or fixes. True to stop reading the session."""
        runs, output = judge_command(call.command, UNKNOWN, ""), ""
        has_recurred = call.result in self._recurrences
        if not has_recurred and any(map(self._is_akin, runs)):
            runs = judge_command(call.command, call.outcome, output := call.output())
        for run in runs:
            is_retry = any(repeats(run, each) for each in self._failure.runs)
            if has_recurred and any(run.name == each.name for each in self._failure.runs):
                # A check with other options is only a closer look.
                if not is_retry and run.purpose not in CHECKS and self._step(call):
                    self._now.commands.append(run.step.text)
                break
            if run.outcome == PASSED and self._has_passed(run, call, output):
                return True
            if run.outcome == FAILED and self._has_failed_otherwise(run, call, output):
                return True
            if not is_retry and self._is_remedy(run, call) and not self._remedy(run, call):
                return True
        if has_recurred:
            return self._end(Ending.RECURRED, call.result, call.time)
        subjects = command_queries.commit_subjects(self._ledger, call.id)
        if self._now.has_steps:
            self._now.commits += [(call.id, subject) for subject in subjects]
        return bool(subjects) and not self._now.has_steps and not self._failure.is_pasted

    def _is_akin(self, run: Run) -> bool:
        """True if a command has a failed command's name, or is the same kind of check."""
        return any(
            run.name == each.name or (run.purpose == each.purpose and run.purpose in CHECKS)
            for each in self._failure.runs
        )

    def _has_passed(self, run: Run, call: StoredCall, output: str) -> bool:
        """Note a command that passed. True if it ends the attempt, as a retry or workaround."""
        now, failed = self._now, self._failure.runs
        if not self._is_akin(run) or (self._is_elsewhere and run.purpose in CHECKS):
            return False
        if self._failure.shares(self._search.matching(output)):  # whatever its exit code says
            return False
        self._passed.update(each for each in failed if repeats(run, each))
        now.passed = run.step.text
        if len(self._passed) == len(failed):
            return self._end(Ending.PASSED, call.id, call.time)
        is_instead = not self._passed and any(covers(run, each) for each in failed)
        return is_instead and not now.has_steps and self._worked_around(call)

    def _has_failed_otherwise(self, run: Run, call: StoredCall, output: str) -> bool:
        """Handle a command that failed without the original error. True to stop reading.

        If another error shows before any fix was tried, the original one has gone by itself. If a
        retry fails with no error line, a new attempt begins.
        """
        failed = self._failure.runs
        if not self._now.has_steps:
            return any(covers(run, each) for each in failed) and bool(signature(output))
        if any(repeats(run, each) for each in failed) and not signature(output):
            self._start_again(Ending.UNMOVED, call.id, call.time)
        return False

    def _is_remedy(self, run: Run, call: StoredCall) -> bool:
        """True if a command changes something, and so may be meant to fix the failure.

        Running the program at fault in other ways is only a probe, as is work in a scratch folder.
        """
        program = run.name.partition(" ")[0]
        is_at_fault = any(each.name.partition(" ")[0] == program for each in self._failure.runs)
        has_many_jobs = program in ("git", "docker") or is_runner(run.name)
        is_probe = re.match(r"(?:go|cargo|dotnet) run\b", run.name) or (
            run.purpose == Purpose.OTHER and is_at_fault and not has_many_jobs
        )
        is_scratch = self._is_scratch(f"{run.step.folder}/")
        return not (is_probe or is_scratch) and changes_something(run, call.command)

    def _is_scratch(self, path: str) -> bool:
        """True if a path is temporary or the agent's own, and outside the session's folder."""
        return bool(re.match(_SCRATCH, path)) and not path.startswith(f"{self._now.folder}/")

    def _remedy(self, run: Run, call: StoredCall) -> bool:
        """Record a command as part of the attempted fix. False if other work has begun."""
        words = run.step.words
        if run.name == "git stash":
            self._is_elsewhere = not {"pop", "apply", "list", "drop"} & set(words)
            if not any(each.name.startswith("git ") for each in self._failure.runs):
                return True
        elif run.name in ("git checkout", "git switch"):
            self._is_elsewhere = "--" not in words
        if not self._step(call):
            return False
        self._now.commands.append(" ".join([*words, *run.step.lasting_redirects]))
        return True

    def _step(self, call: StoredCall) -> bool:
        """Count a tool call as part of the attempted fix. False if other work has begun.

        A prompt or a commit begins other work, and no later result can be put down to the attempt.
        """
        if self._prompts or self._now.commits:
            return False
        if not self._now.has_steps:
            self._now.first = call.id, call.time
        self._passed.clear()
        self._now.passed = ""
        return True


def _gist(call: StoredCall) -> str:
    """Sum up a call's target in one line, such as the path that it read."""
    return tool_input.gist(call.arguments, "\0")
