"""Compares two runs of a command by their arguments, and tells if a run changes anything."""

import re
from enum import IntEnum
from itertools import pairwise

from mempalace.work.shell.outcomes import Run
from mempalace.work.shell.printed import TESTS_FAILED
from mempalace.work.shell.purposes import (
    CHECKS,
    Purpose,
    is_inline_script,
    is_query,
    unwrapped_words,
)

# Options that change only what is printed or how long it may take.
_HARMLESS = (
    r"(?:^| )(?:--?(?:timeout|count|tb|reporter|color)[= ]\S+|-[vqxs]+|--"
    r"|--(?:verbose|quiet|silent|no-color|no-header|nocapture))(?= |$)"
)
_PICKS_TESTS = r"(?:^| )(?:-run|-k|-t|--grep|--filter|--tests|--testNamePattern)[= ](\S+)"
_NAMES_TESTS_BARE = ("cargo ", "mise ")  # as in `cargo test cart::sums`
_TAKES_VALUE = r"-[pFj]|--(?:package|features|bin|target|profile|exclude|jobs|test-threads)"
_CHANGES_FILES = "rm rmdir mkdir cp mv ln touch chmod chown kill pkill killall export unset source"
_CHANGES_IN_GIT = "apply checkout cherry-pick clean merge mv pull rebase reset restore revert rm"


class Breadth(IntEnum):
    """How much of a project a check covers."""

    FILES = 0  # single tests or files
    FOLDERS = 1
    PROJECT = 2


class Arguments:
    """A run's arguments, sorted by what they mean, so that two runs can be compared.

    `paths` and `test_names` choose what a check covers. `wrappers` are the words that only start
    the program, and `others` are all the remaining words that matter.
    """

    def __init__(self, run: Run) -> None:
        words = [word.replace(" ", "_") for word in unwrapped_words(run.step)]
        self.wrappers = run.step.words[: len(run.step.words) - len(words)]
        line = re.sub(_HARMLESS, "", " ".join(words[1:]))
        is_check = run.purpose in CHECKS
        self.test_names = re.findall(_PICKS_TESTS, line) if is_check else []
        rest = re.sub(_PICKS_TESTS, "", line).split() if is_check else line.split()
        in_name = {"run", *run.name.split()}
        rest = [word for word in rest if word not in in_name]
        self.paths = [w for w in rest if is_check and re.match(r"[^-=]*[/.]", w) and "=" not in w]
        if run.purpose == Purpose.TEST and run.name.startswith(_NAMES_TESTS_BARE):
            self.test_names += [
                word
                for before, word in pairwise(["", *rest])
                if re.fullmatch(r"\w[\w:]*", word) and not re.fullmatch(_TAKES_VALUE, before)
            ]
        self.others = set(rest) - {*self.paths, *self.test_names}

    @property
    def breadth(self) -> Breadth:
        """How much the run covers: single tests or files, folders, or the whole project."""
        if self.test_names or any(re.search(r"\w\.\w+(?:$|::)", path) for path in self.paths):
            return Breadth.FILES
        return Breadth.FOLDERS if any(map(_as_prefix, self.paths)) else Breadth.PROJECT


def repeats(later: Run, earlier: Run) -> bool:
    """True if the later command is a rerun of the earlier, on the same files and tests or more."""
    if not covers(later, earlier):
        return False
    ours, theirs = Arguments(later), Arguments(earlier)
    return (ours.others, ours.wrappers) == (theirs.others, theirs.wrappers)


def covers(later: Run, earlier: Run) -> bool:
    """True if the later command runs the same program on all the earlier's files and tests.

    Unlike in `repeats`, their options and wrappers may differ.
    """
    folders = {run.step.folder.rpartition("/")[2] for run in (later, earlier)} - {""}
    if later.name != earlier.name or len(folders) > 1:
        return False
    ours, theirs = Arguments(later), Arguments(earlier)
    if ours.test_names and ours.test_names != theirs.test_names:
        return False
    roots = {_as_prefix(path) for path in ours.paths} or {""}
    targets = {_as_prefix(path) for path in theirs.paths} or {""}
    outermost = None
    for folder in sorted(roots | targets):  # each comes just before those below it
        if outermost is None or not folder.startswith(outermost):
            if folder not in roots:
                return False
            outermost = folder
    return True


def is_form_of(later: Run, failed: Run, follows_changes: bool) -> bool:
    """True if a step does a failed one's job in another way, as a rule with half of its operands.

    Tests that ran and failed are not mended by leaving them out, and another id, another file to
    read or `--help` makes another job.
    """
    if later.name != failed.name and failed.name not in later.step.text:
        return False
    words, others = set(failed.step.words), set(later.step.words)
    if failed.purpose == Purpose.TEST and re.search(TESTS_FAILED, failed.output):
        return covers(later, failed) and not follows_changes
    if follows_changes:
        return covers(later, failed) and any(word.startswith("--") for word in words - others)
    does_work = all(run.is_work or is_query(run.step) for run in (later, failed))
    ids = {word for word in words if word.isdecimal() and len(word) > 2}
    if (ids and ids.isdisjoint(others)) or not does_work:
        return False
    given = " ".join(word for word in failed.step.words[1:] if not word.startswith("-"))
    operands = set(re.findall(r"\w+", given)) - set(re.findall(r"\w+", failed.name))
    kept = operands.intersection(re.findall(r"\w+", later.step.text))
    return 2 * len(kept) >= len(operands) or (bool(kept) and others < words)


def _as_prefix(path: str) -> str:
    """Normalise a path so that it is a prefix of the paths below it.

    `./a/...` and `a` both give `a/`, and the whole project gives an empty string.
    """
    bare = path.replace("::", "/").removesuffix("...").removeprefix("./").rstrip("/")
    return "" if bare in ("", ".") else f"{bare}/"


def changes_something(run: Run, command: str) -> bool:
    """True if this step of a command changes files or state, so that it could fix an error.

    A check does so only with an option such as `--fix`.
    """
    words = run.step.words
    if run.purpose == Purpose.CHORE:
        is_scratch = re.match(r"(?:/private)?/tmp/", words[-1].strip("\"'"))
        return run.name in _CHANGES_FILES.split() and not is_scratch
    if run.purpose == Purpose.LOOK:
        return bool(run.step.lasting_redirects) or (
            run.name == "sed" and any(w[:2] == "-i" for w in words)
        )
    if run.purpose in (Purpose.TEST, Purpose.LINT, Purpose.TYPES, Purpose.BUILD):
        return bool(re.search(r"[:-](?:fix|write|update\w*)\b| -u\b", run.step.text))
    if is_inline_script(run.name):
        return bool(re.search(r"(?i)write| -\w*i", command))
    if run.name.startswith("git "):
        is_changing = run.name[4:] in (*_CHANGES_IN_GIT.split(), "stash", "submodule", "switch")
        return is_changing and not {"-b", "-c"} & set(words)
    is_dry = run.purpose == Purpose.FORMAT and {"-l", "-d", "--check"} & set(words)
    return not is_dry and run.name.partition(" ")[0] not in ("gh", "curl")
