"""Finds the commits that a shell command made. Each needs git's confirmation.

An exit code of 0 is none if a pipe or a wrapper gave it. Git's errors are translated, so they are
never looked for. The lines that are looked for read the same in every language.
"""

import re
from collections import Counter
from enum import StrEnum
from typing import NamedTuple

from mempalace.conversation.messages import CallOutcome
from mempalace.work.shell.folders import folder_of
from mempalace.work.shell.git_commands import GitCall, branch_entered_by, commit_message, git_calls
from mempalace.work.shell.outcomes import Run, judge_command
from mempalace.work.shell.pipes import shows_end
from mempalace.work.shell.printed import LEFT_RUNNING, own_output, plain_output
from mempalace.work.shell.purposes import Purpose
from mempalace.work.shell.syntax import all_commands, is_assignment, is_expanded, program_name

_COPYING = ("cherry-pick", "rebase")
_COMMITTING = ("commit", "revert", "merge", *_COPYING)
_TAKES_A_MESSAGE = ("stash", "tag", "notes", "log", "show", "branch", "worktree", "remote")
_PRINTS_CHANGES = ("diff", "show", "log", "pull", "merge", "stash", "apply", "revert", *_COPYING)
_ONLY_ASKS = ("--dry-run", "--short", "--long", "--porcelain", "--help", "-h")
_QUIET = r"-[a-zA-Z]*q[a-zA-Z]*|--quiet"
_MOST_COMMITS = 1_000
_WHOLE_OUTPUT = 1 << 22  # characters at each end
_SWITCHES_OUTPUT = 10_000  # characters in which a switch of branches is looked for

# As in `[main 1a2b3c4] Subject`. A remark on a first commit may follow the branch.
_SUMMARY = r"(?m)^\[([^\]\n(（]{1,250}?)(?: ?[(（][^\]\n]{1,40})? ([0-9a-f]{4,64})\] (.*)"
_DETACHED_IN_CHINESE = "分离头指针"  # in other languages it has a space, which no branch can
_CHANGES = (
    r"(?m)^ (?:\d+ files? changed(?:, \d|$)|(?:create mode|delete mode|mode change) \d{6} "
    r"|(?:rename|copy|rewrite) .* \(\d+%\)$)"
)
_DIFFSTAT = r"(?m)^ \S.* \| +(?:\d|Bin )"  # `--stat` has these above the count, and a commit none
_MERGED = "Merge made by the '"
_LOG_LINE = r"(?m)^(?:\* )?([0-9a-f]{7,64}) ((?:\(.*?\) )?(.*))"
_PUSHED = r"(?m)^[ +]*[0-9a-f]{7,64}\.{2,3}([0-9a-f]{7,64}) +\S+ -> "
_RTK_SUMMARY = r"(?m)^ok(?: ✓)?(?: ([0-9a-f]{7,64}))?$"  # which that wrapper prints in git's place


class Rewrite(StrEnum):
    """How a commit was made from an earlier one."""

    NONE = ""
    AMEND = "amend"
    COPY = "copy"  # with the same subject


class MadeCommit(NamedTuple):
    """A commit that a command made. Its sha or branch is empty if git did not print it.

    `folder` is where `cd` and git's options led, from where the command began.
    """

    sha: str
    subject: str
    branch: str
    folder: str
    rewrite: str


