"""The parsers of commands and outputs take any text, in time that grows only with its length."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mempalace.agents import tools
from mempalace.conversation import patches, tool_input
from mempalace.conversation.messages import CallOutcome
from mempalace.text import prose
from mempalace.work.fix import similarity
from mempalace.work.forge_items import opened_by_command
from mempalace.work.shell.arguments import Arguments, changes_something, covers, repeats
from mempalace.work.shell.commits import commits_made
from mempalace.work.shell.git_commands import may_commit_or_discard
from mempalace.work.shell.needs import needed_steps
from mempalace.work.shell.outcomes import FAILED, PASSED, UNKNOWN, judge_command, runs_of

WORDS = r"""npm test run node python python3 -m -c bash pytest go cargo make git commit merge -am -F
    gh pr create npx uv exec -- sudo env timeout 5 cd echo head tail grep -v -i sed rm tee set
    pipefail for do done if then fi dist/ / . .. ./... a.py tests/a.py::b -k --filter X=1 X= = $?
    "" '' " ' ` \ $( ${ ( ) { } [ && || | |& ; & # < > >> 2>&1 >/dev/null << <<E <<'E' E ² é
    @' '@ $a = $env:A $LASTEXITCODE cmd /c pwsh -Command -File .\a\ "C:\ select and exit popd"""
PRINTED = [
    "", " ", "0", "Exit code 1", "1 failing", "3 passed in 0.1s", "ok  \tshop\t0.3s", "FAIL",
    "npm error Lifecycle script `test` failed", 'error: script "" exited with code 1', "\x1b[31m",
    "make: *** [all] Error 2", "a.py:3:1: error: no such name", "ValueError: bad total", "error:",
    "[main 1a2b3c4] Fix", "1a2b3c4 (HEAD) Fix", "nothing to commit", "https://x.test/a/b/pull/1",
    "Process exited with code 2", "Exit Code: 1", "Exit code ²", "[1/2] 12:00 ", "\r",
]  # fmt: skip


def joined(pieces, gaps):
    pairs = st.lists(st.tuples(st.sampled_from(pieces), st.sampled_from(gaps)), max_size=12)
    return pairs.map(lambda drawn: "".join(piece + gap for piece, gap in drawn))


COMMANDS = joined(WORDS.split(), [" ", " ", " ", "", "\n", " && ", "; "]) | st.text()
OUTPUTS = joined(PRINTED, ["\n", "\n", ""]) | st.text()
OUTCOMES = st.sampled_from([PASSED, FAILED, UNKNOWN, CallOutcome.REFUSED])
KEYS = ["command", "edits", "old_string", "new_string", "input", "file_path", "todos", "taskId", ""]
INPUTS = st.recursive(
    st.none() | st.booleans() | st.integers() | COMMANDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=6,
)


def parse_command(command, outcome, output):
    runs = judge_command(command, outcome, output)
    for run in runs:
        assert run.outcome in (PASSED, FAILED, UNKNOWN)
        assert Arguments(run).breadth in (0, 1, 2)
        assert repeats(run, run)
        changes_something(run, command)
        needed_steps(run.step)
    commits_made(command, output, outcome)
    opened_by_command(command, output)
    may_commit_or_discard(command)


def parse_output(output):
    for is_error in (True, False, None):
        tools.result_of(output, is_error, {})
    wording = similarity.Wording(similarity.error_words(output))
    likeness = similarity.Rarity([wording.words]).likeness(wording, wording)
    assert likeness.exact == pytest.approx(1 if wording.words else 0)


@settings(max_examples=300)
@given(COMMANDS, OUTCOMES, OUTPUTS)
@example("npm test && node dist/", FAILED, "npm error Lifecycle script `test` failed")
@example("dirs=(src/ tests/); make", FAILED, "make: *** [all] Error 2")
@example('" "', PASSED, "exit status 1")
def test_any_command_is_parsed(command, outcome, output):
    parse_command(command, outcome, output)


@given(OUTPUTS)
def test_any_output_is_parsed(output):
    parse_output(output)


@given(st.sampled_from(["Bash", "Edit", "apply_patch", "TodoWrite", "TaskUpdate"]), INPUTS)
def test_any_input_of_a_tool_is_parsed(name, arguments):
    tools.call_of(name, arguments)
    tool_input.gist(arguments, "/shop")
    patches.patch_of(arguments, "a.py")
    text = tool_input.as_text(name, arguments)
    assert tool_input.from_text(text, tool_input.shape_of(arguments)) == arguments


def test_a_folder_that_is_run_gives_the_step_its_name():
    runs = runs_of("npm test && node dist/", FAILED, "1 failing\nnpm error Lifecycle script")
    assert [(run.name, run.outcome) for run in runs] == [("npm test", FAILED), ("dist", UNKNOWN)]


# With so many repeats, a parser that takes quadratic time would not finish.
MANY = 200_000


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        ("", "x = 1 << n\n"),
        ("", "<<a"),
        ("cat <<", "aaaa"),
        ("cat <<E", "\n\n"),
        ("", '\\"'),
        ("", "$("),
        ("", "(a="),
        ("", "a=; "),
        ("", "git --;"),
        ("", "(git commit "),
        ("make ", "a "),
        ("", "@'\n"),
        ("", '"C:\\ '),
        ('"', '`"a'),
        ("", "$a = "),
        ("", "cmd /c "),
        ("", "sh -c a;"),
        ("", ";if(!$?){throw"),
        ("pytest | grep -", "iii"),
    ],
)
def test_a_huge_command_is_parsed(start, repeated):
    parse_command(f"git commit -m a; {start}{repeated * MANY}", PASSED, "done\n" * MANY)


@pytest.mark.parametrize(
    ("start", "repeated"),
    [("", "   "), ("", "..."), ("", "http://"), ("\nExit Code: 1\nSignal: ", "   ")],
)
def test_a_huge_output_is_parsed(start, repeated):
    output = f"{start}{repeated * MANY}x"
    parse_output(output)
    parse_command("git commit -m a && gh pr create", PASSED, output)
    parse_command("cargo test", UNKNOWN, output)


def test_runs_on_very_many_files_are_compared():
    files = " ".join(f"tests/{number}.py" for number in range(MANY))
    fewer, more = (judge_command(f"pytest {files} {last}", PASSED, "")[0] for last in ("", "web/"))
    assert covers(more, fewer)
    assert not covers(fewer, more)


def test_a_huge_edit_has_a_patch():
    old, new = ("".join(f"{n}\n{side}{n}\n" for n in range(MANY)) for side in "ab")
    patch = patches.patch_of({"old_string": old, "new_string": new}, "a.py")
    assert (patch.count("\n-a"), patch.count("\n+b"), patch.count("\n")) == (
        MANY,
        MANY,
        2 * MANY + 1,
    )


@pytest.mark.parametrize("repeated", ["   ", "((("])
def test_a_huge_line_of_a_reply_is_one_sentence(repeated):
    assert len([*prose.sentences(f"**Note**{repeated * MANY}it works.")]) == 1
