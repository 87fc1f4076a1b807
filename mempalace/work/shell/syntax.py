"""Parses shell commands. No other module knows the shell's quotes, operators or here-documents.

`steps_of` shows how a command line's parts are chained, well enough to tell whose exit code it
gave. `simple_commands` lists every program that the line runs. Both take any text, in linear time,
and keep each word as it was typed. Patterns are compiled on first use, since hooks import this.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_MOST_STEPS = 100
_OPENS_HERE_DOCUMENT = r"<<-? ?(?P<quote>['\"]?)(?P<delimiter>\w+)"
# A part of a word that may hold spaces and operators: an escape, a quotation or a substitution.
_PIECE = r"""\\.|"(?:[^"\\]++|\\.)*+"|'[^']*+'|`[^`]*+`|[$<]\((?:[^()]++|\([^()]*+\))*+\)"""
_TOKEN = (
    r"(?s)\\\n|#[^\n]*"
    r"|(?P<redirect>(?:\d?>>?|&>>?|<<?<?-?)(?!\()[ \t]*&?[^\s;&|()]*)"
    r"|(?P<operator>&&|\|\||\|&?|[;&\n()]|[{}](?![^\s;&|]))"
    rf"|(?P<word>(?:{_PIECE}|[^\s;&|()<>])+)"
)
_SHELLS = ("sh", "bash", "zsh")
_KEYWORDS = ("do", "then", "else")


class Step:
    """One command in a chain, with the `filters` that its output is piped through.

    `before` and `after` are the operators around it, and `folder` is where a `cd` had led.
    """

    def __init__(self, before: str, folder: str) -> None:
        self.words: list[str] = []
        self.redirects: list[str] = []
        self.filters: list[list[str]] = []
        self.before = before
        self.after = ";"
        self.folder = folder

    @property
    def text(self) -> str:
        """The step's words as one line, without its redirections and filters."""
        return " ".join(self.words)

    @property
    def lasting_redirects(self) -> list[str]:
        """The step's redirections of output into files that are not devices or temporary."""
        return [each for each in self.redirects if re.match(r">>?(?![&>]|/dev/|\S*/tmp/)", each)]

    @property
    def hides_output(self) -> bool:
        """True if the step's output or errors are redirected away from the terminal."""
        return any(each[0] in ">&" or each.startswith(("1>", "2>/")) for each in self.redirects)


class SimpleCommand(NamedTuple):
    """A program with its arguments, and the text of its first here-document if it has one."""

    words: list[str]
    here_document: str

    def value_of(self, word: str) -> str:
        """Return the text that one of the command's words stands for.

        Quotes and escapes are removed, and `"$(cat <<EOF …)"` gives the here-document.
        """
        if re.match(r'"\$\(\s*cat\b', word):
            return self.here_document
        return re.sub(r'\\(["`$])', r"\1", unquoted(word))

    @property
    def shell_script(self) -> str:
        """The commands handed to a shell by `sh -c` or a here-document, or an empty string."""
        if not any(word.rpartition("/")[2] in _SHELLS for word in self.words):
            return ""
        for option, script in pairwise(self.words):
            if re.fullmatch(r"-[a-z]*c", option):
                return self.value_of(script)
        return self.here_document


class _HereDocument(NamedTuple):
    """A here-document's text, and the position of its `<<` once all such texts are cut out."""

    position: int
    text: str


def steps_of(command: str) -> list[Step]:
    """Split a command line into its chained steps.

    Whatever follows the first hundred is represented by one step that does nothing.
    """
    text, _ = _cut_here_documents(command)
    steps = [Step(";", "")]
    groups: list[int] = []  # the first step of each open bracket
    first = 0  # the first step whose output a pipe would take
    for token in re.finditer(_TOKEN, text):
        step, kind, typed = steps[-1], token.lastgroup, token[0]
        if kind == "word" and (step.words or typed not in _KEYWORDS):
            words = step.filters[-1] if step.filters else step.words
            words.append(typed)
        elif kind == "redirect":
            step.redirects.append(typed.replace(" ", ""))
        elif typed in ("(", "{"):
            groups.append(len(steps) - 1)
        elif typed in (")", "}"):
            first = groups.pop() if groups else first
        elif typed in ("|", "|&"):
            shared_filter: list[str] = []
            for piped in steps[first:]:
                piped.filters.append(shared_filter)
        elif kind == "operator" and step.words and step.filters[-1:] != [[]]:
            step.after = ";" if typed == "\n" else typed
            steps.append(Step(step.after, _folder_after(step)))
            first = len(steps) - 1
            if first == _MOST_STEPS:
                steps[-1].words = [":"]
                step.after = ";"
                break
    return [step for step in steps if step.words]