class _Attempt:
    """A call of git that may have made a commit, with the step of the command line that it is.

    `branch` is the one that the line had switched to, if any.
    """

    def __init__(self, call: GitCall, run: Run | None, folder: str, branch: str) -> None:
        self.call = call
        self.run = run
        self.folder = folder
        self.branch = branch
        self.subject = commit_message(call).strip().partition("\n")[0].strip()
        self.is_confirmed = False
        self.is_quiet = any(re.fullmatch(_QUIET, word) for word in call.arguments)
        program = next(word for word in call.command.words if not is_assignment(word))
        self.is_wrapped = program_name(program) != "git"  # a wrapper may lose output or exit code

    def confirmed(self, sha: str, subject: str, branch: str = "") -> MadeCommit:
        """Note that this call made a commit, and describe that."""
        self.is_confirmed = True
        rewrite = Rewrite.COPY if self.call.subcommand in _COPYING else Rewrite.NONE
        if "--amend" in self.call.arguments:
            keeps_subject = subject and not self.subject and "--no-edit" in self.call.arguments
            rewrite = Rewrite.COPY if keeps_subject else Rewrite.AMEND
        return MadeCommit(sha, subject, branch or self.branch, self.folder, rewrite)

    @property
    def may_make_others(self) -> bool:
        """True if this call can make several commits, or one whose subject cannot be foreseen."""
        return not self.subject or is_expanded(self.subject)

    @property
    def has_passed(self) -> bool:
        """True if git's own exit code is known to have been 0."""
        return bool(self.run and self.run.outcome == CallOutcome.PASSED) and not self.is_wrapped

    @property
    def would_show_summary(self) -> bool:
        """True if at least the end of git's summary would be in the output, had it committed."""
        if self.run is None or self.is_quiet or self.is_wrapped:
            return False
        return shows_end(self.run.step)

    def may_be_reworded_as(self, subject: str) -> bool:
        """True if this call may have made a commit with this subject, once a hook edited it."""
        asked, found = (set(re.findall(r"\w+", text.lower())) for text in (self.subject, subject))
        return self.may_make_others or self.has_passed or 2 * len(asked & found) >= len(asked)

    def has_passed_silently(self, is_line_silent: bool) -> bool:
        """True if git's summary was not meant to be seen, and git is known to have succeeded.

        Its exit code shows that, and so does the silence of a quiet commit, since a failure speaks.
        """
        if self.run is None:  # it is behind a pipe, or was given a variable's text
            return self.is_quiet and is_line_silent
        step = self.run.step
        is_hidden = step.hides_output or bool(step.filters)
        if self.has_passed:
            was_left_running = re.search(LEFT_RUNNING, self.run.output.partition("\n")[0])
            return self.is_quiet or is_hidden or bool(was_left_running)
        return self.is_quiet and is_line_silent and not is_hidden and not step.may_be_skipped


def may_commit(command: str) -> bool:
    """Tell quickly if a command line is worth parsing for commits."""
    return "git" in command and any(word in command for word in (*_COMMITTING, " -m", " -am"))


def commits_made(command: str, output: str, outcome: str) -> list[MadeCommit]:
    """List the commits that a command line made, going by its output and its exit code."""
    calls = git_calls(all_commands(command))
    if not any(map(_can_commit, calls)):
        return []
    runs = judge_command(command, outcome, output)
    may_skip = any(run.purpose == Purpose.LOOK for run in runs)  # `[ -f x ]` fails silently
    is_silent = outcome == CallOutcome.PASSED and not may_skip and not own_output(output)
    output = plain_output(output, _WHOLE_OUTPUT)
    attempts = _attempts_among(calls, runs, output[:_SWITCHES_OUTPUT])
    made = _summarised(attempts, output) + _merged(attempts, output)
    return made + _unsummarised(attempts, calls, output, outcome, is_silent)


def _attempts_among(calls: list[GitCall], runs: list[Run], output: str) -> list[_Attempt]:
    """Pick the calls of git that can commit, each with its folder and the branch entered there."""
    attempts = []
    branches: dict[str, str] = {}
    for call in calls:
        is_switch = call.subcommand in ("switch", "checkout")
        if not (is_switch or _can_commit(call)):
            continue
        run = _take_run(runs, call)
        folder = folder_of(run.step if run else None, call.folders)
        if is_switch:
            has_passed = run and run.outcome == CallOutcome.PASSED
            branches[folder] = branch_entered_by(call, output) if has_passed else ""
        else:
            attempts.append(_Attempt(call, run, folder, branches.get(folder, "")))
    return attempts


def _can_commit(call: GitCall) -> bool:
    """True if a call of git can make a commit. One with a message may be an alias of `commit`."""
    if any(word in _ONLY_ASKS for word in call.arguments):
        return False
    is_alias = call.subcommand not in _TAKES_A_MESSAGE and bool(commit_message(call))
    return call.subcommand in _COMMITTING or is_alias


