"""Finds the pull requests and tickets that a command or an MCP call opened."""

import re
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

from mempalace.conversation.tool_input import argument, as_text, command_of
from mempalace.work.shell.folders import folder_of
from mempalace.work.shell.git_commands import arguments_to
from mempalace.work.shell.pipes import shows_end
from mempalace.work.shell.printed import plain_output
from mempalace.work.shell.purposes import Purpose, describe
from mempalace.work.shell.syntax import (
    SimpleCommand,
    Step,
    all_commands,
    program_name,
    steps_of,
    unquoted,
)

_HOST = r"https?://(?:(?!://)[^\s\"'<>()\\]){1,300}?"
_FORGES = ("gh", "glab", "tea")
_KEY = r'"(?:key|identifier)": ?"([A-Z][A-Z\d]+-\d+)"'  # as Jira and Linear name a ticket
_PROSE = r'"(?:body|description)": ?"(?:[^"\\]++|\\.)*+"'  # which may mention other items
_EXISTS = "already exists"  # in the forges' refusal, which has the address of the old item
_API_PATH = r"(?:^|/)(?:repos/[^/]+/[^/]+|projects/[^/]+)/(pulls|merge_requests|issues)/?$"
_API_FIELDS = ("-f", "-F", "--field", "--raw-field", "--input")


class ItemKind(Enum):
    """What was opened. The value is the pattern of its address."""

    PULL_REQUEST = rf"{_HOST}/(?:pulls?|merge_requests|pull-?requests?)/\d+(?![\w/#])"
    TICKET = rf"{_HOST}/(?:(?:issues|work_items)/\d+(?![\w/#])|(?:issue|browse)/[A-Z][A-Z\d]*-\d+)"


# What the forges' commands, paths and tools call each kind.
_NOUNS = {
    **dict.fromkeys(("pr", "mr", "pulls", "pullrequest", "mergerequest"), ItemKind.PULL_REQUEST),
    **dict.fromkeys(("issue", "issues", "ticket", "workitem"), ItemKind.TICKET),
    "merge_requests": ItemKind.PULL_REQUEST,
}


class OpenedItem(NamedTuple):
    """A pull request or a ticket, by its address or key. `folder` is where a `cd` had led."""

    kind: ItemKind
    name: str
    folder: str = ""


def may_open(command: str) -> bool:
    """Tell quickly if a command line is worth parsing for pull requests and tickets."""
    return any(word in command for word in ("create", " new", " api "))


def opened_by_command(command: str, output: str) -> list[OpenedItem]:
    """List the pull requests and tickets that a command line opened, going by its output."""
    commands = all_commands(command)
    openers = [(each, kind) for each in commands if (kind := _kind_opened_by(each))]
    steps = steps_of(command) if openers else []
    found = []
    for kind in {kind: None for _, kind in openers}:
        own = [each for each, its_kind in openers if its_kind == kind]
        folder = folder_of(next((step for step in steps if step.words == own[0].words), None))
        urls = _opened_urls(kind, own, commands, steps, plain_output(output, len(output)))
        found += [OpenedItem(kind, url, folder) for url in urls if url not in command]
    return found


def _kind_opened_by(command: SimpleCommand) -> ItemKind | None:
    """Tell what one command opens, if anything."""
    if any("merge_request.create" in word for word in arguments_to("git", command)):
        return ItemKind.PULL_REQUEST
    words = _forge_arguments(command)
    if {"--dry-run", "--web", "--help"} & set(words):
        return None
    if words[1:2] in (["create"], ["new"]):
        return _NOUNS.get(words[0])
    line = " ".join(words)
    is_post = re.search(r"(?i)(?:-X|--method)[ =]?POST\b", line) or (
        any(word in _API_FIELDS for word in words) and not re.search("-X|--method", line)
    )
    paths = [found for word in words if (found := re.search(_API_PATH, word))]
    return _NOUNS[paths[0][1]] if words[:1] == ["api"] and is_post and paths else None


def title_given(arguments: object) -> str:
    """Return the title that a shell command or an MCP call gave to a pull request, or ""."""
    for command in all_commands(command_of(arguments)):
        if _kind_opened_by(command) == ItemKind.PULL_REQUEST:
            for option, value in pairwise(command.words):
                if option in ("--title", "-t") and "$" not in value:
                    return command.value_of(value)
    return argument(arguments, "title")


