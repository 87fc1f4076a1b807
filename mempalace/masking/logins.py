"""Finds passwords by their place: in a URL, on a command line, or after a user in a call.

Every saving Stop loads this and few meet a password, so the modules that judge one load on use.
"""

import re
from collections.abc import Iterator

from mempalace.masking.credentials import Secret, Signs, positions
from mempalace.masking.randomness import looks_like_words, looks_random

URL = "://"
# The arguments of one command, which may go on over escaped line breaks.
_ARGUMENTS = r"""(?:(?:"[^"\n]{0,200}"|'[^'\n]{0,200}'|\\\n|[^\n|;&"']){0,400}?[ ])??"""
_WORD = r"""(?:'([^'\n]{1,200})'|"([^"\n]{1,200})"|([^\s'"\x1b][^\s'"\x1b]{0,200}))"""
_USER_AND_WORD = (
    r"""(?:'[^\s:']{1,99}:([^'\n]{1,200})'|"[^\s:"]{1,99}:([^"\n]{1,200})"|[^\s:'"]{1,99}:"""
    rf"{_WORD})"
)
_STRING = r"""(?:'([^'\n]{1,200})'|"([^"\n]{1,200})")"""
_ANY_STRING = r"""(?:'[^'\n]{0,99}'|"[^"\n]{0,99}"|[\w.]{1,40})"""

# Name, the signs, a text that must follow soon, and the pattern for what follows a sign.
# Its last group to match is the password.
RULES = (
    ("curl-password", ("curl ", "curl.exe "), "-",
     rf"{_ARGUMENTS}(?:-[A-Za-z]{{0,5}}u ?|--(?:proxy-)?user[ =]){_USER_AND_WORD}"),
    ("curl-password", ("curl ",), "-b ", rf"{_ARGUMENTS}-b ['\"]?\w{{1,40}}=([\w%.+/=-]{{16,}})"),
    ("mysql-password", ("mysql ", "mysqldump ", "mysqladmin ", "mariadb ", "mariadb-dump "), "-p",
     rf"{_ARGUMENTS}-p(?![\d.]+:\d+(?::\d+)?(?:/tcp)?(?!\S)|-|(?:rint[0f]?|rune|erm|ath)\b){_WORD}"),
    ("command-password",
     ("sshpass ", "docker login ", "podman login ", "registry login ", "az login ", "oc login ",
      "mongo ", "mongosh ", "mongodump ", "mongorestore "), "-p",
     rf"{_ARGUMENTS}-p (?![\d.]+:\d+(?::\d+)?(?!\S)|\d+ ){_WORD}"),
    ("command-password", ("sqlcmd ", "zip ", "unzip ", "mosquitto_pub ", "mosquitto_sub ",
                          "ipmitool "),
     "-P ", rf"{_ARGUMENTS}-P {_WORD}"),
    ("command-password", ("7z ", "7za ", "rar ", "unrar "), " -p", rf"{_ARGUMENTS}-p{_WORD}"),
    ("command-password", ("secret set ",), " -", rf"{_ARGUMENTS}(?:-b|--body)[ =]{_WORD}"),
    ("command-password", ("redis-cli ",), "-a ", rf"{_ARGUMENTS}-a {_WORD}"),
    ("command-password", ("ldapsearch ", "ldapadd ", "ldapmodify "), "-w ",
     rf"{_ARGUMENTS}-w {_WORD}"),
    ("command-password", ("htpasswd ",), "-",
     rf"-(?:[A-Za-z]{{0,3}}n[A-Za-z]{{0,3}}"
     rf"|(?=[A-Za-z]{{0,3}}b)[A-Za-z]{{1,4}} \S{{1,99}}) \w{{1,40}} {_WORD}"),
    ("command-password", ("smbclient ",), "%", rf"{_ARGUMENTS}-U [\w\\/.-]{{1,60}}%{_WORD}"),
    ("command-password", ("-passin ", "-passout ", "-password ", "-pass "), "pass:",
     f"pass:{_WORD}"),
    ("command-password", ("ConvertTo-SecureString ",), "", rf"(?:-String )?{_STRING}"),
    ("command-password", ("echo ",), "| sudo -S ", rf"{_WORD} \| sudo -S "),
    ("command-password", ("echo ",), "--password-stdin",
     rf"(?:-n )?{_WORD} \| \w+ (?:\w+ )?login "),
    ("command-password", ("echo ",), "chpasswd", rf"{_USER_AND_WORD} \| (?:sudo )?chpasswd"),
    ("command-password", ("http ", "https "), "-a ", rf"(?:\S{{1,99}} ){{0,3}}-a {_USER_AND_WORD}"),
    ("sql-password", ("IDENTIFIED ", "identified "), "",
     rf"(?i:(?:with \w{{1,40}} )?by ){_STRING}"),
    ("sql-password", ("IDENTIFIED BY ",), "", r"(?!PASSWORD|RANDOM)(\w{4,99})(?=;|$)"),
    ("sql-password", (":5432:",), "", r"[\w*-]{1,63}:[\w*-]{1,63}:([^\s\x1b]{4,200})"),
    ("login-password",
     ("auth=(", "BasicAuth(", "DigestAuth(", "Credential(", "Credentials(", ".login("), ",",
     rf"{_ANY_STRING}, ?{_STRING}\)"),
    ("login-password", (".fill(", ".type("), "assword",
     rf"[^,\n]{{1,40}}assword[^,()\n]{{1,9}}, ?{_STRING}"),
    ("login-password", ("login: ", "Login: "), "/ ",
     r"[\w.@-]{1,60} / (?=\S*\d)(?=\S*[A-Za-z])(\S{6,99})"),
    ("login-password", ("getConnection(", "new PDO(", "mysqli(", "mysqli_connect("), ",",
     rf"\$?{_ANY_STRING}, ?\$?{_ANY_STRING}, ?{_STRING}"),
)  # fmt: skip
GO_DSN = "@tcp("
# Each sign, with the texts of which one must follow it.
SIGNS = {URL: ["@"], GO_DSN: [""]} | {
    sign: [needed for _, others, needed, _ in RULES if sign in others]
    for _, signs, _, _ in RULES
    for sign in signs
}

