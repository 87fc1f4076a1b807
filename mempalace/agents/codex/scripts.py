"""Finds the tool calls in the JavaScript that Codex's models write in code mode.

Nothing is run. An argument is known only if it is made of literals and of constants that are.
"""

import json
import re
from itertools import pairwise
from typing import NamedTuple

from mempalace.core.json_lines import Record, decode

_TOKEN = (
    r"""(?s)//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
    r"|`(?:[^`\\]++|\\.)*+`?|[\w$]+|\S"
)
_ESCAPE_OR_GAP = r"(?s)\\(?:u\{(\w{1,6})\}|u(\w{4})|x(\w\w)|(.))|\$\{([^{}]*)\}"
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_WORDS = {"true": True, "false": False, "null": None}
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_ENDS_A_VALUE = (",", ")", "]", "}", ";", "")
_STEERING = ("if", "for", "while", "do", "switch", "function", "allSettled", "?", "&", "|", ">")
_DEEPEST = 20
_LONGEST_STRING = 1 << 24  # constants that double each other would fill the memory
_MOST_CALLS = 100
_MOST_GLUE = 200  # characters


class ScriptedCall(NamedTuple):
    """A call of a tool in a script. If it is not whole, the computed arguments are left out."""

    name: str
    arguments: object
    is_whole: bool


class Script(NamedTuple):
    """A script's calls, in the order in which they are written."""

    calls: list[ScriptedCall]
    is_wrapper: bool  # it does no more than make and print one call
    prints_in_order: bool  # nothing suggests that it prints their results in another order


class _ComputedError(Exception):
    """A value cannot be known without running the script."""


def parse(code: str) -> Script:
    """List the calls of `tools.NAME(…)` in a script, in the order in which they are written."""
    return _Parser(code).script()


class _Parser:
    """Reads a script's tokens from first to last, noting constants and calls."""

    def __init__(self, code: str) -> None:
        tokens = re.findall(_TOKEN, code)
        self._tokens = [token for token in tokens if not token.startswith(("//", "/*"))]
        self._position = 0
        self._constants: Record = {}
        self._unused: dict[str, int] = {}  # the sizes of constants that nothing has used yet
        self._is_whole = True

    def script(self) -> Script:
        """Read the whole script."""
        calls: list[ScriptedCall] = []
        glue = 0  # the size of the code that is no part of a call
        is_certain = True  # that the first call is made once, and that its failure is not hidden
        while self._peek() and len(calls) < _MOST_CALLS:
            token = self._take()
            if token == "tools" and (name := self._tool_name()):
                calls.append(self._call(name))
            elif token in ("const", "let", "var") and self._peek(1) == "=":
                self._declare()
            else:
                glue += len(token)
                if token == "catch" or (token in _STEERING and not calls):
                    is_certain = False
                if self._peek() in ("=", "+"):
                    self._constants.pop(token, None)  # it may be changing
        is_short = glue + sum(self._unused.values()) <= _MOST_GLUE
        is_wrapper = len(calls) == 1 and calls[0].is_whole and is_short and is_certain
        return Script(calls, is_wrapper, len(calls) < 2 or self._prints_in_order())

    def _prints_in_order(self) -> bool:
        """True unless a callback prints, or variables are printed out of their declared order."""
        tokens = [token for token in self._tokens if token not in ("(", ".", "JSON", "stringify")]
        declared: dict[str, int] = {}
        printed = []
        for position, (before, token) in enumerate(pairwise(tokens)):
            if before == "text" and token in declared:
                printed.append(declared[token])
            elif before in ("const", "let", "var", "[", ",") and token.isidentifier():
                declared.setdefault(token, position)
        return "then" not in tokens and printed == sorted(printed)

    def _peek(self, ahead: int = 0) -> str:
        """Return a token that is yet to be read, or "" past the end."""
        position = self._position + ahead
        return self._tokens[position] if position < len(self._tokens) else ""

    def _take(self) -> str:
        """Read the next token."""
        self._position += 1
        return self._peek(-1)

    def _tool_name(self) -> str:
        """Read `.NAME(` or `["NAME"](` and return the name, or read nothing and return ""."""
        name = self._peek(1).strip("\"'")
        if self._peek() == "." and self._peek(2) == "(":
            self._position += 3
        elif (self._peek(), self._peek(2), self._peek(3)) == ("[", "]", "("):
            self._position += 4
        else:
            return ""
        return name

    def _call(self, name: str) -> ScriptedCall:
        """Read a call's argument."""
        self._is_whole = True
        try:
            arguments = {} if self._peek() == ")" else self._value(0)
        except _ComputedError:
            return ScriptedCall(name, None, False)
        return ScriptedCall(name, arguments, self._is_whole)

    def _declare(self) -> None:
        """Read `NAME = VALUE`, and remember the value. A computed one is left to be read again."""
        name = self._take()
        self._take()
        start, self._is_whole = self._position, True
        self._constants.pop(name, None)
        try:
            value = self._value(0)
        except _ComputedError:
            self._is_whole = False
        if self._is_whole:
            self._constants[name] = value
            self._unused[name] = sum(map(len, self._tokens[start : self._position]))
        elif self._position - start < _MOST_GLUE:  # else rereading may take quadratic time
            self._position = start

    def _value(self, depth: int) -> object:
        """Read a literal, a constant, or strings that are joined by `+`."""
        value = self._operand(depth)
        while self._peek() == "+" and isinstance(value, str) and len(value) < _LONGEST_STRING:
            self._take()
            value += str(self._operand(depth))
        if self._peek() not in _ENDS_A_VALUE and not self._peek().isidentifier():
            raise _ComputedError
        return value

    def _operand(self, depth: int) -> object:
        """Read one literal or constant."""
        token = self._peek()
        if depth > _DEEPEST or not token:
            raise _ComputedError
        if token == "{":
            return self._object(depth)
        if token == "[":
            return self._array(depth)
        if token[0] in "\"'`":
            return self._string(self._take())
        if token in _WORDS:
            return _WORDS[self._take()]
        if token.isdecimal() and len(token) < 16:
            return int(self._take())
        value = self._constant(token)
        self._take()
        return value

    def _constant(self, name: str) -> object:
        """Look up the value of a constant."""
        if name not in self._constants:
            raise _ComputedError
        self._unused.pop(name, None)
        return self._constants[name]

    def _object(self, depth: int) -> Record:
        """Read an object, without its computed members."""
        found: Record = {}
        self._take()
        while self._peek() not in ("}", ")", "]", ""):
            key = self._peek().strip("\"'")
            if self._peek(1) == ":":  # else it is shorthand, as in `{cmd}`
                self._position += 2
            start = self._position
            try:
                found[key] = self._value(depth + 1)
            except _ComputedError:
                self._is_whole = False
                self._position = start
            self._skip_member()
        self._take()
        return found

    def _array(self, depth: int) -> list[object] | str:
        """Read an array, which `.join("…")` may make into a string."""
        found = []
        self._take()
        while self._peek() != "]":
            found.append(self._value(depth + 1))
            if self._peek() == ",":
                self._take()
        self._take()
        if [self._peek(ahead) for ahead in (0, 1, 2, 4)] != [".", "join", "(", ")"]:
            return found
        self._position += 3
        separator = str(self._operand(depth))
        self._take()
        if len(separator) > 10 or sum(len(str(each)) for each in found) > _LONGEST_STRING:
            raise _ComputedError
        return separator.join(map(str, found))

    def _skip_member(self) -> None:
        """Move past the comma that ends an object's member, or up to its closing bracket."""
        depth = 0
        while token := self._peek():
            if token in _BRACKETS.values() and not depth:
                return
            self._take()
            if token == "," and not depth:
                return
            depth += (token in _BRACKETS) - (token in _BRACKETS.values())

    def _string(self, token: str) -> str:
        """Decode a string literal, and fill a template's gaps with constants."""
        if token[0] == '"' and isinstance(value := decode(token.encode(errors="replace")), str):
            return value
        if len(token) < 2 or token[-1] != token[0] or token.count("${") > _MOST_CALLS:
            raise _ComputedError

        def replacement(found: re.Match[str]) -> str:
            """Return the text that an escape or a gap stands for."""
            if found[5] is not None:
                return self._gap(found[5].strip()) if token[0] == "`" else found[0]
            if found[4]:
                return _ESCAPES.get(found[4], found[4])
            return chr(int(found[1] or found[2] or found[3], 16))

        try:
            decoded = re.sub(_ESCAPE_OR_GAP, replacement, token[1:-1])
        except ValueError:
            raise _ComputedError from None
        return decoded.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins pairs

    def _gap(self, code: str) -> str:
        """Return the text of a template's gap: a constant, which `JSON.stringify` may quote."""
        if quoted := re.fullmatch(r"JSON\.stringify\((\w+)\)", code):
            return json.dumps(self._constant(quoted[1]), ensure_ascii=False, separators=(",", ":"))
        return str(self._constant(code))