def simple_commands(command: str) -> list[SimpleCommand]:
    """List every command in a command line, including those in pipes and in an unquoted `$(…)`."""
    text, documents = _cut_here_documents(command)
    return list(_commands_between(text, 0, len(text), documents))


def all_commands(command: str) -> list[SimpleCommand]:
    """List every command in a command line, and after each those that it hands to a shell."""
    found = simple_commands(command)
    return [inner for each in found for inner in (each, *simple_commands(each.shell_script))]


def unquoted(word: str) -> str:
    """Remove the pair of quotes around a word, if it has one."""
    return word[1:-1] if word[:1] in "\"'" and word[1:].endswith(word[:1]) else word


def is_assignment(word: str) -> bool:
    """True if a word sets a variable, as `CI=1` does."""
    return bool(re.match(r"\w+=", word))


def is_expanded(word: str) -> bool:
    """True if the shell may replace a word, because it has a wildcard or a `$`."""
    return "*" in word or "$" in word


def _commands_between(
    text: str, start: int, stop: int, documents: list[_HereDocument]
) -> Iterator[SimpleCommand]:
    """Yield each command, nested ones too, in a range of a command line without here-documents."""
    words: list[str] = []
    for token in re.compile(_TOKEN).finditer(text, start, stop):
        if token.lastgroup == "operator":
            if words:
                yield SimpleCommand(words, _first_document(documents, start, token.start()))
            words = []
            start = token.end()
        elif token.lastgroup == "word" and (words or token[0] not in _KEYWORDS):
            words.append(token[0])
            if "(" not in token[0]:
                continue
            # `_PIECE` matches two levels of brackets at most, which bounds the recursion.
            for piece in re.compile(_PIECE, re.DOTALL).finditer(text, *token.span()):
                if piece[0].startswith(("$(", "<(")):
                    yield from _commands_between(
                        text, piece.start() + 2, piece.end() - 1, documents
                    )
    if words:
        yield SimpleCommand(words, _first_document(documents, start, stop))


def _first_document(documents: list[_HereDocument], start: int, stop: int) -> str:
    """Return the text of the first here-document that opens in a range, or an empty string."""
    index = bisect_left(documents, start, key=lambda document: document.position)
    if index < len(documents) and documents[index].position < stop:
        return documents[index].text
    return ""


def _cut_here_documents(command: str) -> tuple[str, list[_HereDocument]]:
    """Return a command without the lines of its here-documents, and those documents.

    `1 << n` opens none, since no line closes it. An unclosed `<<'EOF'` takes all that follows.
    """
    if "<<" not in command:
        return command, []
    lines_by_word: dict[str, list[tuple[int, int]]] = {}
    for line in re.finditer(r"\n[ \t]*+(\w+)", command):
        lines_by_word.setdefault(line[1], []).append(line.span())
    kept: list[str] = []
    documents: list[_HereDocument] = []
    position = removed = 0
    for opening in re.finditer(_OPENS_HERE_DOCUMENT, command):
        if opening.start() < position:
            continue
        closings = lines_by_word.get(opening["delimiter"], [])
        index = bisect_left(closings, opening.span())
        if index < len(closings):
            stop, resume = closings[index]
        elif opening["quote"]:
            stop = resume = len(command)
        else:
            continue
        if (start := command.find("\n", opening.end())) < 0:
            break
        documents.append(_HereDocument(opening.start() - removed, command[start + 1 : stop]))
        kept.append(command[position:start])
        removed += resume - start
        position = resume
    return "".join(kept) + command[position:], documents


def _folder_after(step: Step) -> str:
    """Return the folder that the shell is in after a step, which changes if the step is a `cd`."""
    if step.words[0] not in ("cd", "pushd") or len(step.words) < 2:
        return step.folder
    folder = unquoted(step.words[-1]).rstrip("/") or "/"
    return f"{step.folder}/{folder}" if step.folder and folder[0] not in "/~$" else folder
