"""Masks the strings inside a JSON text. It stays valid, and every other byte stays as it was."""

import json
import re
from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import NamedTuple

from mempalace.masking.credentials import Secret
from mempalace.masking.masker import (
    CLIP_MARKS,
    Masker,
    is_secret_field,
    mask_for,
    may_name_secret,
    splice,
)
from mempalace.masking.private_spans import FROM_BEFORE, GOES_ON

_LITERAL = r'"((?:[^"\\]++|\\.)*+)"(\s*:)?'
_ESCAPE = (
    r'\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\["\\/bfnrt]'
)
_BLOB_FIELDS = ("data", "base64", "signature")
# In `{"name": "DB_PASSWORD", "value": …}` one field gives the name of another.
_NAMING_FIELDS = ("name", "key", "Name", "Key", "ParameterKey")
_NAMED_FIELDS = ("value", "Value", "ParameterValue")


class RecordLayout(NamedTuple):
    """What masking must be told about the records of a transcript."""

    is_placing_field: Callable[[str], bool]  # true for the name of an id, a folder or the like
    turn_text: Callable[[dict[str, object]], str]  # reads the text of a chat log's turn


def mask_json(
    masker: Masker,
    source: str,
    value: object,
    typed: Container[str] = (),
    inside: Container[str] = (),
    *,
    layout: RecordLayout,
) -> str:
    """Mask the secrets and private text in a JSON text, leaving all other bytes as they are.

    `value` is `source` parsed. `typed` holds the strings that are prompts, and `inside` those that
    begin in a private span.
    """
    if masker.knows_numbers:
        source = re.sub(rf"{_LITERAL}|(-?\d[\d.eE+-]*)", partial(_mask_number, masker), source)
    if (
        isinstance(value, dict)
        and (FROM_BEFORE in value or GOES_ON in value)
        and (turn := layout.turn_text(value))
    ):
        typed = {turn} if GOES_ON in value else typed
        is_masked_already = turn.startswith(mask_for("private"))
        inside = {turn} if FROM_BEFORE in value and not is_masked_already else ()
    elif not inside and not _may_hold_secret(masker, value):
        return source
    secrets: list[Secret] = []
    given_name = ""
    for field, literals in _runs_of_strings(source):
        name = given_name if given_name and field in _NAMED_FIELDS else field
        secrets += _secrets_in_run(masker, name, literals, typed, inside, layout)
        if field:
            given_name = literals[0].text if field in _NAMING_FIELDS else ""
    return splice(source, secrets)


def mask_broken_json(masker: Masker, source: str) -> str:
    """Mask the secrets in a line that is not valid JSON, treating it as a possible prompt."""
    literal = _Literal(source, 0)
    return splice(source, map(literal.in_source, masker.find(literal.text, typed=True)))


def _mask_number(masker: Masker, token: re.Match[str]) -> str:
    """Replace a bare JSON number with a masked string, if it is a known secret."""
    masked = masker.mask(token[3]) if token[3] else token[0]
    return token[0] if masked == token[0] else f'"{masked}"'


class _Literal:
    """A JSON string's decoded text, and the way from a position in it back to the source."""

    def __init__(self, raw: str, start: int) -> None:
        self._raw = raw
        self._start = start
        self._reached = (0, 0)  # a position in the text, and the same in the source
        self.text = _unescaped(raw) if "\\" in raw else raw

    def in_source(self, secret: Secret) -> Secret:
        """Map a secret's range from the decoded string to the raw JSON. Call in text order."""
        return Secret(self._advance(secret.start), self._advance(secret.end), secret.rule)

    def _advance(self, goal: int) -> int:
        """Move forward to a position in the decoded string, and return it in the raw JSON."""
        position, place = self._reached
        for escape in re.compile(_ESCAPE).finditer(self._raw, place):
            if position + escape.start() - place >= goal:
                break
            position += escape.start() - place + 1
            place = escape.end()
        self._reached = goal, place + goal - position
        return self._start + self._reached[1]


