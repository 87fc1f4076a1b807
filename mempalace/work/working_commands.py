"""The commands that really passed in a project, with their near-duplicates folded."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from mempalace.conversation.tool_input import argument
from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.store.texts import drawer_id_of
from mempalace.work import command_queries
from mempalace.work.command_queries import Lookback, StoredCall
from mempalace.work.shell.arguments import Arguments
from mempalace.work.shell.outcomes import FAILED, PASSED, UNKNOWN, Run, judge, judged
from mempalace.work.shell.purposes import Purpose, is_inline_script, names_for

_CALLS = 300  # the latest with the words, that are read
_SESSIONS, _EACH, _IN_ALL = 12, 20, 80  # how far back a hook looks, in sessions and calls
_TRIES = 5  # runs of a command in which a hook looks for two passes
_LONGEST = 120  # characters of an argument
_STOP_WORDS = "a an are command do does for how i in is it my of our run the this to we with you"
_PURPOSE_WORDS = {
    **{purpose: purpose for purpose in (*Purpose.CHECKS, Purpose.INSTALL)},
    **dict.fromkeys(("typecheck", "typ"), Purpose.TYPES),
    "compil": Purpose.BUILD,
}


class Working(NamedTuple):
    """`time` and `drawer` are those of its last pass. `wing` is a row."""

    command: str
    purpose: str
    passes: int
    failures: int
    time: int
    drawer: str
    description: str
    wing: int


_DESCRIBED, _IN_ARGUMENTS, _IN_NAME = range(3)  # where the words were found


class _Call:
    """A call's steps. Its output is read only when an outcome is asked for."""

    def __init__(self, stored: StoredCall, folder: str) -> None:
        self.stored = stored
        self.folder = folder
        self._steps = judged(stored.command, UNKNOWN, "")
        self._is_judged = False
        self.runs = [run for run in self._steps if run.is_work and not is_inline_script(run.name)]

    @property
    def description(self) -> str:
        return argument(self.stored.arguments, "description")

    def outcome(self, run: Run) -> str:
        if not self._is_judged:
            judge(self._steps, self.stored.outcome, self.stored.output())
            self._is_judged = True
        return run.outcome

    def place(self, run: Run) -> str:
        """Where a `cd` had led, as seen from the session's folder."""
        place, folder = run.step.folder, self.folder
        return "" if place in (folder, ".") else place.removeprefix(f"{folder}/" if folder else "")

    def elsewhere(self, run: Run) -> str:
        """The folder in which it ran, if that is outside the project."""
        return place if (place := self.place(run)).startswith(("/", "..", "~", "$")) else ""

    def form(self, run: Run) -> str:
        """As one would type it, with long texts left out."""
        text = " ".join('"…"' if "\n" in w or len(w) > _LONGEST else w for w in run.step.words)
        place = f'"{place}"' if " " in (place := self.place(run)) else place
        return f"cd {place} && {text}" if place else text


Runs = list[tuple[_Call, Run]]  # the latest first


def wanted_words(query: str) -> list[str]:
    words = re.findall(r"[^\W_]+", query.lower().replace("type check", "typecheck"))
    return [word for word in words if word not in _STOP_WORDS.split()] or words[-1:]


def how(ledger: Ledger, lookback: Lookback, words: list[str]) -> list[Working]:
    """Those that have the words first, then those described with them; the most used first."""
    stems = [*map(_stem, words)]
    groups = [
        [word, *names_for(_PURPOSE_WORDS.get(stem, ""))]
        for word, stem in zip(words, stems, strict=True)
    ]
    families: dict[tuple[int, str, str], Runs] = {}
    nearness: dict[tuple[int, str, str], int] = {}
    for stored, folder, wing in command_queries.commands_with(ledger, groups, lookback, _CALLS):
        call = _Call(stored, folder)
        with SkippedOnError(f"the command in row {stored.id}"):
            for run, where in _matches(call, stems):
                key = wing, run.name, call.elsewhere(run)
                families.setdefault(key, []).append((call, run))
                nearness[key] = max(where, nearness.get(key, where))
    found = {key: told for key in families if (told := _told(ledger, families[key], key[0]))}
    if any(nearness[key] == _IN_NAME for key in found):  # then a check is no answer by chance
        is_purpose = all(stem in _PURPOSE_WORDS for stem in stems)
        found = {
            key: told
            for key, told in found.items()
            if nearness[key] == _IN_NAME or not (is_purpose or told.purpose in Purpose.CHECKS)
        }
    ranked = sorted(found, key=lambda key: (bool(key[2]), -nearness[key], -found[key].passes))
    return [found[key] for key in ranked]