def _take_run(runs: list[Run], call: GitCall) -> Run | None:
    """Remove from a command line's steps the first that is this call of git, and return it."""
    for index, run in enumerate(runs):
        if run.step.words == call.command.words:
            return runs.pop(index)
    return None


def _summarised(attempts: list[_Attempt], output: str) -> list[MadeCommit]:
    """List the commits of which git printed a summary, each credited to the call that fits it.

    A summary that fits no call is left out: a git hook's tests may print such lines too.
    """
    summaries = {
        sha: (branch, subject.strip())
        for branch, sha, subject in re.findall(_SUMMARY, output)[:_MOST_COMMITS]
    }
    subjects = {subject for _, subject in summaries.values()}
    made = []
    for sha, (branch, subject) in summaries.items():
        waiting = [each for each in attempts if not each.is_confirmed]
        unmatched = [each for each in waiting if each.subject not in subjects]
        fitting = (
            [each for each in waiting + attempts if each.subject == subject]
            or [each for each in unmatched if each.may_be_reworded_as(subject)]
            or [each for each in attempts if each.may_make_others]
        )
        if " " in branch or branch == _DETACHED_IN_CHINESE:
            branch = "detached HEAD"
        if fitting:
            likeliest = min(fitting, key=lambda each: each.call.subcommand in ("merge", "rebase"))
            made.append(likeliest.confirmed(sha, subject, branch))
    return made


def _merged(attempts: list[_Attempt], output: str) -> list[MadeCommit]:
    """List the merge commits that git reported, which it does without their sha or subject."""
    merges = [each for each in attempts if each.call.subcommand == "merge"]
    return [
        each.confirmed("", each.subject or f"Merge {' '.join(each.call.operands)}".strip())
        for each in merges[: output.count(_MERGED)]
    ]


def _unsummarised(
    attempts: list[_Attempt], calls: list[GitCall], output: str, outcome: str, is_silent: bool
) -> list[MadeCommit]:
    """List the commits whose summary is missing, but which something else confirms.

    That is git's own exit code, its count of the changed files, or a log that has the subject.
    """
    commits = [each for each in attempts if each.call.subcommand == "commit"]
    has_one_log = sum(call.subcommand == "log" for call in calls) <= 1
    logged = _new_in_logs(output, len(attempts) if has_one_log else _MOST_COMMITS)
    has_changes = bool(re.search(_CHANGES, output))
    is_count_its_own = not (
        any(call.subcommand in _PRINTS_CHANGES for call in calls)
        or re.search(_SUMMARY, output)
        or re.search(_DIFFSTAT, output)
    )
    made = []
    for each in commits:
        sha = logged.get(each.subject, "") if each.call is not calls[-1] else ""
        # An older commit may have the same subject, and one that was to be amended always has.
        is_refused = each.would_show_summary and outcome != CallOutcome.UNKNOWN and not has_changes
        is_logged = sha and not is_refused and "--amend" not in each.call.arguments
        wrapped = re.findall(_RTK_SUMMARY, output) if "rtk" in each.call.command.words else []
        is_shown = len(commits) == 1 and ((has_changes and is_count_its_own) or wrapped)
        if (is_shown or is_logged or each.has_passed_silently(is_silent)) and not each.is_confirmed:
            pushed = re.findall(_PUSHED, output) if each is commits[-1] else []
            shown = [*filter(None, wrapped)] or pushed
            made.append(each.confirmed(sha or (shown[0] if len(shown) == 1 else ""), each.subject))
    return made


def _new_in_logs(output: str, depth: int) -> dict[str, str]:
    """Map the subjects of the first `depth` commits in an output's one-line logs to their shas.

    A commit that is there twice is left out: one of the logs may be from before the command.
    """
    entries = re.findall(_LOG_LINE, output)
    times = Counter(sha for sha, _, _ in entries)
    shas: dict[str, str] = {}
    for sha, with_branches, subject in reversed(entries[:depth]):
        if times[sha] == 1:
            shas[with_branches.rstrip()] = shas[subject.rstrip()] = sha
    shas.pop("", None)
    return shas
