import pytest

from tests.support.running import run


def warnings(palace):
    palace.mine(embed=False)
    return [each for each in palace.status().warnings if each.startswith("calls")]


@pytest.mark.parametrize(
    ("name", "arguments"), [("Terminal", {"command": "make"}), ("Bash", {"steps": ["make"]})]
)
def test_a_new_tool_or_a_new_input_is_noticed(palace, session, name, arguments):
    session.prompt("Build it").bash("ls", "Makefile")
    for _ in range(9):
        session.tool(name, arguments, "built")
    (warning,) = warnings(palace)
    assert f"9 of Claude Code's latest 10 tool calls are not understood ({name})" in warning
    assert "9 of Claude Code's latest 10" in run("doctor", status=1).stdout


def test_searches_mcp_tools_and_a_few_strangers_are_no_news(palace, session):
    session.prompt("Look around")
    for name in ("Grep", "WebFetch", "mcp__docs__query", "Stranger") * 6:
        session.tool(name, {}, "nothing")
    assert warnings(palace) == []


def test_an_mcp_tool_as_copilot_names_it_is_no_news(palace, session):
    session.prompt("Look it up")
    for _ in range(9):
        session.tool("docs-query", {}, "nothing")
    assert warnings(palace) == []