def _forge_arguments(command: SimpleCommand) -> list[str]:
    """Return the arguments that a command gives to a forge's program, from its subcommand on."""
    words = [unquoted(word) for forge in _FORGES for word in arguments_to(forge, command)]
    for index, word in enumerate(words[:2]):
        if word in ("-R", "--repo"):
            return words[:index] + words[index + 2 :]
    return words


def _opened_urls(
    kind: ItemKind,
    openers: list[SimpleCommand],
    commands: list[SimpleCommand],
    steps: list[Step],
    output: str,
) -> list[str]:
    """Pick from an output the addresses that the opening commands printed.

    They print each alone on a line, unless it went through a variable, a wrapper or an API's JSON.
    If other commands may have done the same, the order of the commands must tell which is which.
    """
    output = re.sub(rf"{_EXISTS}\b.*\n?.*", "", output)
    if "git" not in openers[0].words:
        output = re.sub(r"(?m)^remote:.*", "", output)
    urls = _addresses(kind, output)
    lines = [line.removeprefix("remote:").strip() for line in output.split("\n")]
    alone = [line for line in lines if line in urls]
    others = [each for each in commands if each not in openers and _forge_arguments(each)]
    if not others and _forge_arguments(openers[0])[:1] == ["api"]:
        return urls[:1]
    if not others and not alone and not _prints_directly(openers[0], steps):
        return urls
    rivals = [each.words for each in others if _prints_address(each)]
    if len(alone) > len(openers):
        rivals += [step.words for step in steps if _shows_stored_text(step)]
    printers = [each for each in commands if each in openers or each.words in rivals]
    if len(printers) == len(openers):
        return list(dict.fromkeys(alone))
    if len(printers) != len(alone):
        return []
    return [url for each, url in zip(printers, alone, strict=True) if each in openers]


def _prints_directly(command: SimpleCommand, steps: list[Step]) -> bool:
    """True if a command's output is not taken by a variable, a filter or a wrapper."""
    is_step = any(step.words == command.words and shows_end(step) for step in steps)
    return is_step and program_name(command.words[0]) in ("git", *_FORGES)


def _shows_stored_text(step: Step) -> bool:
    """True if a step prints text that may have any address in it, as `cat` and `git log` do."""
    name, purpose = describe(step)
    return purpose == Purpose.LOOK and name.partition(" ")[0] not in ("echo", "printf", *_FORGES)


def _prints_address(command: SimpleCommand) -> bool:
    """True if a forge's command may print an address alone on a line."""
    words = _forge_arguments(command)
    return words[1:2] == ["edit"] or any(re.search(r"\.(?:\w+_)?url\b", word) for word in words)


def _addresses(kind: ItemKind, text: str) -> list[str]:
    """List the distinct addresses of this kind in a text, without those of the forge's API."""
    found = dict.fromkeys(re.findall(kind.value, text))
    return [url for url in found if not re.search(r"//api\.|/api/v\d", url)]


def kind_opened_by_tool(name: str, arguments: object) -> ItemKind | None:
    """Tell from an MCP tool's name what a call of it opens, if anything.

    Some servers have one tool that creates and updates, and its input then tells which is meant.
    """
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+", name.rpartition("__")[2])]
    is_new = argument(arguments, "method", "action") == "create"
    if is_new or ("save" in words and not argument(arguments, "id")):
        words = ["create", *(word for word in words if word not in ("write", "save"))]
    if "create" not in words:
        return None
    words.remove("create")
    return _NOUNS.get("".join(words[-2:])) or _NOUNS.get("".join(words[-1:]))


def opened_by_tool(kind: ItemKind, arguments: object, output: str) -> list[OpenedItem]:
    """List the one item that an MCP call opened. Its answer may repeat others from its input."""
    given = as_text("", arguments)
    output = re.sub(_PROSE, "", output)
    if _EXISTS in output and _EXISTS not in given:  # not every server marks a refusal as an error
        return []
    names = _addresses(kind, output.replace("\\/", "/"))
    if kind == ItemKind.TICKET:
        names += re.findall(_KEY, output)
    new = [name for name in names if not re.search(rf"{re.escape(name)}\b", given)]
    return [OpenedItem(kind, name) for name in new[:1]]
