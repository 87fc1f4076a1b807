"""Reads the calls of git in a shell command: what they stage, commit or undo, and where."""

import re
from itertools import pairwise, takewhile
from typing import NamedTuple

from mempalace.work.shell.syntax import (
    SimpleCommand,
    all_commands,
    is_assignment,
    program_name,
    unquoted,
)

_ONLY_MENTION = ("echo", "printf", "grep", "rg", "man")  # they do not run their arguments
_NAMES_A_FOLDER = ("-C", "--git-dir", "--work-tree")
_NAMES_A_BRANCH = ("-b", "-B")
_MOST_WRAPPING = 6  # words before a program
_OTHER_TOOLS = ("jj", "hg", "sl", "gt")
_COMMITS_IN_OTHER_TOOLS = ("commit", "new", "describe", "create", "modify")
_HINTS_AT_TAKING = r"commit|stash|restore|--hard|checkout|\b(?:jj|hg|sl|gt) "
_MESSAGE_OPTION = r"(?s)(?:-[a-zA-Z]*?m|--message)=?(.*)"
_ALL_OPTION = r"(?:-[b-z]*a[a-z]*|--all)\b"


class GitCall(NamedTuple):
    """A command that runs git, with the folders that git's own options name."""

    subcommand: str
    arguments: list[str]
    command: SimpleCommand
    folders: list[str]

    @property
    def operands(self) -> list[str]:
        """The arguments that are not options, without their quotes."""
        words = map(unquoted, self.arguments)
        return [word for word in words if word and not word.startswith("-")]


def added_paths(commands: list[SimpleCommand]) -> list[str]:
    """List the files, folders and patterns that these commands gave to `git add`."""
    adds = (call for call in git_calls(commands) if call.subcommand in ("add", "stage"))
    return [path for call in adds for path in call.operands]


def worktree_named_by(call: GitCall) -> str:
    """Return the path of the worktree that a call of git adds or removes, or an empty string."""
    if call.subcommand != "worktree":
        return ""
    operands = call.operands
    for option, branch in pairwise(call.arguments):
        if option in _NAMES_A_BRANCH and unquoted(branch) in operands:
            operands.remove(unquoted(branch))
    if len(operands) < 2:
        return ""
    action, path = operands[:2]
    # `remove` also takes the last part of the path alone.
    return path if action == "add" or (action == "remove" and "/" in path) else ""


def branch_entered_by(call: GitCall, output: str) -> str:
    """Return the branch that a `git switch` or `git checkout` entered, or "" if that is unclear."""
    if not call.operands or not {"-t", "--track", "-d", "--detach"}.isdisjoint(call.arguments):
        return ""
    name = call.operands[0]
    # `checkout` takes files too. Git names a branch in quotation marks, in every language.
    is_told = re.search(rf"['\"«„“‘] ?{re.escape(name)} ?['\"»“”’]", output)
    is_branch = call.subcommand == "switch" or call.arguments[0] in _NAMES_A_BRANCH or is_told
    return name if is_branch and "$" not in name else ""


def commits_all(commands: list[SimpleCommand]) -> bool:
    """True if one of these commands is a `git commit -a`, which takes every changed file."""
    return any(
        re.match(_ALL_OPTION, option)
        for call in git_calls(commands)
        if call.subcommand == "commit"
        for option in takewhile(lambda word: word.startswith("-"), call.arguments)
    )


def may_commit_or_discard(command: str) -> bool:
    """True if a command line may have committed, stashed or undone edits in the working tree.

    It errs towards yes: git counts behind any wrapper, and in a script that is handed to a shell.
    """
    if not re.search(_HINTS_AT_TAKING, command):  # spares a session's start most of the parsing
        return False
    for each in all_commands(command):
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


def arguments_to(program: str, command: SimpleCommand) -> list[str]:
    """Return the arguments that a command gives to a program, or none if it runs another.

    The program may be given by its path, and stand behind variables and wrappers such as `sudo`.
    """
    words = [word for word in command.words if not is_assignment(word)]
    if not words or words[0] in _ONLY_MENTION:
        return []
    for word in words[:_MOST_WRAPPING]:
        if program_name(word) == program:
            return command.words[command.words.index(word) + 1 :]
    return []


def git_calls(commands: list[SimpleCommand]) -> list[GitCall]:
    """Pick the commands that run git, and find each one's subcommand behind git's own options."""
    calls = []
    for command in commands:
        words, folders = iter(arguments_to("git", command)), []
        for word in words:
            option, _, value = word.partition("=")
            if option in _NAMES_A_FOLDER:
                folders.append(re.sub(r"/?\.git/?$", "", unquoted(value or next(words, ""))))
            elif word == "-c":
                next(words, None)
            elif not word.startswith("-"):
                calls.append(GitCall(word, list(words), command, folders))
    return calls


def commit_message(call: GitCall) -> str:
    """Return the message that a call of git was given with `-m` or in a here-document."""
    for word, following in pairwise([*call.arguments, ""]):
        if option := re.match(_MESSAGE_OPTION, word):
            return call.command.value_of(option[1] or following)
    is_from_file = any(word.startswith(("-F", "--file")) for word in call.arguments)
    return call.command.here_document if is_from_file else ""
