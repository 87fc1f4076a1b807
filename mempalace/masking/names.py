"""Finds names that suggest a secret, such as `DB_PASSWORD`, and says what kind each is."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import pairwise

from mempalace.masking.credentials import Signs


class NameKind(StrEnum):
    """What a name says about its value, which decides how secret that must look to be masked."""

    PASSWORD = "password"  # people choose these, so any word may be one
    TOKEN = "token"  # machines make these, so the value must look like one
    VAGUE = "vague"  # such as `stripe_key`: only a long random value counts
    HEADER = "header"  # Authorization, whose secret follows a scheme
    COOKIE = "cookie"  # a list of values, each of which may be a token


# Each stem is searched for once; the words that begin with it are listed longest first.
_WORDS_BY_STEM = {
    "pass": {
        "passphrase": NameKind.PASSWORD,
        "password": NameKind.PASSWORD,
        "passwort": NameKind.PASSWORD,
        "passcode": NameKind.PASSWORD,
        "passwd": NameKind.PASSWORD,
        "passord": NameKind.TOKEN,
        "passe": NameKind.TOKEN,
        "pass": NameKind.PASSWORD,
    },
    "pw": {"pwd": NameKind.PASSWORD, "pw": NameKind.TOKEN},
    "secret": {"secretkey": NameKind.TOKEN, "secret": NameKind.PASSWORD},
    "token": {"token": NameKind.TOKEN},
    "key": {"keys": NameKind.VAGUE, "key": NameKind.VAGUE},
    "auth": {"authorization": NameKind.HEADER, "auth": NameKind.VAGUE},
    "cred": {"credentials": NameKind.VAGUE, "credential": NameKind.VAGUE, "creds": NameKind.VAGUE},
    "cookie": {"cookie": NameKind.COOKIE},
    "salt": {"salt": NameKind.VAGUE},
    "psk": {"psk": NameKind.PASSWORD},
    "_pat": {"_pat": NameKind.VAGUE},
}
# A value of mixed letters is found under any name. These are for hex, and passwords with symbols.
_FOREIGN_PASSWORD_WORDS = (
    "contraseña", "senha", "kennwort", "wachtwoord", "lösenord", "salasana", "hasło", "heslo",
    "şifre", "mật khẩu", "пароль", "密码", "密碼", "口令", "パスワード", "비밀번호",
)  # fmt: skip
_FOREIGN_KEY_WORDS = ("clave", "chave", "schlüssel", "ключ", "токен", "密钥", "令牌")
_WORDS_BY_STEM |= {word: {word: NameKind.TOKEN} for word in _FOREIGN_PASSWORD_WORDS}
_WORDS_BY_STEM |= {word: {word: NameKind.VAGUE} for word in _FOREIGN_KEY_WORDS}
# One rare letter is found much sooner than a word, and most texts lack it.
_STEMS = [(max(stem), stem, words) for stem, words in _WORDS_BY_STEM.items()]
WORDS = tuple(word for words in _WORDS_BY_STEM.values() for word in words)

# What may stand before the word, and what may follow it.
_SECRET_KEY_PREFIXES = (
    "api", "access", "secret", "private", "priv", "auth", "account", "master", "signing", "app",
    "encryption", "license", "licence", "client", "shared", "subscription", "admin", "service",
)  # fmt: skip
_PASS_PREFIXES = (
    "db", "smtp", "mail", "ftp", "ssh", "sql", "redis", "mongo", "admin", "root", "store", "key",
    "require", "auth", "become", "vault", "pg", "wifi",
)  # fmt: skip
_HARMLESS_PREFIXES = (
    "existing", "reset", "forgot", "change", "show", "hide", "max", "min", "num", "has", "public",
    "pub", "publishable", "next", "page", "continuation", "pagination", "sync", "idempotency",
    "request", "cancel", "cancellation", "resume", "starting",
    "lock", "action", "no", "use", "require", "allow", "enable", "is",
)  # fmt: skip
HARMLESS_KEYS = (
    "cache", "primary", "foreign", "sort", "partition", "row", "object", "storage", "host", "gpg",
    "site", "websocket", "dedup", "routing", "hash", "project", "s3", "file", "index",
    "unique", "query", "map", "group", "verify", "verifying", "kms", "send", "image",
)  # fmt: skip
_NEUTRAL_SUFFIXES = (
    "prod", "production", "dev", "development", "stage", "staging", "test", "local", "live", "old",
    "new", "value", "base", "data", "b", "hex", "plain", "confirmation", "primary", "secondary",
    "v", "ro", "rw", "admin",
)  # fmt: skip
ABOUT_THE_SECRET = (
    "id", "ids", "file", "path", "dir", "name", "url", "uri", "endpoint", "hash", "sha", "md",
    "digest", "fingerprint", "type", "length", "len", "size", "count", "arn", "ref", "version",
    "regex", "re", "pattern", "chars", "charset", "characters", "alphabet", "format", "prefix",
    "address", "contract", "mint", "identifier", "uuid", "guid", "oid", "checksum", "mask",
    "info",
)  # fmt: skip
_LONGEST_SUFFIX = 30


def find_names(text: str, signs: Signs = None) -> Iterator[tuple[int, NameKind]]:
    """Yield the end and kind of each name like `DB_PASSWORD` in a text, in order for each stem."""
    if signs is None:
        # U+0130 is the one character whose lower case is longer, which would shift every position.
        lowered = text.replace("\u0130", "i").lower()
    elif signs.isdisjoint(WORDS):
        return
    else:  # every sign is ASCII, whose lower case is much quicker to find
        lowered = text.encode("ascii", "replace").lower().decode()
    for letter, stem, words in _STEMS:
        may_occur = letter in lowered if signs is None else not signs.isdisjoint(words)
        start = lowered.find(stem) if may_occur else -1
        while start >= 0:
            for word, kind in words.items():
                if lowered.startswith(word, start):
                    if found := _name_at(text, start, word, kind):
                        yield found
                    break
            start = lowered.find(stem, start + len(stem))


def kind_of(name: str) -> NameKind | None:
    """Return what kind of secret a whole name suggests, such as a password or token, or None."""
    return next((kind for end, kind in find_names(name) if end == len(name)), None)


def _name_at(text: str, start: int, word: str, kind: NameKind) -> tuple[int, NameKind] | None:
    """Return the end and kind of the name around a word like "token", or None if it is harmless."""
    end = start + len(word)
    following = text[end : end + 1]
    if following.islower() or (following.isupper() and text[end - 1].isupper()):
        return None
    if not (adjusted := _kind_with_prefix(text[max(0, start - 16) : start], text[start:end], kind)):
        return None
    kind = adjusted
    suffix = _rest_of_name(text, end)
    if pieces := split_words(suffix):
        if (word, pieces) == ("secret", ["id"]):  # Vault's is a secret, and AWS's a name
            return end + len(suffix), NameKind.VAGUE
        if (
            pieces[-1] in ABOUT_THE_SECRET
            or pieces[-1] in WORDS
            or kind in (NameKind.HEADER, NameKind.COOKIE)
        ):
            return None
        if not all(piece in _NEUTRAL_SUFFIXES for piece in pieces):
            kind = (
                NameKind.TOKEN if kind == NameKind.PASSWORD and word != "pass" else NameKind.VAGUE
            )
    return end + len(suffix), kind


def _kind_with_prefix(before: str, written: str, kind: NameKind) -> NameKind | None:
    """Decide what kind of secret a word like "key" names, given its prefix. None if harmless."""
    word = written.lower()
    prefix = before.lower()
    if prefix.endswith(("_", "-", ".", " ")):
        prefix = prefix[:-1]
    is_in_prose = before.endswith(" ")
    stands_alone = is_in_prose or not prefix[-1:].isalnum()
    is_glued = before[-1:].isalpha() and before[-1].isupper() == written[0].isupper()
    is_harmless = (
        prefix.endswith(_HARMLESS_PREFIXES)
        and split_words(before)[-1] in _HARMLESS_PREFIXES
        and not (is_glued and word == "pass")  # Redis's requirepass
    )
    if is_harmless and (not is_in_prose or prefix.endswith("public")):
        return None
    if word in ("key", "keys"):
        if prefix.endswith(_SECRET_KEY_PREFIXES):
            return NameKind.TOKEN if word == "key" else NameKind.VAGUE
        if stands_alone:
            is_ours = is_in_prose and prefix.rpartition(" ")[0].endswith(("my", "our"))
            is_setting = written == "KEY" or before.endswith(("?", "&", "--"))
            return NameKind.VAGUE if is_ours or is_setting else None
        return None if is_glued or prefix.endswith(HARMLESS_KEYS) else NameKind.VAGUE
    if word == "pw":
        if before.endswith("_"):
            return NameKind.PASSWORD
        return kind if not is_glued or prefix.endswith(("d", "t")) else None  # bindpw, rootpw
    if word == "_pat":  # a personal access token, but more often a pattern
        is_token = prefix.endswith(("github", "gh", "gitlab", "devops", "ado", "azure"))
        return kind if is_token else None
    if word == "pass":
        if prefix.endswith(_PASS_PREFIXES) and not is_in_prose:
            return NameKind.PASSWORD
        if is_glued:
            return None
        return NameKind.PASSWORD if written == "PASS" and not stands_alone else NameKind.TOKEN
    return kind


def _rest_of_name(text: str, start: int) -> str:
    """Read the letters, digits, underscores and hyphens that continue a name from `start`."""
    rest = text[start : start + _LONGEST_SUFFIX]
    for index, character in enumerate(rest):
        if not (character.isascii() and character.isalnum()) and character not in "_-":
            return rest[:index].rstrip("-")
    return rest


def split_words(name: str) -> list[str]:
    """Split a name in snake, kebab or camel case into lower-case words, dropping its digits."""
    spaced = []
    for previous, letter in pairwise(" " + name):
        if letter.isupper() and not previous.isupper():
            spaced.append(" ")
        spaced.append(letter if letter.isalpha() else " ")
    return "".join(spaced).lower().split()
