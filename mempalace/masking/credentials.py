"""Finds credentials by their shape: provider keys, tokens and private keys."""

import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from mempalace.masking.randomness import looks_random

# A sign is a short text without which a rule cannot match. These are all the signs that a text may
# have, or None if nothing has looked for them.
Signs = Set[str] | None


class Secret(NamedTuple):
    """A range of text to mask, and the name of the rule that found it."""

    start: int
    end: int
    rule: str


_KEY = "[A-Za-z0-9_-]"
_ALNUM = "[A-Za-z0-9]"
# Prose and file names have hyphens too; a key also has a long run with a digit or a capital.
_RANDOM = rf"(?={_KEY}{{0,40}}?(?=[a-z]{{0,40}}[A-Z0-9]){_ALNUM}{{16}})"
_PEM_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# What may stand between two lines of a key: escapes, quotes, diff marks, line numbers, headers.
_PEM_GAP = (
    r"(?:\\+[nrt]|[\s\"',>#→+-]|\d{1,6}[\t→:]"
    r"|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,80}){0,60}+"
)
_BASE64 = "[A-Za-z0-9+/=]"
# A file name from grep, or a service and a time from a log, before a line that is all base64.
_PEM_PREFIX = rf"\r?\n[^\n]{{1,200}}?[\s:|\]-](?={_BASE64}{{40,}}+\r?(?:\n|$))"
_PEM_PREFIXED_HEADERS = (
    r"(?:\r?\n[^\n]{1,200}?(?:Proc-Type|DEK-Info): [^\n]{0,80}+){0,2}+"
    r"(?:\n[^\n]{1,200}+(?<=[\s:|])(?=\n))?"
)

