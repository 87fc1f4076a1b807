"""Parses shell commands. No other module knows the shell's quotes, operators or here-documents.

`steps_of` shows how a command line's parts are chained, well enough to tell whose exit code it
gave. `simple_commands` lists every program that the line runs. Both take any text, in linear time,
and keep each word as it was typed. Patterns are compiled on first use, since hooks import this.

One grammar serves POSIX shells, fish, PowerShell and cmd. A tool's name does not tell them apart:
Git Bash takes `"C:\\shop"`, and any shell may start another.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

_MOST_COMMANDS = 1_000
_MOST_STEPS = 100
_MOST_NESTED_SHELLS = 2
_OPENS_HERE_DOCUMENT = r"<<-? ?(?P<quote>['\"]?)(?P<delimiter>\w+)"
_HERE_STRING = r"""(?<![^\s=(])@(?P<mark>['"])[ \t]*+\r?\n(?P<text>.*?)(?:\r?\n(?P=mark)@|\Z)"""
# A backslash escapes nothing in a path that starts as Windows' do, or where one ends a command.
_DRIVE_OR_DOT = r"(?:[A-Za-z]:\\|\.\.?\\(?=[\w.]))"
_WINDOWS_PATH = (
    rf"""(?<![^\s=])(?:"{_DRIVE_OR_DOT}[^"\n]*+"|{_DRIVE_OR_DOT}[^\s;&|()<>'"]*+)"""
    r"|(?<=\w)\\(?=;\s| &&)"
)
# A part of a word that may hold spaces and operators: an escape, a quotation or a substitution.
_PIECE = (
    rf"{_HERE_STRING}|{_WINDOWS_PATH}"
    r"""|\\.|"(?:[^"\\`]++|\\.|`"[^"`]*+`"(?=[^"]*+")|`)*+"|'[^']*+'|`[^`]*+`"""
    r"|[$<=]\((?:[^()]++|\([^()]*+\))*+\)"
)
_VARIABLE_IS = r"\$(?:(?i:env):)?\w++[ \t]*+=[ \t]*+"  # in PowerShell
# How fish and Windows PowerShell spell `&&` and `||`.
_AND = (
    r"[;\n][ \t]*+(?:and(?= )|(?i:if ?\((?:\$\?|\$LASTEXITCODE -eq 0)\) ?\{"
    r"|if ?\((?:-not \$\?|! ?\$\?|\$LASTEXITCODE(?: -ne 0)?)\) ?\{\s*+"
    r"(?:exit (?:[1-9]|\$LASTEXITCODE)|throw)[^{}]{0,200}\}))"
)
_OR = r"[;\n][ \t]*+or(?= )|\} ?else ?\{"
_TOKEN = (
    r"(?s)[\\`^]\r?\n|#[^\n]*"
    r"|(?P<redirect>(?:[\d*]?>>?|&>>?|<<?<?-?)(?!\()[ \t]*&?[^\s;&|()]*)"
    r"|(?P<handler>\}\s*+(?=(?:catch|finally|elseif)\b))"
    r"|(?P<capture>\$\w++ = (?:& |(?=[.A-Za-z])))"
    rf"|(?P<operator>(?P<and>{_AND})|(?P<or>{_OR})|&&|\|\||\|&?|[;&\n()]|[{{}}](?![^\s;&|]))"
    rf"|(?P<word>(?:{_VARIABLE_IS})?(?:{_PIECE}|[^\s;&|()<>])+)"
)
# For each shell, the option that is followed by its script.
_SCRIPT_OPTIONS = {
    **dict.fromkeys(("sh", "bash", "zsh", "dash", "fish"), r"-[a-z]*c"),
    **dict.fromkeys(("pwsh", "powershell"), r"(?i)-c(?:ommand)?"),
    "cmd": r"(?i)//?c",
}
_KEYWORDS = ("do", "then", "else", "try", "finally")
_OPENS_BLOCK = ("if", "elseif", "foreach", "while", "catch")  # in PowerShell, before a `{`
_ENTERS_FOLDER = ("cd", "chdir", "set-location", "sl", "pushd", "push-location")
_CLOSES_BLOCK = ("fi", "elif", "done")
_DETACHES = (
    r"(?i:(?:start|start-process|start-job|setsid)(?: |$)(?!(?:.* )?[-/]wait))"
    r"|(?:docker|podman)(?:[ -]compose)? (?:exec|run)(?: -\S+)*? (?:-[it]*d[it]*|--detach) "
)
_NOWHERE = r"/dev/|(?i:\$null|nul)$"


class Step:
    """One command in a chain, with the `filters` that its output is piped through.

    `before` and `after` are the operators around it, and `folder` is where a `cd` had led, with
    forward slashes. `previous` is the last step whose `cd` and variables it inherits.
    """

    def __init__(self, before: str, previous: "Step | None") -> None:
        self.words: list[str] = []
        self.redirects: list[str] = []
        self.filters: list[list[str]] = []
        self.before = before
        self.after = ";"
        self.previous = previous
        self.folder: str = _folder_after(previous) if previous else ""
        self.is_background = False
        self.is_in_block = False  # of an `if` or a loop, so it may never have run
        self.has_call_operator = False

    @property
    def typed_words(self) -> list[str]:
        """The step's words, after the `&` without which PowerShell would not run a quoted path."""
        needs_operator = self.has_call_operator and self.words[0][0] in "\"'$"
        return ["&", *self.words] if needs_operator else self.words

    @property
    def text(self) -> str:
        """The step's words as one line, without its redirections and filters."""
        return " ".join(self.typed_words)

    @property
    def may_be_skipped(self) -> bool:
        """True if the command line may succeed although this step never ran or finished."""
        is_optional = self.before == "||" or (self.before, self.after) == ("&&", "||")
        return is_optional or self.is_in_block or self.is_background

    @property
    def lasting_redirects(self) -> list[str]:
        """The step's redirections of output into files that are not devices or temporary."""
        lasting = rf">>?(?![&>]|{_NOWHERE}|\S*/tmp/|(?i:\$env:te?mp|%te?mp%))"
        return [each for each in self.redirects if re.match(lasting, each)]

    @property
    def hides_output(self) -> bool:
        """True if the step's output or errors are redirected away from the terminal."""
        return any(re.match(r"[\d*&]?>(?!&\d)", each) for each in self.redirects)


class SimpleCommand(NamedTuple):
    """A program with its arguments, and the text of its first here-document if it has one."""

    words: list[str]
    here_document: str

    def value_of(self, word: str) -> str:
        """Return the text that one of the command's words stands for.

        Quotes and escapes are removed. `"$(cat <<EOF …)"` gives the here-document, and a
        here-string its lines.
        """
        if re.match(r'"\$\(\s*cat\b', word):
            return self.here_document
        if here_string := re.match(_HERE_STRING, word, re.DOTALL):
            return here_string["text"].replace("\r\n", "\n")
        text = unquoted(word)
        if word.startswith("'"):
            return text.replace("'\\''", "'").replace("'\"'\"'", "'").replace("''", "'")
        if re.fullmatch(r'(?:[^`]|(?<!\\)`[nrt"$`])*+', text):  # any backticks are PowerShell's
            escapes = {"n": "\n", "r": "", "t": "\t"}
            text = re.sub(r"`(.)", lambda escape: escapes.get(escape[1], escape[1]), text)
        return re.sub(r'\\(["`$])', r"\1", text)

    @property
    def shell_script(self) -> str:
        """The commands handed to a shell, as by `sh -c`, `cmd /c` or a here-document, if any."""
        for index, word in enumerate(self.words):
            if (shell := program_name(word)) in _SCRIPT_OPTIONS:
                return self._script_of(shell, self.words[index + 1 :])
        return ""

    def _script_of(self, shell: str, arguments: list[str]) -> str:
        """Return the script among a shell's arguments, or else the here-document."""
        for index, option in enumerate(arguments[:-1]):
            if re.fullmatch(_SCRIPT_OPTIONS[shell], option):
                script = arguments[index + 1 :]
                # Windows' shells take all the remaining words, so they need no quotes.
                if shell in ("cmd", "pwsh", "powershell") and len(script) > 1:
                    return " ".join(script)
                return self.value_of(script[0])
        return self.here_document


class _HereDocument(NamedTuple):
    """A here-document's text, and the position of its `<<` once all such texts are cut out."""

    position: int
    text: str


class _Chain:
    """Collects the steps of a command line from its tokens."""

    def __init__(self, previous: Step | None, depth: int) -> None:
        self.steps = [Step(";", previous)]
        self._depth = depth  # how many shells were started to get here
        self._groups: list[int] = []  # the first step of each open bracket
        self._open_blocks = 0  # blocks that `then` or `do` began
        self._braced_blocks: list[int] = []  # PowerShell's open blocks, by depth in `_groups`
        self._first = 0  # the first step whose output a pipe would take
        self._left_subshell: Step | None = None  # the first step in brackets that just closed

    def read(self, text: str, is_cmd: bool = False) -> list[Step]:
        """Return the steps of a command line that has no here-documents."""
        for token in re.finditer(_TOKEN, text):
            step, kind, typed = self.steps[-1], token.lastgroup, token[0]
            if kind == "word" and (step.words or typed not in _KEYWORDS):
                words = step.filters[-1] if step.filters else step.words
                words.append(typed)
                step.is_in_block |= bool(self._open_blocks or self._braced_blocks)
            elif typed in ("then", "do"):
                self._open_blocks += 1
            elif kind == "redirect":
                step.redirects.append(typed.replace(" ", ""))
            elif kind == "capture":
                step.redirects.append(">$null")  # the output goes into a variable
            elif kind == "handler":
                self._add_operator("}")
                self._end_step(";")
            elif token["and"] or token["or"]:
                self._end_step("&&" if token["and"] else "||")
            elif kind == "operator":
                is_sequence = typed == "\n" or (typed == "&" and is_cmd)
                self._add_operator(";" if is_sequence else typed)
            if len(self.steps) > _MOST_STEPS:
                self.steps[_MOST_STEPS - 1].after = ";"
                self.steps[_MOST_STEPS:] = [Step(";", None)]
                self.steps[-1].words = [":"]
                break
        self._end_step(";")
        return [step for step in self.steps if step.words]

    def _add_operator(self, operator: str) -> None:
        """Open or close a bracket, start a filter, or end the current step."""
        step = self.steps[-1]
        if operator in ("(", "{"):
            if operator == "{" and step.words and step.words[0] in _OPENS_BLOCK:
                self._end_step(";")
                self._braced_blocks.append(len(self._groups))
            self._groups.append(len(self.steps) - 1)
        elif operator in (")", "}"):
            if self._groups:
                self._first = self._groups.pop()
                if self._braced_blocks[-1:] == [len(self._groups)]:
                    self._braced_blocks.pop()
                self._left_subshell = self.steps[self._first] if operator == ")" else None
        elif operator in ("|", "|&"):
            shared_filter: list[str] = []
            for piped in self.steps[self._first :]:
                piped.filters.append(shared_filter)
        elif operator == "&" and not step.words and self._first == len(self.steps) - 1:
            step.has_call_operator = True
        elif step.filters[-1:] != [[]]:
            self._end_step(operator)

    def _end_step(self, operator: str) -> None:
        """End the current step, unless it is still empty, and begin the next."""
        step = self.steps[-1]
        if not step.words:
            if self._first == len(self.steps) - 1:
                return
            self.steps.pop()  # the operator follows a bracket, as in `{ a; b; } && c`
            step = self.steps[-1]
        else:
            if step.words[0] in _CLOSES_BLOCK:
                self._open_blocks = max(self._open_blocks - 1, 0)
            self.steps[-1:] = self._steps_within(step) or [step]
        self.steps[-1].after = operator
        if operator == "&":
            self._send_to_background()
        elif re.match(_DETACHES, step.text):
            step.is_background = True
        previous = self._left_subshell.previous if self._left_subshell else step
        self.steps.append(Step(operator, previous))
        self._first = len(self.steps) - 1
        self._left_subshell = None

    def _send_to_background(self) -> None:
        """Mark the steps that a `&` applies to: the last, and those joined to it by `&&`."""
        first = self._first
        bracket = self._groups[-1] if self._groups else 0
        while first > bracket and self.steps[first].before in ("&&", "||"):
            first -= 1
        for step in self.steps[first:]:
            step.is_background = True

    def _steps_within(self, step: Step) -> list[Step]:
        """Return the steps of the script that a step such as `bash -c '…'` runs, if it runs one."""
        shell = program_name(step.words[0])
        if shell not in _SCRIPT_OPTIONS or step.before == "||":
            return []
        if self._depth == _MOST_NESTED_SHELLS:
            return []
        script, _ = _cut_here_documents(SimpleCommand(step.words, "").shell_script)
        steps = _Chain(step.previous, self._depth + 1).read(script, is_cmd=shell == "cmd")
        for inner in steps:
            inner.filters += step.filters
            inner.redirects += step.redirects
            inner.is_in_block |= step.is_in_block
        if steps:
            steps[0].before = step.before
        return steps


def steps_of(command: str) -> list[Step]:
    """Split a command line into its chained steps, with those of a shell that it starts.

    Whatever follows the first hundred is represented by one step that does nothing.
    """
    text, _ = _cut_here_documents(command)
    return _Chain(None, 0).read(text)


def simple_commands(command: str) -> list[SimpleCommand]:
    """List every command in a command line, including those in pipes and in an unquoted `$(…)`."""
    text, documents = _cut_here_documents(command)
    commands = list(_commands_between(text, 0, len(text), documents))
    return list(_with_here_strings(commands)) if "@" in text else commands


def program_name(word: str) -> str:
    """Return the name of the program that a word starts, without quotes, folder or `.exe`.

    A name with one of Windows' endings is given in lower case, as Windows ignores case.
    """
    name = unquoted(word).replace("\\", "/").rstrip("/").rpartition("/")[2]
    lower = name.lower()
    if lower.endswith((".exe", ".bat", ".cmd", ".ps1")):
        return lower[:-4]
    return lower if lower in _SCRIPT_OPTIONS else name


def all_commands(command: str) -> list[SimpleCommand]:
    """List a command line's first thousand commands, each followed by any that it hands a shell."""
    found = simple_commands(command)[:_MOST_COMMANDS]
    nested = [inner for each in found for inner in (each, *simple_commands(each.shell_script))]
    return nested[:_MOST_COMMANDS]


def unquoted(word: str) -> str:
    """Remove the pair of quotes around a word, if it has one."""
    return word[1:-1] if word[:1] in "\"'" and word[1:].endswith(word[:1]) else word


def is_assignment(word: str) -> bool:
    """True if a word sets a variable, as `CI=1` and `$env:CI = 1` do."""
    return bool(re.match(rf"\w+=|{_VARIABLE_IS}", word))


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


def _with_here_strings(commands: list[SimpleCommand]) -> Iterator[SimpleCommand]:
    """Hand each here-string to the command that it is piped into, or that uses its variable."""
    stored: dict[str, str] = {}
    piped = ""
    for command in commands:
        words = [stored.pop(unquoted(word), word) for word in command.words]
        yield SimpleCommand(words, command.here_document or piped)
        variable, equals, value = words[0].partition("=")
        if equals and value.lstrip().startswith(("@'", '@"')):
            stored[variable.rstrip()] = value.lstrip()
        piped = command.value_of(words[0]) if words[0].startswith(("@'", '@"')) else ""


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
    program = step.words[0].lower()
    if program in ("popd", "pop-location"):
        return _folder_before(step, ("pushd", "push-location"))
    if program not in _ENTERS_FOLDER:
        return step.folder
    if step.words[1:] == ["-"]:
        return _folder_before(step, _ENTERS_FOLDER)
    paths = [word for word in step.words[1:] if word[0] != "-" and word.lower() != "/d"]
    folder = unquoted(paths[0]) if paths else "~"
    folder = folder.replace("\\ ", " ").replace("\\", "/").rstrip("/") or "/"
    is_absolute = folder[0] in "/~$%" or folder[1:2] == ":"
    return f"{step.folder}/{folder}" if step.folder and not is_absolute else folder


def _folder_before(step: Step, programs: tuple[str, ...]) -> str:
    """Return the folder that the shell left when it last ran one of these programs."""
    earlier = step.previous
    while earlier and earlier.words[0].lower() not in programs:
        earlier = earlier.previous
    return earlier.folder if earlier else ""
