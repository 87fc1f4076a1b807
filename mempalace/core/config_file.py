"""Reads the values in `config.json`, and checks that each has the type that is expected."""

from typing import Any, TypeVar

from mempalace.core.errors import ConfigError
from mempalace.core.files import read_json_object

T = TypeVar("T")

_TYPE_NAMES = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    list: "a list of strings",
    dict: "an object",
}


class ConfigFile:
    """The contents of `config.json`. Keys are read from its top, or `within` one of its objects."""

    def __init__(self, path: str, read: bool = True) -> None:
        self.path = path
        self.values = read_json_object(path) if read else {}

    def get(self, key: str, default: T, within: dict[str, Any] | None = None) -> T:
        """Read a key's value, which must have the type of `default`."""
        value: T | None = (self.values if within is None else within).get(key)
        if value is None:
            return default
        if type(value) is not type(default):
            raise self.invalid(key, _TYPE_NAMES[type(default)])
        return value

    def strings(self, key: str, within: dict[str, Any] | None = None) -> list[str]:
        """Read a key's value, which must be a list of strings that are not empty."""
        values: list[Any] = self.get(key, [], within)
        if not all(isinstance(value, str) and value for value in values):
            raise self.invalid(key, _TYPE_NAMES[list])
        return values

    def invalid(self, key: str, expected: str) -> ConfigError:
        """Build the error for a key whose value is not what is expected."""
        return ConfigError(f'"{key}" in {self.path} must be {expected}; fix it and try again.')