# Name, the text that a match starts with, and the rest of the pattern. If the pattern has a
# group, only that is masked. Patterns are compiled when their start is seen, as most never are.
RULES = (
    ("anthropic-key", ("sk-ant-",), rf"{_KEY}{{20,}}"),
    ("openai-key", ("sk-",),
     rf"(?:(?:proj|svcacct|admin)-(?={_KEY}{{40}})|{_RANDOM}){_KEY}{{20,}}"),
    ("stripe-key", ("sk_", "rk_"), rf"(?:live|test)_{_ALNUM}{{16,}}"),
    ("stripe-webhook-secret", ("whsec_",), rf"{_BASE64}{{24,}}"),
    ("github-token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), rf"{_ALNUM}{{30,}}"),
    ("github-pat", ("github_pat_",), r"[A-Za-z0-9_]{40,}"),
    ("gitlab-token", ("glpat-",), rf"{_KEY}{{20,}}(?:\.{_KEY}+)*"),
    ("aws-key-id", ("AKIA", "ASIA"), r"[A-Z0-9]{16,}(?![a-z+])"),
    ("google-key", ("AIza",), rf"{_KEY}{{35,}}"),
    ("google-oauth", ("ya29.", "GOCSPX-"), rf"{_KEY}{{24,}}(?:\.{_KEY}+)*"),
    ("slack-token", ("xox", "xapp"), r"[a-z]?-\d[A-Za-z0-9-]{10,}"),
    ("slack-webhook", ("hooks.slack.com/",), r"[a-z]+/([A-Za-z0-9/]{24,})"),
    ("huggingface-token", ("hf_",), rf"{_ALNUM}{{30,}}"),
    ("npm-token", ("npm_",), rf"{_ALNUM}{{36,}}"),
    ("pypi-token", ("pypi-Ag",), rf"{_KEY}{{40,}}"),
    ("sendgrid-key", ("SG.",), rf"{_KEY}{{22,200}}+\.{_KEY}{{30,}}"),
    ("groq-key", ("gsk_",), rf"{_ALNUM}{{40,}}"),
    ("xai-key", ("xai-",), rf"{_ALNUM}{{40,}}"),
    ("digitalocean-token", ("dop_v1_",), rf"{_ALNUM}{{40,}}"),
    ("age-key", ("AGE-SECRET-KEY-1",), r"[A-Z0-9]{40,}"),
    ("jwt", ("eyJ",), rf"{_KEY}{{8,2000}}+\.{_KEY}{{8,}}+\.{_KEY}*"),
    (
        "private-key",
        ("-----BEGIN ",),
        rf"{_PEM_LABEL}{_PEM_PREFIXED_HEADERS}"
        rf"(?:(?:{_PEM_GAP}|{_PEM_PREFIX}){_BASE64}{{20,}}+)++"
        rf"(?:(?:{_PEM_GAP}{_BASE64}++){{0,2}}?(?:\\+[nr]|[^A-Za-z\\]){{0,40}}?"
        rf"-----END {_PEM_LABEL}|(?:\r?\n[^\n]{{1,280}})??\r?\n[^\n]{{1,200}}?-----END {_PEM_LABEL}"
        rf"|{_PEM_GAP}{_BASE64}{{0,19}}=)?",
    ),
    ("bearer-token", ("Bearer ", "bearer ", "BEARER "), r"([A-Za-z0-9._~+/|-]{16,}=*)"),
    ("basic-auth", ("Basic ", "basic "),
     rf"(?=[A-Za-z]{{0,60}}[0-9=+]|.[a-z]*[A-Z]\w*[A-Z])({_BASE64}{{12,}})"),
    ("encoded-private-key", ("LS0tLS1CRUdJTi",),
     rf"(?:BQUklWQVRF|BSU0EgUFJJVkFU|BFQyBQUklWQVRF|BPUEVOU1NIIFBSSVZB){_BASE64}{{20,}}"),
    ("url-signature", ("&sig=", "?sig=", "X-Amz-Signature=", "X-Goog-Signature="),
     r"([A-Za-z0-9%+/=]{32,})"),
    ("discord-webhook", ("discord.com/api/webhooks/", "discordapp.com/api/webhooks/"),
     rf"\d+/({_KEY}{{40,}})"),
    ("telegram-token", (":AA",), rf"(?<=\d{{8}}:AA){_KEY}{{32,}}"),
    ("vault-token", ("hvs.", "hvb."), rf"{_KEY}{{24,}}"),
    ("provider-key",
     ("shpat_", "shpss_", "shpca_", "glrt-", "gldt-", "glptt-", "glsa_", "glc_", "dckr_pat_",
      "lin_api_", "ntn_", "sbp_", "sb_secret_", "pplx-", "r8_", "nvapi-", "tskey-", "dp.pt.",
      "dp.st.", "PMAK-", "NRAK-", "sntrys_", "sntryu_", "ATATT3", "sq0atp-", "sq0csp-", "xkeysib-",
      "pscale_pw_", "pscale_tkn_", "rubygems_", "doo_v1_", "dor_v1_", "figd_", "lsv2_", "tvly-",
      "pcsk_", "dapi", "sk-or-"),
     rf"{_RANDOM}{_KEY}{{24,}}=*"),
)  # fmt: skip

_RULES_BY_START = {start: (name, rest) for name, starts, rest in RULES for start in starts}
_ORDER = list(_RULES_BY_START)
# "Basic" is also a word, so it counts only in a header.
_NEEDS_HEADER = "basic-auth"
_MAY_BE_WORDS = ("bearer-token", "provider-key", "vault-token")
_ENDS_IN_ESCAPE = r"(?:\\[nrt]|\x1b\[[0-9;]*m|%[0-9A-F]{2})\Z"


def find_credentials(text: str, signs: Signs = None) -> Iterator[Secret]:
    """Yield each key or token in a text that has a known prefix and shape."""
    present = _RULES_BY_START.keys() if signs is None else _RULES_BY_START.keys() & signs
    for start in sorted(filter(text.__contains__, present), key=_ORDER.index):
        name, rest = _RULES_BY_START[start]
        resume = 0
        for position in positions(text, start):
            if position < resume or not _may_start_at(text, position, name):
                continue
            if match := re.compile(rest).match(text, position + len(start)):
                resume = match.end()
                if name not in _MAY_BE_WORDS or looks_random(match[0][-32:]):
                    first, end = match.span(1) if match.lastindex else (position, resume)
                    yield Secret(first, end, name)


def positions(text: str, sign: str) -> Iterator[int]:
    """Yield each position at which a substring occurs in a text, without overlaps."""
    position = text.find(sign)
    while position >= 0:
        yield position
        position = text.find(sign, position + len(sign))


def _may_start_at(text: str, position: int, name: str) -> bool:
    """True if a key could start here: at a word's start, and not within a longer encoded blob."""
    if name == _NEEDS_HEADER:
        return "authorization" in text[max(0, position - 24) : position].lower()
    before = text[max(0, position - 64) : position]
    if not before or not text[position].isalpha():
        return True
    if before[-1] in "+/":
        return not re.fullmatch(f"{_BASE64}{{64}}", before)
    if before[-1].isascii() and before[-1].isalnum():
        escaped = "\\" in before[-2:] or "%" in before[-3:] or "\x1b" in before[-16:]
        return escaped and bool(re.search(_ENDS_IN_ESCAPE, before))
    return True
