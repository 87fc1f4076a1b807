"""Turns functions into MCP tools: derives each schema, and checks the arguments of a call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from math import isfinite
from typing import Any, TypeVar

from mempalace.core.errors import PalaceError
from mempalace.core.json_lines import Record

Function = TypeVar("Function", bound=Callable[..., Record])

_JSON_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPE_DESCRIPTIONS = {
    "string": "a string",
    "integer": "a whole number, 0 or more",
    "number": "a number",
    "boolean": "true or false",
}
_MAX_INTEGER = 1_000_000_000
# Tuning arguments of MemPalace 3.x's tools, which prompts written for it still send.
_IGNORED_ARGUMENTS = {
    "mempalace_search": (
        "candidate_strategy",
        "cli_compatible",
        "context",
        "include_media",
        "max_distance",
        "query_task",
    ),
    "mempalace_kg_add": ("source_closet",),
}


class Effect(Enum):
    """What a tool does to the palace. A read-only server offers only the tools that read."""

    READS = "reads"
    ADDS = "adds"
    DESTROYS = "destroys"


@dataclass(frozen=True)
class Tool:
    """An MCP tool made from a function. `hints` are the descriptions of some of its arguments."""

    function: Callable[..., Record]
    effect: Effect
    hints: Mapping[str, str]

    @property
    def name(self) -> str:
        """The name that the model calls: the function's, after `mempalace_`."""
        return f"mempalace_{self.function.__name__}"

    @property
    def description(self) -> str:
        """The function's docstring on one line, which is what the model reads."""
        return " ".join((self.function.__doc__ or "").split())

    @property
    def schema(self) -> Record:
        """The JSON Schema of the tool's arguments, derived from the function's signature."""
        properties = {}
        for name, parameter in self._parameters.items():
            entry: Record = {"type": _json_type(parameter)}
            if name in self.hints:
                entry["description"] = self.hints[name]
            if parameter.default and parameter.default is not parameter.empty:
                entry["default"] = parameter.default
            properties[name] = entry
        required = {"required": self._required} if self._required else {}
        return {"type": "object", "properties": properties, **required}

    def parse_arguments(self, sent: Mapping[str, Any]) -> Record:
        """Check the arguments that a model sent, and convert them for the function.

        A blank or null argument counts as left out, and a number may come as a string.
        """
        parameters = self._parameters
        arguments: Record = {}
        for name, value in sent.items():
            if value is None or (isinstance(value, str) and not value.strip()):
                continue
            if name in parameters:
                if name in self._required or value not in ("null", "None"):
                    arguments[name] = _convert(name, value, _json_type(parameters[name]))
            elif name not in _IGNORED_ARGUMENTS.get(self.name, ()):
                known = ", ".join(parameters) or "no arguments"
                raise PalaceError(f"{self.name} has no argument {name!r}; it takes {known}.")
        if missing := [name for name in self._required if name not in arguments]:
            raise PalaceError(
                f"{self.name} needs {' and '.join(missing)}; call it again with that."
            )
        return arguments

    @property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        """The function's parameters by name, without the first, which takes the palace."""
        _palace, *others = inspect.signature(self.function).parameters.items()
        return dict(others)

    @property
    def _required(self) -> list[str]:
        """The names of the parameters that have no default."""
        return [name for name, each in self._parameters.items() if each.default is each.empty]


class Toolbox(list[Tool]):
    """A list of tools, with a decorator that adds to it."""

    def tool(self, effect: Effect, /, **hints: str) -> Callable[[Function], Function]:
        """Make a decorator that registers a function as a tool.

        `hints` describe the arguments whose names do not say enough.
        """

        def register(function: Function) -> Function:
            """Add a function to the list of MCP tools, and return it unchanged."""
            self.append(Tool(function, effect, hints))
            return function

        return register


def _json_type(parameter: inspect.Parameter) -> str:
    """Return the JSON Schema type for a parameter's annotation."""
    return _JSON_TYPES[parameter.annotation.removesuffix(" | None")]


def _convert(name: str, value: object, kind: str) -> object:
    """Convert an argument to a JSON type, or raise an error that says what is wanted."""
    if kind == "string" and isinstance(value, str | int | float):
        return str(value)
    if kind == "boolean":
        word = str(value).strip().lower()
        if word in ("true", "false", "1", "0"):
            return word in ("true", "1")
    if kind in ("integer", "number") and not isinstance(value, bool):
        try:
            number = float(str(value))
        except ValueError:
            number = float("nan")
        if kind == "number" and isfinite(number):
            return number
        if number.is_integer() and number >= 0:
            return min(int(number), _MAX_INTEGER)
    raise PalaceError(
        f"{name} must be {_TYPE_DESCRIPTIONS[kind]}, not {repr(value)[:80]}; call again with that."
    )
