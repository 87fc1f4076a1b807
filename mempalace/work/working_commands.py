"""Finds the commands that really passed in a project, and folds their near-duplicates together."""

import re
from enum import IntEnum
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from mempalace.conversation.tool_input import argument
from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import Ledger
from mempalace.store.texts import drawer_id_of
from mempalace.work import command_queries
from mempalace.work.command_queries import LocatedCall, Lookback
from mempalace.work.shell.arguments import Arguments, Breadth
from mempalace.work.shell.outcomes import FAILED, PASSED, UNKNOWN, Run, judge_command, judge_runs
from mempalace.work.shell.purposes import CHECKS, Purpose, is_inline_script, names_for

_CALLS = 300  # how many of the latest matching calls `how` reads
# How far back a hook looks.
_SESSIONS = 12
_CALLS_PER_SESSION = 20
_CALLS_IN_ALL = 80
_TRIES = 5  # runs of a command in which a hook looks for two passes
_LONGEST_ARGUMENT = 120  # characters
_STOP_WORDS = "a an are command do does for how i in is it my of our run the this to we with you"
_PURPOSE_WORDS = {
    **{purpose.value: purpose for purpose in (*CHECKS, Purpose.INSTALL)},
    **dict.fromkeys(("typecheck", "typ"), Purpose.TYPES),
    "compil": Purpose.BUILD,
}


class CommandSummary(NamedTuple):
    """A command that has passed, with its counts, and the time and drawer of its last pass."""

    command: str
    purpose: str
    passes: int
    failures: int
    time: int
    drawer: str
    description: str
    wing: int


class _Match(IntEnum):
    """Where in a call the query's words were found. A higher value is a better match."""

    DESCRIPTION = 0
    ARGUMENTS = 1
    NAME = 2


class _Call:
    """A shell call, split into steps. Its output is read only when an outcome is asked for."""

    def __init__(self, located: LocatedCall) -> None:
        self.stored = located.call
        self.folder = located.folder
        self._steps = judge_command(self.stored.command, UNKNOWN, "")
        self._is_judged = False
        self.runs = [run for run in self._steps if run.is_work and not is_inline_script(run.name)]

    @property
    def description(self) -> str:
        """What the agent said that the call is for."""
        return argument(self.stored.arguments, "description")

    def outcome(self, run: Run) -> str:
        """Return whether a step of this shell call passed, reading the output on first use."""
        if not self._is_judged:
            judge_runs(self._steps, self.stored.outcome, self.stored.output())
            self._is_judged = True
        return run.outcome

    def relative_folder(self, run: Run) -> str:
        """Return the folder that a step ran in after a `cd`, relative to the session's folder."""
        if run.step.folder in (self.folder, "."):
            return ""
        return run.step.folder.removeprefix(f"{self.folder}/" if self.folder else "")

    def outside_folder(self, run: Run) -> str:
        """Return a step's folder if that is outside the project, or else an empty string."""
        folder = self.relative_folder(run)
        return folder if folder.startswith(("/", "..", "~", "$")) else ""

    def form(self, run: Run) -> str:
        """Format a step as a command to type, with its `cd`, and with long arguments left out."""
        text = " ".join(
            '"…"' if "\n" in word or len(word) > _LONGEST_ARGUMENT else word
            for word in run.step.words
        )
        folder = self.relative_folder(run)
        if " " in folder:
            folder = f'"{folder}"'
        return f"cd {folder} && {text}" if folder else text


class _Use(NamedTuple):
    """One run of a command, with the call that it was a step of. Lists have the latest first."""

    call: _Call
    run: Run

    @property
    def has_passed(self) -> bool:
        """True if this run of the command passed."""
        return self.call.outcome(self.run) == PASSED


class _Family(NamedTuple):
    """What the runs of one command have in common, whatever their arguments."""

    wing: int
    name: str
    outside_folder: str


def wanted_words(query: str) -> list[str]:
    """Split a query into words and drop stop words, but keep the last if all are stop words."""
    words = re.findall(r"[^\W_]+", query.lower().replace("type check", "typecheck"))
    return [word for word in words if word not in _STOP_WORDS.split()] or words[-1:]


def how(ledger: Ledger, lookback: Lookback, words: list[str]) -> list[CommandSummary]:
    """Find the shell commands that have passed and that match a query's words.

    Matches in a command's name rank above those in its arguments or description, and then the most
    used command leads.
    """
    stems = list(map(_stem, words))
    groups = [
        [word, *names_for(_PURPOSE_WORDS[stem])] if stem in _PURPOSE_WORDS else [word]
        for word, stem in zip(words, stems, strict=True)
    ]
    uses: dict[_Family, list[_Use]] = {}
    best_match: dict[_Family, _Match] = {}
    for located in command_queries.commands_with(ledger, groups, lookback, _CALLS):
        call = _Call(located)
        with SkippedOnError(f"the command in row {call.stored.id}"):
            for run, match in _matching_runs(call, stems).items():
                family = _Family(located.wing, run.name, call.outside_folder(run))
                uses.setdefault(family, []).append(_Use(call, run))
                best_match[family] = max(match, best_match.get(family, match))
    found = {key: summary for key in uses if (summary := _summarise(ledger, uses[key], key.wing))}
    # Once a command is named by the words, a check that only happens to have them is no answer.
    if any(best_match[key] == _Match.NAME for key in found):
        is_purpose = all(stem in _PURPOSE_WORDS for stem in stems)
        found = {
            key: summary
            for key, summary in found.items()
            if best_match[key] == _Match.NAME or not (is_purpose or summary.purpose in CHECKS)
        }
    ranked = sorted(
        found, key=lambda key: (bool(key.outside_folder), -best_match[key], -found[key].passes)
    )
    return [found[key] for key in ranked]


