"""Tells what a shell command did with git: what it staged, committed, undid or opened."""

import re
from itertools import dropwhile, pairwise, takewhile
from typing import NamedTuple

from mempalace.conversation.messages import CallOutcome
from mempalace.work.shell.syntax import SimpleCommand, is_assignment, simple_commands, unquoted

COMMITTING = ("commit", "cherry-pick", "revert", "merge")  # git's subcommands that make commits

_ONLY_MENTION = ("echo", "printf", "grep", "rg", "man")  # they do not run their arguments
_ONLY_ASKS = frozenset(("--dry-run", "--help", "-h"))
_OTHER_TOOLS = ("jj", "hg", "sl", "gt")
_COMMITS_IN_OTHER_TOOLS = ("commit", "new", "describe", "create", "modify")
_HINTS_AT_TAKING = r"commit|stash|restore|--hard|checkout|\b(?:jj|hg|sl|gt) "
_MESSAGE_OPTION = r"(?s)(?:-[a-z]*m|--message)=?(.*)"
_ALL_OPTION = r"(?:-[b-z]*a[a-z]*|--all)\b"

# What git and the forges print.
_LOG_LINE = r"(?m)^([0-9a-f]{7,64}) ((?:\(.*?\) )?(.*))"
_SUMMARY = r"(?m)^\[(detached HEAD|\S+)(?: \([^)\n]+\))? ([0-9a-f]{7,64})\] (.*)"
_FAILURE = (
    r"(?im)^(?:nothing (?:added )?to commit|no changes added|aborting|fatal:|husky - .*fail"
    r"|failed: git commit|error: (?!failed to push|src refspec))|\.{3}Failed$"
)
_PULL_REQUEST = r"https?://(?:(?!://)\S)+/(?:pull|merge_requests)/\d+"


class MadeCommit(NamedTuple):
    """A commit that a command made. A quiet commit may leave its sha or branch empty."""

    sha: str
    subject: str
    branch: str


class _GitCall(NamedTuple):
    """A command that runs git, with the arguments that follow its subcommand."""

    subcommand: str
    arguments: list[str]
    command: SimpleCommand


def commits_made(command: str, output: str, outcome: str) -> list[MadeCommit]:
    """List the commits that a command line made, read from git's output or the commit messages."""
    calls = [
        call
        for call in _git_calls(simple_commands(command))
        if call.subcommand in COMMITTING and _ONLY_ASKS.isdisjoint(call.arguments)
    ]
    if not calls or outcome == CallOutcome.REFUSED:
        return []
    summaries = re.findall(_SUMMARY, output)
    made = [MadeCommit(sha, subject.strip(), branch) for branch, sha, subject in summaries]
    attempts = [call for call in calls if call.subcommand == "commit"]
    if len(made) >= len(attempts) or re.search(_FAILURE, output):
        return made
    logged_shas: dict[str, str] = {}  # a `git log --oneline` after a commit shows its sha
    for sha, line, subject in reversed(re.findall(_LOG_LINE, output)):
        logged_shas[line.rstrip()] = logged_shas[subject.rstrip()] = sha
    counted = {commit.subject for commit in made}
    for call in attempts:
        subject = _commit_message(call).strip().partition("\n")[0]
        sha = logged_shas.get(subject, "") if subject else ""
        is_made = outcome == CallOutcome.PASSED or sha
        if is_made and subject not in counted and len(made) < len(attempts):
            made.append(MadeCommit(sha, subject, ""))
            counted.add(subject)
    return made


def pull_requests_opened(command: str, output: str) -> list[str]:
    """List the addresses of the pull requests that a command line opened with `gh` or `glab`."""
    urls = list(dict.fromkeys(re.findall(_PULL_REQUEST, output)))
    if not urls or "already exists" in output:
        return []
    is_opening = any(
        _arguments_to("gh", each)[:2] == ["pr", "create"]
        or _arguments_to("glab", each)[:2] == ["mr", "create"]
        for each in simple_commands(command)
    )
    return urls if is_opening else []


def added_paths(commands: list[SimpleCommand]) -> list[str]:
    """List the files, folders and patterns that these commands gave to `git add`."""
    adds = (call for call in _git_calls(commands) if call.subcommand in ("add", "stage"))
    words = (unquoted(word) for call in adds for word in call.arguments)
    return [word for word in words if word and not word.startswith("-")]


def commits_all(commands: list[SimpleCommand]) -> bool:
    """True if one of these commands is a `git commit -a`, which takes every changed file."""
    return any(
        re.match(_ALL_OPTION, option)
        for call in _git_calls(commands)
        if call.subcommand == "commit"
        for option in takewhile(lambda word: word.startswith("-"), call.arguments)
    )


def may_commit_or_discard(command: str) -> bool:
    """True if a command line may have committed, stashed or undone edits in the working tree.

    It errs towards yes: git counts behind any wrapper, and in a script that is handed to a shell.
    """
    if not re.search(_HINTS_AT_TAKING, command):  # spares a session's start most of the parsing
        return False
    commands = simple_commands(command)
    commands += [inner for each in commands for inner in simple_commands(each.shell_script)]
    for each in commands:
        words = [word.rpartition("/")[2] for word in each.words]
        if "git" in words and _takes_edits(each.words[words.index("git") + 1 :]):
            return True
        if any(a in _OTHER_TOOLS and b in _COMMITS_IN_OTHER_TOOLS for a, b in pairwise(words)):
            return True
    return False


def _takes_edits(arguments: list[str]) -> bool:
    """True if git's arguments ask for a commit, stash, restore, hard reset or file checkout."""
    for index, word in enumerate(arguments):
        following = arguments[index + 1 : index + 3]
        if word.startswith(("commit", "stash", "restore")):
            return True
        if word == "reset" and following[:1] == ["--hard"]:
            return True
        if word == "checkout" and any(each == "--" or each[0] == "." for each in following):
            return True
    return False


def _arguments_to(program: str, command: SimpleCommand) -> list[str]:
    """Return the arguments that a command gives to a program, or none if it runs another.

    The program may stand behind variables, and behind one wrapper such as `sudo`.
    """
    if program not in command.words:
        return []
    words = list(dropwhile(is_assignment, command.words))
    if words[0] == program:
        return words[1:]
    return words[2:] if words[1] == program and words[0] not in _ONLY_MENTION else []


def _git_calls(commands: list[SimpleCommand]) -> list[_GitCall]:
    """Pick the commands that run git, and find each one's subcommand behind git's own options."""
    calls = []
    for command in commands:
        words = iter(_arguments_to("git", command))
        for word in words:
            if word in ("-C", "-c"):
                next(words, None)
            elif not word.startswith("--"):
                calls.append(_GitCall(word, list(words), command))
    return calls


def _commit_message(call: _GitCall) -> str:
    """Return the message that a `git commit` was given with `-m` or in a here-document."""
    for word, following in pairwise([*call.arguments, ""]):
        if option := re.match(_MESSAGE_OPTION, word):
            return call.command.value_of(option[1] or following)
    is_from_file = any(word.startswith(("-F", "--file")) for word in call.arguments)
    return call.command.here_document if is_from_file else ""
