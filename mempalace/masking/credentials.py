"""Finds credentials by their shape: provider keys, tokens, private keys, passwords in URLs."""

from __future__ import annotations

import re
from collections.abc import Iterator

Secret = tuple[int, int, str]  # start, end and the name of the rule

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
        rf"{_PEM_LABEL}(?:{_PEM_GAP}{_BASE64}{{20,}}+)++"
        rf"(?:(?:{_PEM_GAP}{_BASE64}++){{0,2}}?(?:\\+[nr]|[^A-Za-z\\]){{0,40}}?"
        rf"-----END {_PEM_LABEL}|{_PEM_GAP}{_BASE64}{{0,19}}=)?",
    ),
    ("bearer-token", ("Bearer ", "bearer "), r"(?=[\w.~+/-]{0,60}\d)([A-Za-z0-9._~+/-]{16,}=*)"),
    ("basic-auth", ("Basic ",),
     rf"(?=[A-Za-z]{{0,60}}[0-9=+]|.[a-z]*[A-Z]\w*[A-Z])({_BASE64}{{12,}})"),
    ("url-password", ("://",),
     r"[^\s:/@\[\"'<>]{0,200}+:(?![$<{*\[]|%s@|\d+[?#,])([^\s/\"'<>]{1,200})@(?!sha256:)[\w\[]"),
    ("curl-password", ("curl ",),
     r"(?:[^\n|]|(?<=\\)\n){0,400}?(?<= )(?:-u|--user) ['\"]?[^\s:]+:([^\s$<{\['\"][^\s'\"]*)"),
    ("mysql-password", ("mysql ", "mysqldump "),
     r"(?:[^\n|]{0,200}? )?-p['\"]?([^\s$<{\['\"-][^\s'\"]*)"),
)  # fmt: skip

_STARTS = [(start, name, rest) for name, starts, rest in RULES for start in starts]
# "Basic" is also a word, so it counts only in a header.
_NEEDS_HEADER = "basic-auth"
_GLUED_BUT_APART = r"(?:\\[nrt]|\x1b\[[0-9;]*m|%[0-9A-F]{2})\Z"


def find_credentials(text: str) -> Iterator[Secret]:
    for start, name, rest in _STARTS:
        position = text.find(start)
        while position >= 0:
            resume = position + len(start)
            if _may_start_at(text, position, name) and (
                match := re.compile(rest).match(text, resume)
            ):
                yield (*match.span(1), name) if match.lastindex else (position, match.end(), name)
                resume = match.end()
            position = text.find(start, resume)


def _may_start_at(text: str, position: int, name: str) -> bool:
    """A key starts a word, and is not a stretch of some longer encoded blob."""
    if name == _NEEDS_HEADER:
        return "authorization" in text[max(0, position - 24) : position].lower()
    if name == "url-password":
        return _has_user_part(text, position)
    if name == "curl-password" and text.find("-u", position, position + 410) < 0:
        return False
    before = text[max(0, position - 64) : position]
    if not before or not text[position].isalpha():
        return True
    if before[-1] in "+/":
        return not re.fullmatch(f"{_BASE64}{{64}}", before)
    if before[-1].isascii() and before[-1].isalnum():
        escaped = "\\" in before[-2:] or "%" in before[-3:] or "\x1b" in before[-16:]
        return escaped and bool(re.search(_GLUED_BUT_APART, before))
    return True


def _has_user_part(text: str, position: int) -> bool:
    # Nearly every save has some URL, and this spares it compiling the pattern.
    return text.find("@", position, position + 410) >= 0
