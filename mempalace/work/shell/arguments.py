"""Whether one run of a command did all that another did, and whether a step changes anything."""

from __future__ import annotations

import re

from mempalace.work.shell.outcomes import Run
from mempalace.work.shell.purposes import Purpose, is_inline_script, own_words

# Options that change only what is printed or how long it may take.
_HARMLESS = (
    r"(?:^| )(?:--?(?:timeout|count|tb|reporter|color)[= ]\S+|-[vqxs]+|--"
    r"|--(?:verbose|quiet|silent|no-color|no-header|nocapture))(?= |$)"
)
_PICKS_TESTS = r"(?:^| )(?:-run|-k|-t|--grep|--filter|--tests|--testNamePattern)[= ](\S+)"
_CHANGES_FILES = "rm rmdir mkdir cp mv ln touch chmod chown kill pkill killall export unset source"
_CHANGES_IN_GIT = "apply checkout cherry-pick clean merge mv pull rebase reset restore revert rm"


class Arguments:
    """`paths` and `names` choose what a check covers. `others` are all the rest that matters."""

    def __init__(self, run: Run) -> None:
        words = [word.replace(" ", "_") for word in own_words(run.step)]
        self.starters = run.step.words[: len(run.step.words) - len(words)]
        line = re.sub(_HARMLESS, "", " ".join(words[1:]))
        is_check = run.purpose in Purpose.CHECKS
        self.names = re.findall(_PICKS_TESTS, line) if is_check else []
        rest = re.sub(_PICKS_TESTS, "", line).split() if is_check else line.split()
        named = {"run", *run.name.split()}
        rest = [word for word in rest if word not in named]
        self.paths = [w for w in rest if is_check and re.match(r"[^-=]*[/.]", w) and "=" not in w]
        self.others = set(rest) - set(self.paths)

    @property
    def breadth(self) -> int:
        """0 if it names single tests or files, 1 if folders, and 2 for the whole project."""
        if self.names or any(re.search(r"\w\.\w+(?:$|::)", path) for path in self.paths):
            return 0
        return 1 if any(map(_folder, self.paths)) else 2


def repeats(later: Run, earlier: Run) -> bool:
    """Whether it is the same command, on the same files and tests or on more."""
    if not stands_in_for(later, earlier):
        return False
    ours, theirs = Arguments(later), Arguments(earlier)
    return (ours.others, ours.starters) == (theirs.others, theirs.starters)


def stands_in_for(later: Run, earlier: Run) -> bool:
    """As `repeats`, but its options, and what starts it, may differ."""
    folders = {run.step.folder.rpartition("/")[2] for run in (later, earlier)} - {""}
    if later.name != earlier.name or len(folders) > 1:
        return False
    ours, theirs = Arguments(later), Arguments(earlier)
    if ours.names and ours.names != theirs.names:
        return False
    roots = {_folder(path) for path in ours.paths} or {""}
    targets = {_folder(path) for path in theirs.paths} or {""}
    outermost = None
    for folder in sorted(roots | targets):  # each comes just before those below it
        if outermost is None or not folder.startswith(outermost):
            if folder not in roots:
                return False
            outermost = folder
    return True


def _folder(path: str) -> str:
    """`./a/...` and `a` both give `a/`, and the whole project gives nothing."""
    bare = path.replace("::", "/").removesuffix("...").removeprefix("./").rstrip("/")
    return "" if bare in ("", ".") else f"{bare}/"


def changes_something(run: Run, command: str) -> bool:
    """Whether this step of a command could have put an error right. A check cannot."""
    words = run.step.words
    if run.purpose == Purpose.CHORE:
        is_scratch = re.match(r"(?:/private)?/tmp/", words[-1].strip("\"'"))
        return run.name in _CHANGES_FILES.split() and not is_scratch
    if run.purpose == Purpose.LOOK:
        return bool(written_by(run)) or (run.name == "sed" and any(w[:2] == "-i" for w in words))
    if run.purpose in (Purpose.TEST, Purpose.LINT, Purpose.TYPES, Purpose.BUILD):
        return bool(re.search(r"[:-](?:fix|write|update\w*)\b| -u\b", run.step.text))
    if is_inline_script(run.name):
        return bool(re.search(r"(?i)write| -\w*i", command))
    if run.name.startswith("git "):
        is_changing = run.name[4:] in (*_CHANGES_IN_GIT.split(), "stash", "submodule", "switch")
        return is_changing and not {"-b", "-c"} & set(words)
    is_dry = run.purpose == Purpose.FORMAT and {"-l", "-d", "--check"} & set(words)
    return not is_dry and run.name.partition(" ")[0] not in ("gh", "curl")


def written_by(run: Run) -> list[str]:
    """Its redirections to files that last."""
    return [each for each in run.step.redirects if re.match(r">>?(?![&>]|/dev/|\S*/tmp/)", each)]
