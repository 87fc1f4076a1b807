"""Says whether a random value is a secret, by the syntax around it and the nearest name."""

import re

from mempalace.conversation.provenance import MASK
from mempalace.masking import names
from mempalace.masking.randomness import looks_like_words
from mempalace.masking.values import is_placeholder

_QUOTE = r"(?:\\{0,7}[\"'`“‘«「]|\*\*)"
_OPENING = rf"(?:[bru]?{_QUOTE})?$"
_NAME = r"(?<![^\s\"'`*=,;({\[.$?&])(?:(\w+) )?((?:[A-Za-z_]|[^\0-\x7f])[^\s\"'`*=:,;()\[\].&]*)"
_ASSIGNED = rf"{_NAME}{_QUOTE}?\]?(?:: ?\w+ (?==))?\s*(?::(?=\W)|[：＝]|:?=|=>)\s*{_OPENING}"
_FLAG = rf"(?<!\S)()--?([A-Za-z][\w-]*) +{_OPENING}"
_ARGUMENT = rf"(?<!Id|ID|id)[(,] ?[bru]?{_QUOTE}$"
_WORD = rf"(?:\s|[^\0-\x7f]|\s[A-Za-z][\w.@-]*:){_OPENING}"
# Part of a URL, a path, a file's name or some longer encoded text.
_WITHIN = r"[.\\%$@~]$|(?:://|base64,|arn:)\S*$"
_CONTINUES = r"[\\%$@(*:]\w|\.[\w.]|[=(\[]|\?\S"
_SHORT_FOR_SECRET = r"(?i)key|sk|tok|tkn|sec|pin|otp"
_SESSION = r"(?i).*sess(?:ion)?[_-]?id|sid"
# A name in several words is most often one of a program's own, and says what its value is.
_COMPOUND = r"[A-Za-z\d]*[a-z\d](?:[A-Z]|-\w)[A-Za-z\d-]*"
_TAKES_A_KEY = r"(?:\b(?:sign|jwt\.\w+|hmac\.new)|Hmac|Cipheriv|Fernet|Client)\([^()]*$"
_ABOUT_SECRETS = (
    r"(?i)(?<![a-z])(?:keys?|log[ -]?in|env[ :](?:add|set)|net user)(?![a-z])|crypt\b|\bnew \w+\(.$"
)
_NO_SECRET = {
    *names.ABOUT_THE_SECRET, *names.HARMLESS_KEYS, "public", "pub", "pubkey", "pk", "publishable",
    "next", "page", "idempotency", "h", "crc", "hashes", "sum", "integrity", "etag", "commit",
    "rev", "revision", "build", "tag", "branch", "nonce", "iv", "cursor", "signature", "sig",
    "boundary", "data", "content", "blob", "base", "b", "encoded", "bytes", "expected", "actual",
    "input", "output", "result", "filename", "folder", "href", "src", "slug", "class", "addr",
    "tx", "cid", "request", "trace", "span", "job", "task", "order", "call", "message",
}  # fmt: skip


def is_secret_in_context(before: str, value: str, after: str) -> bool:
    """True if a random value is a secret, going by the text before and after it on its line."""
    if _is_identifier(value) or re.match(_CONTINUES, after):
        return False
    return _context_suggests_secret(before, value, after) and not is_placeholder(value)


def _context_suggests_secret(before: str, value: str, after: str) -> bool:
    """True if the name or syntax around a value suggests a secret.

    Hex is usually a hash, so it needs stronger evidence than letters of mixed case do.
    """
    is_mixed = _is_mixed_case(value)
    if not (is_mixed or re.fullmatch(r"(?:[a-z]+_){0,2}[A-Za-z0-9]{20,}", value)):
        return False
    assigned = re.search(_ASSIGNED, before) or re.search(_FLAG, before)
    owner, name = assigned.groups("") if assigned else ("", "")
    if re.fullmatch(_SESSION, name):
        return is_mixed or (before.endswith("=") and value.isalnum())
    if re.search(_WITHIN, before):
        return False
    if re.fullmatch(_SHORT_FOR_SECRET, name):
        may_be_hash = not is_mixed and f'"{name}":' in before
        return owner.lower() not in _NO_SECRET and not may_be_hash
    line = before + after.partition("|")[2]
    if re.search(_ARGUMENT, before):
        return bool(re.search(_TAKES_A_KEY, before)) or (is_mixed and _is_about_secrets(line))
    words = names.split_words(name or before)[-2:]
    is_judged = name and len(words) > 1 and words[-1] in names.WORDS  # by `names`, like `cache_key`
    if not is_mixed or is_judged or name.endswith("id") or _NO_SECRET.intersection(words):
        return False
    if name and not re.fullmatch(_COMPOUND, name):
        return True
    return bool(re.search(_WORD, before)) and _is_about_secrets(line)


def _is_about_secrets(line: str) -> bool:
    """True if a line mentions a password, a key, logging in or encryption."""
    line = re.sub(MASK, "", line)  # or a second pass would mask more
    return any(names.find_names(line)) or bool(re.search(_ABOUT_SECRETS, line))


def _is_mixed_case(value: str) -> bool:
    """True if a value mixes cases as base64 does, and is no `usr_` id, encoded JSON or path."""
    capitals, small = sum(map(str.isupper, value)), sum(map(str.islower, value))
    is_worded = re.search(r"^(?:[a-z]{2,}[_-]|[A-Z]{2,}_|eyJ)|(?:^|[/_-])[a-z]{4,}[/_-]", value)
    return min(capitals, small) * 8 >= len(value) and not is_worded


def _is_identifier(value: str) -> bool:
    """True if much of a value is made of words, as a name in code is."""
    words = filter(
        looks_like_words, re.findall(r"[A-Z][a-z]{3,}|(?<![A-Z])[a-z]{5,}|[A-Z]{6,}", value)
    )
    return 5 * sum(map(len, words)) >= 2 * len(value)