def working_commands(ledger: Ledger, lookback: Lookback) -> list[CommandSummary]:
    """Find a wing's most used recent command for testing, linting, types, building and formatting.

    Each has passed twice. Hooks call this, so the counts are only of the few runs that were read.
    """
    recent = command_queries.recent_commands(ledger, lookback, _SESSIONS, _CALLS_PER_SESSION)
    uses: dict[Purpose, dict[str, list[_Use]]] = {purpose: {} for purpose in CHECKS}
    for call in map(_Call, islice(recent, _CALLS_IN_ALL)):
        for run in call.runs:
            if run.purpose in uses and not call.outside_folder(run):
                uses[run.purpose].setdefault(run.name, []).append(_Use(call, run))
    found = []
    for by_name in uses.values():
        most_used = sorted(by_name.values(), key=len, reverse=True)[:3]
        proven = next(filter(None, map(_up_to_second_pass, most_used)), [])
        if summary := _summarise(ledger, proven, lookback.wing or 0):
            found.append(summary)
    return found


def _up_to_second_pass(uses: list[_Use]) -> list[_Use]:
    """Collect a command's runs, broadest first, until two have passed; empty if two have not.

    Only a few runs are read, and runs of a single file or test do not count.
    """
    usual = [form for form in _group_by_form(uses) if _breadth(form) != Breadth.FILES]
    read = []
    for use in islice(chain.from_iterable(usual), _TRIES):
        read.append(use)
        if sum(each.has_passed for each in read) == 2:
            return read
    return []


def _group_by_form(uses: list[_Use]) -> list[list[_Use]]:
    """Group a command's runs by their exact text, ordered by widest coverage and then most use."""
    forms: dict[str, list[_Use]] = {}
    for use in uses:
        forms.setdefault(use.call.form(use.run), []).append(use)
    return sorted(forms.values(), key=lambda form: (-_breadth(form), -len(form)))


def _breadth(form: list[_Use]) -> Breadth:
    """Return whether identical runs of a command cover files, folders or the whole project."""
    return Arguments(form[0].run).breadth


def _summarise(ledger: Ledger, uses: list[_Use], wing: int) -> CommandSummary | None:
    """Summarise a command's runs as its usual text and its counts; None if it never passed."""
    if not (passes := [use for use in uses if use.has_passed]):
        return None
    with SkippedOnError(f"the command in row {uses[0].call.stored.id}"):
        call, run = _group_by_form(passes)[0][0]
        return CommandSummary(
            command=call.form(run),
            purpose=run.purpose.value,
            passes=len(passes),
            failures=sum(use.run.outcome == FAILED for use in uses),
            time=call.stored.time,
            drawer=drawer_id_of(ledger, call.stored.id),
            description=call.description,
            wing=wing,
        )
    return None


def _matching_runs(call: _Call, stems: list[str]) -> dict[Run, _Match]:
    """Find a shell call's steps that match a query by name, else arguments, else description.

    A description applies to a call's only step, or else to its steps of no known purpose.
    """
    for match in (_Match.NAME, _Match.ARGUMENTS):
        if found := {run: match for run in call.runs if _has_stems(run, stems, match, "")}:
            return found
    return {
        run: _Match.DESCRIPTION
        for run in call.runs
        if (len(call.runs) == 1 or run.purpose == Purpose.OTHER)
        and not run.name.startswith("git ")  # its description tells of the work that it records
        and _has_stems(run, stems, _Match.DESCRIPTION, call.description)
    }


def _has_stems(run: Run, stems: list[str], match: _Match, description: str) -> bool:
    """True if each word stem of a query is in a step's name, purpose, description or arguments.

    Arguments do not count for `_Match.NAME`, nor for a word that names a purpose: `git add
    a_test.go` is no way to test.
    """
    named = _stems(f"{run.name} {description}")
    missing = [s for s in stems if s not in named and _PURPOSE_WORDS.get(s) != run.purpose]
    if not missing or match == _Match.NAME or any(stem in _PURPOSE_WORDS for stem in missing):
        return not missing
    is_git = run.name.startswith("git ")
    words = [word for word in run.step.words if " " not in word and (word[0] == "-" or not is_git)]
    return _stems(" ".join(words)).issuperset(missing)


@lru_cache(maxsize=512)
def _stems(text: str) -> set[str]:
    """Return the stems of all the words in a text."""
    return {_stem(word) for word in re.findall(r"[^\W_]+", text.lower())}


def _stem(word: str) -> str:
    """Cut a word's English ending off, so that `running` and `runs` both give `run`."""
    stem = re.sub(r"(?<=\w{3})(?:ations?|ings?|ers?|ed|es|e|s)$", "", word)
    return re.sub(r"([a-km-z])\1$", r"\1", stem)