_REACH = 410
_PATH_AND_QUERY = r"[\w.:-]+/[\w/.-]*\?\w+="
_BEFORE_AN_ARGUMENT = ("--name ", " up ", "install ", "cd ", "ls ", "/lib/")
_SQL = r"(?i)\b(?:(?:create|alter) user|grant) "
_HOST = r"@(?!sha256:)(?:[\w.-]+|\[[0-9a-f:]+\]|\$?\{\w+\})(?::\d+)?(?![^\s/?,;:)\]}>\"'`\\\x1b])"


def find_logins(text: str, signs: Signs = None) -> Iterator[Secret]:
    """Yield each password that its place gives away: in a command, a call or a URL."""
    if signs is not None and signs.isdisjoint(SIGNS):
        return
    present = text if signs is None else signs
    for name, rule_signs, needed, pattern in RULES:
        if signs or needed in text:
            for sign in rule_signs:
                if sign in present:
                    yield from _find_after_sign(text, sign, name, needed, pattern)
    for position in positions(text, URL):
        # Nearly every save has some URL, and this spares it compiling the patterns.
        if text.find("@", position, position + _REACH) >= 0:
            yield from _find_in_url(text, position + len(URL))
    for position in positions(text, GO_DSN):
        start = max(0, position - 200)
        match = re.search(r"(?<![^\s\"'`=])[\w.-]+:([^\s\"'`]+)$", text[start:position])
        if match and _is_password(match[1]):
            yield Secret(start + match.start(1), position, "url-password")


def _find_after_sign(
    text: str, sign: str, rule: str, needed: str, pattern: str
) -> Iterator[Secret]:
    """Yield the password that a rule's pattern finds after each `sign`, such as "mysql "."""
    for position in positions(text, sign):
        start = position + len(sign)
        has_needed = text.find(needed, start, start + _REACH) >= 0
        if not (has_needed and _is_used_as_command(text, position, sign)):
            continue
        if match := re.compile(pattern).match(text, start):
            group = match.lastindex or 0
            if _is_password(match[group]):
                yield Secret(*match.span(group), rule)


def _is_used_as_command(text: str, position: int, sign: str) -> bool:
    """True unless a command's name is only part of a longer name, an argument or a sentence."""
    before = text[max(0, position - 200) : position]
    if sign == "identified ":  # which is English too
        return bool(re.search(_SQL, before))
    if not (sign[0].islower() and sign.endswith(" ")):
        return True
    # The name of a program may also be that of a container, a folder or a kind of file.
    is_glued = (before[-1:].isalnum() or before.endswith((".", "-", "_"))) and before[-2:] != "\\n"
    is_coloured = before.endswith("m") and "\x1b" in before[-12:]
    return is_coloured or not (is_glued or before.endswith(_BEFORE_AN_ARGUMENT))


def _is_password(value: str) -> bool:
    """True if a value is long enough for a password, and is no placeholder."""
    from mempalace.masking.values import is_placeholder

    return len(value) >= 4 and not is_placeholder(value)


def _find_in_url(text: str, start: int) -> Iterator[Secret]:
    """Yield the password or token in the user part of a URL. `start` is just after its `://`."""
    from mempalace.masking.extents import open_quote

    before = text[max(0, start - 120) : start].rpartition("\n")[2]
    quotes = open_quote(before) + "".join(re.findall(r"([\"'`])[\w+:]+://$", before))
    run = re.split(rf"[\s{quotes}]|\w{{2,12}}://", text[start : start + _REACH], maxsplit=1)[0]
    match = re.match(r"([^:/?#\[<>\"'`]*?)(?::|@(?![\w.-]+:[^\d]\S*@))", run)
    if not match or "@" not in run:
        return
    user = match[1]
    is_token = looks_random(user, 20) and re.fullmatch(r"[\w%+=.~-]+", user)
    if is_token and re.match(r"@|:(?:x-oauth-basic|x|X)?@", run[len(user) :]):  # a dummy password
        yield Secret(start, start + len(user), "url-password")
        return
    if match[0].endswith(":") and (end := _password_end(run, match.end())):
        password = run[match.end() : end]
        is_path = re.search(r"[/?#<>\"'`]", password) and (
            re.match(r"\d{2,5}[/?#]", password) or not _may_be_unescaped(password)
        )
        if not is_path and _is_password(password):
            yield Secret(start + match.end(), start + end, "url-password")


def _may_be_unescaped(password: str) -> bool:
    """True if a text with URL delimiters in it may still be a password that nobody escaped."""
    return looks_random(password) or bool(
        re.fullmatch(r"[\w!$%^&*@-]+[#?][\w!#$%^&*@-]*", password)
    )


def _password_end(run: str, start: int) -> int:
    """Find the @ that ends a URL's password, or return 0.

    That is the last one before a host, unless an earlier one leads on to an ordinary path or query.
    """
    hosts = list(re.compile(_HOST).finditer(run, start + 1))
    for host in hosts[:-1][:3]:
        between = run[host.start() + 1 : hosts[-1].start()]
        if len(between) > 8 and (looks_like_words(between) or re.match(_PATH_AND_QUERY, between)):
            return host.start()
    return hosts[-1].start() if hosts else 0
