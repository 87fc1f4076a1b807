"""Tells a secret from the placeholders, labels and code that stand where a secret might."""

import re

from mempalace.masking.names import NameKind
from mempalace.masking.randomness import looks_like_words, looks_random

_SHORTEST_RANDOM = {NameKind.PASSWORD: 8, NameKind.TOKEN: 10, NameKind.VAGUE: 20}
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

# These are never secrets, however random they look.
_NEVER_SECRET = (
    r"\[REDACTED|/(?:Users|home|run|etc|tmp|var|mnt|opt|usr|dev|private|Volumes)/|[A-Z]:\\+\w{3}"
    r"|[a-z][a-z0-9+]{1,20}://|arn:aws|\$\{\w+\}$|\$[A-Z_]+$|.*(?:\.\.\.|…|\*\*\*\**)$"
    r"|.*(?:xxxxx|XXXXX|\[\^?(?:a-z|A-Z|0-9)|A-Za-z|a-zA-Z|a-z0-9|&(?:[lg]t|quot);|&#x\w\w;|efghijklmno|EFGHIJKLMNO)"
    r"|[A-Za-z]+\\+(?:x|u00)[0-9A-Fa-f]{2}[a-z]"
    r"|(?:\\+x[0-9a-f]{2}){2}|\(?0x[0-9a-fA-F]{1,16}[UL]*\)?$|[{\[]+\\*\"\w+\\*\""
    r"|(?:ssh-(?:rsa|ed25519)|pk_(?:live|test))"
    r"|\d{4}-\d\d-\d\d|-----BEGIN (?:PUBLIC|CERT)|<[\w.+-]+@[\w.-]+>"
    r"|.*(?:\{[a-z_]{4,}[}\[.]|\*{4}|\.(?:png|jpe?g|pdf|zip|csv|json)$)|<\|\w+\|>|<[a-z_-]{4,}>|sha\d{1,3}[-:]"
    r"|0x[0-9a-fA-F]{40}$|(?:projects|vault:secret)/"
    r"|\^.*\$$|/\^.*\$/[a-z]*[;,)]?$|qr[/{].*\\|[BCI]<\$?[a-z_]+>"
)
_PLACEHOLDER = (
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*(?![a-z])|\$[A-Za-z_]+(?:$|->|\[|::?)|\$\d$|[<{\[(].*[>}\])]$"
    r"|[<{\[(]+$|\{\{|<%|%[s(]|%\w+%$|[#f]\{|[:@!*&][a-z_]+$|[~^<>=]*v?\d+\.\d+\.[\dx]\S*$|--?[a-z]"
    r"|(?:~|\.\.?)?/[\w./-]*$|[\w/.-]+\.(?:pem|key|json|txt|py|js|ts|html|md|ya?ml)$|.*[$#]?\{\w+\}"
    r"|(?i:your[\W_]?[a-z]|(?:[\W_]|x)*$|(?:sha|aes|md|utf|base)-?\d+$|.*[_ -]here$"
    r"|(?:none|null|nil|true|false|undefined|str|string|bytes|text|bool|boolean|int|any|required"
    r"|optional|redacted|hidden|masked|filtered|empty|yes|no|await|new|unknown|number|object"
    r"|inherit|enabled|disabled|auto|default|prompt|changed|unchanged|invalid|missing"
    r"|(?:my|the|some|a)?[ _-]?(?:pass(?:word|wd|phrase)?|pwd?|secret|token))$)"
)
_SENTENCE = r"(?i)pass(?:word|phrase|e\b)|secret|\b(?:must|is|not|too|the|to|for|of|an?|or)\b|[.:]$"
# A name in code has a number or two in it at most; a random string has them all over.
_WORDS = r"[A-Za-z_$][A-Za-z_]{0,79}+(?:\d{1,3}+[A-Za-z_]{0,79}+)?"
REFERENCE = rf"[&*!@]*{_WORDS}(?:(?:\??\.|::|->){_WORDS})*"
_CONSTANT = r"_*[A-Z]+\d{0,3}(?:_[A-Z]+\d{0,3})+"
_COMPOUND_NAME = (
    rf"[&*!@]*(?:.*(?:\.|::|->).*|{_CONSTANT}|_*[a-z]+\d{{0,2}}(?:_[a-z]+\d?)+|_+[a-z]+|[a-z]+_"
    r"|[A-Za-z][a-z]*\d?(?:[A-Z][a-z]{2,})+)"
)
_RESOURCE = r"[a-z0-9-]+-(?:tls|certs?|creds|credentials|secrets?|config)"
_FORM_FIELD = r"confirm|repeat|^enter|invalid|wrong|missing|label|error"
_CAPTION = r"Pass\w+:?|Kennwort|Wachtwoord|Senha|\w+:"
_CREDENTIAL = r"(?i:(?:api|access|auth|secret|bot|refresh).?(?:key|token))$|[A-Z]_TOKEN$"
_MADE_UP_TOKEN = (
    r"django-insecure-.+|(?=.{8})(?=.*[a-z])(?=.*(?:\d{3}|\w[!@#$%^&*~]|[a-z][A-Z]{4}[a-z]))\S+"
)
_LONGEST_JUDGED = 300


def is_random_secret(name: str, kind: NameKind, value: str) -> bool:
    """True if a value is random enough to be a secret under a name of this kind."""
    value = value[:_LONGEST_JUDGED]
    if not looks_random(value, _SHORTEST_RANDOM[kind]):
        return (
            kind != NameKind.VAGUE
            and _has_random_part(value)
            and not re.match(_NEVER_SECRET, value)
        )
    # AWS calls the id that makes a request repeatable a client token.
    if re.search(r"(?i)client.?token$", name) and re.fullmatch(_UUID, value):
        return False
    return not re.match(_NEVER_SECRET, value)


def is_chosen_secret(name: str, kind: NameKind, value: str) -> bool:
    """True if a literal that does not look random may still be a secret that someone made up."""
    if (
        kind == NameKind.VAGUE
        or len(value) < 4
        or is_placeholder(value)
        or re.fullmatch(_CONSTANT, value)
    ):
        return False
    if kind == NameKind.PASSWORD:
        return not _is_label(name, value)
    if re.fullmatch(_UUID, value):
        return is_random_secret(name, kind, value)
    # A token of words is mostly a name: only one with a number or a symbol in it counts.
    if re.search(_CREDENTIAL, name):
        return bool(re.fullmatch(_MADE_UP_TOKEN, value))
    return name.lower().endswith("token") and bool(re.fullmatch(r"[A-Za-z_-]{4,}\d{3,}", value))


def is_placeholder(value: str) -> bool:
    """True if a value only stands for a secret, like `$TOKEN`, `<password>` or a file's path."""
    value = value[:_LONGEST_JUDGED]
    if re.match(_NEVER_SECRET, value):
        return True
    return bool(re.match(_PLACEHOLDER, value)) and not looks_random(value)


def is_compound_name(value: str) -> bool:
    """True if a value is an identifier of several parts, like `db_pass` or `config.key`."""
    return bool(re.fullmatch(REFERENCE, value) and re.fullmatch(_COMPOUND_NAME, value))


def _has_random_part(value: str) -> bool:
    """True if one part of a long value is random, as in a key with a prefix of words."""
    if len(value) < 20 or not re.fullmatch(r"[\w.:|-]+=*", value):
        return False
    return any(looks_random(part, 16) for part in re.split(r"[_.:|-]", value))


def _is_label(name: str, value: str) -> bool:
    """True if a value is text for a form or a message, or only repeats its field's name."""
    if " " in value:
        is_heading = value[0].isupper() and not re.search(r"\d", value)
        return is_heading or not value.isascii() or bool(re.search(_SENTENCE + r"|[(){}=]", value))
    if not value.isascii():
        return not re.search(r"\d", value)
    if re.search(r"(?<![\w-])secret$", name) and re.fullmatch(
        r"\w+Secret(?:[A-Z][a-z]+){2,}", value
    ):
        return True  # a type
    if re.search(r"(?<![\w.-])[Ss]ecret$", name) and re.fullmatch(_RESOURCE, value):
        return True
    if re.search(r"\d", value):
        return False
    own_name = re.split(r"[^\w.-]", name)[-1].lower()
    letters = re.sub(r"[_.-]", "", value.lower())
    if len(letters) > 3 and letters in re.sub(r"[\W_]", "", own_name):
        return True
    return looks_like_words(value) and bool(
        re.search(_FORM_FIELD, own_name) or re.fullmatch(_CAPTION, value)
    )