def working_commands(ledger: Ledger, scope: Scope, wing: int) -> list[Working]:
    """For a hook: the most used test, lint, type check, build and format command of late.

    Each has passed twice. The counts are only of the few runs that were read.
    """
    recent = command_queries.recent_commands(ledger, Lookback(scope, wing), _SESSIONS, _EACH)
    uses: dict[str, dict[str, Runs]] = {purpose: {} for purpose in Purpose.CHECKS}
    for call in (_Call(*each) for each in islice(recent, _IN_ALL)):
        for run in call.runs:
            if run.purpose in uses and not call.elsewhere(run):
                uses[run.purpose].setdefault(run.name, []).append((call, run))
    found: list[Working] = []
    for families in uses.values():
        proven = map(_proven, sorted(families.values(), key=len, reverse=True)[:3])
        found += filter(None, [_told(ledger, next(filter(None, proven), []), wing)])
    return found


def _proven(family: Runs) -> Runs:
    """Its usual runs up to the second pass, or none. Runs of one file or test do not count."""
    forms = _forms(family)
    usual = [runs for runs in forms if Arguments(runs[0][1]).breadth]
    read: Runs = []
    for call, run in islice((each for runs in usual for each in runs), _TRIES):
        read.append((call, run))
        if sum(call.outcome(run) == PASSED for call, run in read) == 2:
            return read
    return []


def _forms(family: Runs) -> list[Runs]:
    """The runs of each form: the broadest first, and then the most used."""
    forms: dict[str, Runs] = {}
    for call, run in family:
        forms.setdefault(call.form(run), []).append((call, run))
    return sorted(forms.values(), key=lambda runs: (-Arguments(runs[0][1]).breadth, -len(runs)))


def _told(ledger: Ledger, family: Runs, wing: int) -> Working | None:
    if not (passes := [(call, run) for call, run in family if call.outcome(run) == PASSED]):
        return None
    with SkippedOnError(f"the command in row {family[0][0].stored.id}"):
        call, run = _forms(passes)[0][0]
        counts = len(passes), sum(run.outcome == FAILED for _, run in family)
        source = call.stored.time, drawer_id_of(ledger, call.stored.id)
        return Working(call.form(run), run.purpose, *counts, *source, call.description, wing)
    return None


def _matches(call: _Call, stems: list[str]) -> list[tuple[Run, int]]:
    """A description tells of a call's one step, or of those that are not routine."""
    for where in (_IN_NAME, _IN_ARGUMENTS):
        if found := [(run, where) for run in call.runs if _has(run, stems, where, "")]:
            return found
    runs = [run for run in call.runs if not call.runs[1:] or run.purpose == Purpose.OTHER]
    own = [run for run in runs if not run.name.startswith("git ")]  # it records other work
    return [(run, _DESCRIBED) for run in own if _has(run, stems, _DESCRIBED, call.description)]


def _has(run: Run, stems: list[str], where: int, description: str) -> bool:
    """A purpose is not looked for in arguments: `git add a_test.go` is no way to test."""
    named = _stems(f"{run.name} {description}")
    missing = [s for s in stems if s not in named and _PURPOSE_WORDS.get(s) != run.purpose]
    if not missing or where == _IN_NAME or any(stem in _PURPOSE_WORDS for stem in missing):
        return not missing
    is_git = run.name.startswith("git ")
    words = [word for word in run.step.words if " " not in word and (word[0] == "-" or not is_git)]
    return _stems(" ".join(words)).issuperset(missing)


@lru_cache(maxsize=512)
def _stems(text: str) -> set[str]:
    return {_stem(word) for word in re.findall(r"[^\W_]+", text.lower())}


def _stem(word: str) -> str:
    stem = re.sub(r"(?<=\w{3})(?:ations?|ings?|ers?|ed|es|e|s)$", "", word)
    return re.sub(r"([a-km-z])\1$", r"\1", stem)
