"""Runs the examples in README.md and docs/, so that what the manual shows keeps working."""

import re
import shlex
import socket
import subprocess
import sys
from typing import NamedTuple

import click
import pytest
from click.testing import CliRunner

from mempalace import Palace
from mempalace.cli.app import run
from tests.support import reference
from tests.support.mcp import McpServer
from tests.support.running import ROOT

PAGES = {
    path.name: path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
# The Python on these pages is about our internals.
FOR_CONTRIBUTORS = ("contributing.md", "storage.md")

# These need a server, a model or another agent, so only their arguments are checked.
ONLY_PARSED = re.compile(
    r"\b(serve|mcp|hook|sync|llm|learn|reembed)\b|--shared|--llm|--cron|install .*--agent"
)

CODE_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
# At the start of a line, or after a prompt, a label, a pipe, `&&` or `$(`. It may have a path.
COMMAND = re.compile(r"(?:^\s*|[$|&:] +|\$\()(?:\S*[/\\])?mempalace +((?:\"[^\"]*\"|[^\"#|&)>])+)")
EXAMPLE_ID = re.compile(r"[0-9a-f]{7,16}")


def command_lines(page):
    """List what follows `mempalace` in each command of a page's code blocks, in order."""
    return [
        command.strip()
        for language, block in CODE_BLOCK.findall(PAGES[page])
        if language not in ("python", "json", "sql")
        for line in block.splitlines()
        for command in COMMAND.findall(line)
    ]


PAGES_WITH_COMMANDS = [page for page in PAGES if command_lines(page)]
PYTHON_EXAMPLES = [
    pytest.param(block, id=page)
    for page, text in PAGES.items()
    if page not in FOR_CONTRIBUTORS
    for language, block in CODE_BLOCK.findall(text)
    if language == "python"
]


class Shop(NamedTuple):
    """The real things that stand in for those that the examples name."""

    session: str
    drawer: str
    spare_drawer: str  # for the examples that delete
    commit: str
    transcript: str


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Fail connections at once. The hub's library may have been imported while it was online."""

    def refuse(*arguments, **options):
        raise OSError("the manual's examples run without a network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@pytest.fixture
def shop(home, palace, new_session, monkeypatch):
    """Make the project that the manual speaks of, save sessions about it, and go into it."""
    folder = home / "code/shop"
    cart = folder / "src/cart.py"
    cart.parent.mkdir(parents=True)
    cart.write_text("".join(f"price_{number} = {number}\n" for number in range(120)))
    monkeypatch.chdir(folder)
    git("init", "-q")
    git("add", ".")
    for subject in ("Add the cart", "Tidy up", "Release"):
        git("commit", "-q", "--allow-empty", "-m", subject)

    session = new_session(folder, start=None)
    session.prompt("Never push to main. Add cursor pagination to the cart.")
    session.tool("Write", {"file_path": str(cart), "content": cart.read_text()}, "Created.")
    session.bash("pytest -q", "3 passed in 0.1s").reply("We picked PostgreSQL for its cursors.")
    spare = new_session(folder, start=None).exchange("Where is the walrus kept?")
    for name in ("bakery", "blog", "shop-old", "shop-v2"):
        new_session(f"/work/{name}").exchange(f"How does {name} log people in?")
    palace.mine(embed=False)
    till = new_session(home / "code/till").exchange("Open the till.")
    palace.mine(till.path, wing="shop", embed=False)
    palace.notes.add("Tokens last an hour.", wing="shop", room="auth")
    palace.notes.add("The form posts a token.", wing="blog", room="login")
    return Shop(
        session=session.session,
        drawer=palace.session(session.session).messages[0].drawer_id,
        spare_drawer=palace.session(spare.session).messages[0].drawer_id,
        commit=git("rev-parse", "HEAD~2"),
        transcript=str(session.path),
    )


def git(*arguments):
    command = ["git", "-c", "user.name=Ann", "-c", "user.email=ann@example.org", *arguments]
    return subprocess.check_output(command, text=True).strip()


def with_real_names(line, shop, home):
    """Split a command line, and replace the example's ids and files with real ones."""
    words = [re.sub("^~", lambda _: str(home), word) for word in shlex.split(line)]
    if "demo" in words:  # this palace is mined from examples/history, whose ids are real
        return [str(ROOT / word) if word.startswith("examples/") else word for word in words]
    if words[0] == "mine":
        return [shop.transcript if word.startswith(str(home)) else word for word in words]
    if words[0] in ("forget", "remask", "clean", "nuke"):
        words.append("--yes")
    ids = {
        "why": shop.commit,
        "edit": shop.drawer,
        "facts": shop.drawer,
        "forget": shop.spare_drawer,
    }
    real_id = ids.get(words[0], shop.session)
    return [real_id if EXAMPLE_ID.fullmatch(word) else word for word in words]


def run_here(arguments):
    """Run a command in this process. Its stdin serves as a secret, or as a pasted error."""
    command = click.Command("mempalace", callback=lambda: sys.exit(run(arguments)))
    stdin = "ValueError: hunter2-is-not-a-price\n"
    return CliRunner().invoke(command, input=stdin, catch_exceptions=False)


def parse_only(arguments):
    """Run a command line through click, with every command's function taken away."""
    names = [name for section in reference.SECTIONS.values() for name in section]
    with pytest.MonkeyPatch.context() as patch:
        for context in reference.commands(names):
            patch.setattr(context.command, "callback", None)
        return run_here(arguments)


def test_the_examples_are_found():
    assert len(PYTHON_EXAMPLES) >= 3
    assert sum(len(command_lines(page)) for page in PAGES) >= 80
    assert {"install", "fix", "show 2fedf105"} <= set(command_lines("README.md"))


@pytest.mark.parametrize("page", PAGES_WITH_COMMANDS)
def test_the_commands_of_a_page_work_in_order(page, shop, home, palace):
    lines = command_lines(page)
    if "doctor" in lines:  # it fails where nothing is installed
        assert run_here(["install"]).exit_code == 0
    for line in lines:
        arguments = with_real_names(line, shop, home)
        if arguments[:2] == ["wings", "rename"]:  # the new name is taken, so undo the example first
            palace.wings.rename(arguments[3], arguments[2])
        is_only_parsed = ONLY_PARSED.search(line)
        result = parse_only(arguments) if is_only_parsed else run_here(arguments)
        told = f"mempalace {line}\n{result.output}"
        assert result.exit_code == 0, told


def test_a_wrong_option_is_caught_in_a_command_that_is_only_parsed():
    assert parse_only(["sync", "--wing", "shop"]).exit_code == 0
    assert parse_only(["sync", "--wings", "shop"]).exit_code == 2


@pytest.mark.parametrize("code", PYTHON_EXAMPLES)
def test_a_python_example_runs(code, shop, palace):
    exec(code, {"palace": palace, "drawer_id": shop.spare_drawer})


def test_palace_has_every_attribute_that_the_python_page_names():
    table = "\n".join(line for line in PAGES["python.md"].splitlines() if line.startswith("|"))
    names = re.findall(r"(?<!take )`(?:Palace\.)?(\w+)`", table)  # what methods take is no method
    assert len(names) >= 30
    assert [name for name in names if not hasattr(Palace, name)] == []


def test_every_tool_that_the_manual_names_is_served():
    named = set(re.findall(r"\bmempalace_[a-z]\w*", "\n".join(PAGES.values())))
    with McpServer() as server:
        served = {tool["name"] for tool in server.request("tools/list")["tools"]}
    assert len(named) >= 20
    assert named - served == set()
