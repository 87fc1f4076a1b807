"""Finds the names that secrets are given, and says how much each makes of its value."""

from __future__ import annotations

from collections.abc import Iterator

from mempalace.masking.credentials import Signs

# People choose passwords, so any word may be one. Machines make tokens, so those must look the
# part. Under a vague name, such as `stripe_key`, only a long random value counts.
PASSWORD, TOKEN, VAGUE, HEADER, COOKIE = "password", "token", "vague", "header", "cookie"

# Each stem is searched for once; the words that begin with it are listed longest first.
_WORDS_BY_STEM = {
    "pass": {
        "passphrase": PASSWORD, "password": PASSWORD, "passwort": PASSWORD, "passcode": PASSWORD,
        "passwd": PASSWORD, "passord": TOKEN, "passe": TOKEN, "pass": PASSWORD,
    },
    "pw": {"pwd": PASSWORD, "pw": TOKEN},
    "secret": {"secretkey": TOKEN, "secret": PASSWORD},
    "token": {"token": TOKEN},
    "key": {"keys": VAGUE, "key": VAGUE},
    "auth": {"authorization": HEADER, "auth": VAGUE},
    "cred": {"credentials": VAGUE, "credential": VAGUE, "creds": VAGUE},
    "cookie": {"cookie": COOKIE},
    "salt": {"salt": VAGUE},
    "psk": {"psk": PASSWORD},
    "_pat": {"_pat": VAGUE},
}  # fmt: skip
# A value of mixed letters is found under any name. These are for hex, and passwords with symbols.
_OTHER_PASSWORDS = (
    "contraseña", "senha", "kennwort", "wachtwoord", "lösenord", "salasana", "hasło", "heslo",
    "şifre", "mật khẩu", "пароль", "密码", "密碼", "口令", "パスワード", "비밀번호",
)  # fmt: skip
_OTHER_KEYS = ("clave", "chave", "schlüssel", "ключ", "токен", "密钥", "令牌")
_WORDS_BY_STEM |= {word: {word: TOKEN} for word in _OTHER_PASSWORDS}
_WORDS_BY_STEM |= {word: {word: VAGUE} for word in _OTHER_KEYS}
# One rare letter is found much sooner than a word, and most texts lack it.
_STEMS = [(max(stem), stem, words) for stem, words in _WORDS_BY_STEM.items()]
WORDS = tuple(word for words in _WORDS_BY_STEM.values() for word in words)

# What may stand before the word, and what may follow it.
_SECRET_KEYS = (
    "api", "access", "secret", "private", "priv", "auth", "account", "master", "signing", "app",
    "encryption", "license", "licence", "client", "shared", "subscription", "admin", "service",
)  # fmt: skip
_OWNERS_OF_PASS = (
    "db", "smtp", "mail", "ftp", "ssh", "sql", "redis", "mongo", "admin", "root", "store", "key",
    "require", "auth", "become", "vault", "pg", "wifi",
)  # fmt: skip
_HARMLESS_OWNERS = (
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
_SAME_SECRET = (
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


def find_names(text: str, signs: Signs = None) -> Iterator[tuple[int, str]]:
    """Where each name ends, and its kind. They are in order for each stem."""
    # U+0130 is the one character whose lower case is longer, which would shift every position.
    lowered = text.replace("\u0130", "i").lower()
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


def kind_of(name: str) -> str | None:
    """For a name that stands alone, such as that of a JSON field."""
    return next((kind for end, kind in find_names(name) if end == len(name)), None)


def _name_at(text: str, start: int, word: str, kind: str) -> tuple[int, str] | None:
    end = start + len(word)
    following = text[end : end + 1]
    if following.islower() or (following.isupper() and text[end - 1].isupper()):
        return None
    if not (kind := _kind_after(text[max(0, start - 16) : start], text[start:end], kind)):
        return None
    suffix = _suffix(text, end)
    if pieces := words_of(suffix):
        if (word, pieces) == ("secret", ["id"]):  # Vault's is a secret, and AWS's a name
            return end + len(suffix), VAGUE
        if pieces[-1] in ABOUT_THE_SECRET or pieces[-1] in WORDS or kind in (HEADER, COOKIE):
            return None
        if not all(piece in _SAME_SECRET for piece in pieces):
            kind = TOKEN if kind == PASSWORD and word != "pass" else VAGUE
    return end + len(suffix), kind


def _kind_after(before: str, written: str, kind: str) -> str:
    """What comes first may strengthen a name, weaken it, or make it another word."""
    word, owner = written.lower(), before.lower()
    owner = owner[:-1] if owner.endswith(("_", "-", ".", " ")) else owner
    is_in_prose = before.endswith(" ")
    stands_alone = is_in_prose or not owner[-1:].isalnum()
    is_glued = before[-1:].isalpha() and before[-1].isupper() == written[0].isupper()
    is_harmless = owner.endswith(_HARMLESS_OWNERS) and words_of(before)[-1] in _HARMLESS_OWNERS
    is_harmless &= not is_glued or word != "pass"  # Redis's requirepass
    if is_harmless and (not is_in_prose or owner.endswith("public")):
        return ""
    if word in ("key", "keys"):
        if owner.endswith(_SECRET_KEYS):
            return TOKEN if word == "key" else VAGUE
        if stands_alone:
            is_ours = is_in_prose and owner.rpartition(" ")[0].endswith(("my", "our"))
            is_setting = written == "KEY" or before.endswith(("?", "&", "--"))
            return VAGUE if is_ours or is_setting else ""
        return "" if is_glued or owner.endswith(HARMLESS_KEYS) else VAGUE
    if word == "pw":  # OpenLDAP has bindpw and rootpw
        is_word = not is_glued or owner.endswith(("d", "t"))
        return PASSWORD if before.endswith("_") else kind if is_word else ""
    if word == "_pat":  # a personal access token, but more often a pattern
        return kind if owner.endswith(("github", "gh", "gitlab", "devops", "ado", "azure")) else ""
    if word == "pass":
        if owner.endswith(_OWNERS_OF_PASS) and not is_in_prose:
            return PASSWORD
        return "" if is_glued else PASSWORD if written == "PASS" and not stands_alone else TOKEN
    return kind


def _suffix(text: str, start: int) -> str:
    rest = text[start : start + _LONGEST_SUFFIX]
    for index, character in enumerate(rest):
        if not (character.isascii() and character.isalnum()) and character not in "_-":
            return rest[:index].rstrip("-")
    return rest


def words_of(suffix: str) -> list[str]:
    """Its words in lower case, without numbers."""
    spaced = (
        " "
        if not letter.isalpha()
        else f" {letter}"
        if letter.isupper() > last.isupper()
        else letter
        for last, letter in zip(" " + suffix, suffix, strict=False)
    )
    return "".join(spaced).lower().split()
