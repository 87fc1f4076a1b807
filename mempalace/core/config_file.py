"""Reads the values in `config.json`, and checks that each has the type that is expected."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from mempalace.core.errors import ConfigError
from mempalace.core.files import read_json_object

if TYPE_CHECKING:
    T = TypeVar("T")

_SHAPES = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    list: "a list of strings",
    dict: "an object",
}


class ConfigFile:
    """A key is looked up at the top of the file, or `within` one of its objects."""

    def __init__(self, path: str, read: bool = True) -> None:
        self.path = path
        self.values = read_json_object(path) if read else {}

    def get(self, key: str, default: T, within: dict[str, Any] | None = None) -> T:
        """The key's value, which must have the type of `default`."""
        value: T | None = (self.values if within is None else within).get(key)
        if value is None:
            return default
        if type(value) is not type(default):
            raise self.wrong(key, _SHAPES[type(default)])
        return value

    def strings(self, key: str, within: dict[str, Any] | None = None) -> list[str]:
        values: list[Any] = self.get(key, [], within)
        if not all(isinstance(value, str) and value for value in values):
            raise self.wrong(key, _SHAPES[list])
        return values

    def wrong(self, key: str, shape: str) -> ConfigError:
        return ConfigError(f'"{key}" in {self.path} must be {shape}; fix it and try again.')