def _unescaped(raw: str) -> str:
    """Decode the escapes of a JSON string, even a malformed one."""
    try:
        return str(json.loads(f'"{raw}"'))
    except ValueError:  # a line that does not parse
        return re.sub(_ESCAPE, lambda escape: json.loads(f'"{escape[0]}"'), raw)


def _may_hold_secret(masker: Masker, value: object) -> bool:
    """True if any string in a value may need masking. This quick pass clears most records."""
    clean = set() if masker.clean is None else masker.clean
    strings: list[str] = []
    values: list[str] = []  # of fields, which are masked apart from any neighbour
    pending = [value]
    for item in pending:
        if isinstance(item, dict):
            for field, child in item.items():
                if len(field) >= 20:  # long enough to be a key itself
                    strings.append(field)
                if not isinstance(child, str):
                    pending.append(child)
                    continue
                name = _effective_name(field, item) if field in _NAMED_FIELDS else field
                if may_name_secret(name) and masker.secrets and is_secret_field(name, child):
                    return True
                if not (field in _BLOB_FIELDS and _is_blob(field, child)) and child not in clean:
                    values.append(child)
        elif isinstance(item, list):
            pending += item
        elif isinstance(item, str):
            strings.append(item)
    strings = list(dict.fromkeys(strings + values))  # the client writes most output twice
    clipped = [string for string in strings if string.endswith(CLIP_MARKS)]
    if any(masker.find(text, typed=True) for text in ("\n".join(strings), *clipped)):
        return True
    clean.update(values)
    return False


def _effective_name(field: str, holder: dict[str, object]) -> str:
    """Return the name that another field gives to a `value` field, or else its own."""
    given = map(holder.get, _NAMING_FIELDS)
    return next((name for name in given if isinstance(name, str)), field)


def _is_blob(field: str, text: str) -> bool:
    """True if a field holds long base64 data, such as an image, which is never masked."""
    return (
        field in _BLOB_FIELDS
        and len(text) > 200
        and text[:200].replace("+", "").replace("/", "").isalnum()
        and " " not in text
    )


def _runs_of_strings(source: str) -> Iterator[tuple[str, list[_Literal]]]:
    """Yield the strings of a JSON text with their field's name, an array's neighbours together.

    The client stores a patch line by line, and a private key or span covers many lines.
    """
    field = ""
    end = 0
    run: list[_Literal] = []
    for match in re.finditer(_LITERAL, source):
        gap = source[end : match.start()].strip()
        literal = _Literal(match[1], match.start(1))
        end = match.end()
        if run and (match[2] or gap != ","):
            yield field, run
            field, run = "", []
        if match[2]:
            yield "", [literal]
            field = literal.text
        else:
            run.append(literal)
    if run:
        yield field, run


def _secrets_in_run(
    masker: Masker,
    field: str,
    literals: list[_Literal],
    typed: Container[str],
    inside: Container[str],
    layout: RecordLayout,
) -> Iterator[Secret]:
    """Find the secrets in adjacent JSON strings, and yield their ranges in the raw JSON."""
    text = "\n".join(literal.text for literal in literals)
    if _is_blob(field, text):
        return
    if masker.secrets and is_secret_field(field, text):
        secrets = [Secret(0, len(text), "secret")]
    elif layout.is_placing_field(field):
        secrets = masker.find_unclipped(text)
    else:
        secrets = masker.find(text, text in typed, text in inside)
    offset = 0
    first = 0
    for literal in literals:
        limit = offset + len(literal.text)
        while first < len(secrets) and secrets[first].end <= offset:
            first += 1
        for index in range(first, len(secrets)):
            start, end, rule = secrets[index]
            if start >= limit:
                break
            if literal.text:
                part = Secret(max(start, offset) - offset, min(end, limit) - offset, rule)
                yield literal.in_source(part)
        offset = limit + 1
