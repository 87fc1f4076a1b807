"""Identifies an export's author, so that a colleague's words are not imported as the user's."""

import getpass
from contextlib import suppress

from mempalace.core import git
from mempalace.core.config import Config
from mempalace.core.json_lines import Record, label
from mempalace.store.origins import Author
from mempalace.store.tombstones import text_key

_GIT_TIMEOUT = 5  # seconds


def describe_user(config: Config) -> Record:
    """Return the user's git name, hashed email, login and machine, for an export's header."""
    name, email = (
        (git.ask("config", "--global", "--includes", key, timeout=_GIT_TIMEOUT) or "").strip()
        for key in ("user.name", "user.email")
    )
    login = ""
    with suppress(KeyError, OSError):  # a container's user may have no name
        login = getpass.getuser()
    address = text_key(email.lower()) if email else ""
    return {"name": name, "email": address, "login": login, "machine": config.machine}


def find_colleague(exporter: Record, config: Config) -> Author | None:
    """Return an export's author if that is not the user. Exports before format 3 name nobody.

    One person may use two addresses, and many have one login, so git's settings decide if both
    sides have them.
    """
    user = describe_user(config)
    keys = [key for key in ("name", "email") if user[key] and exporter.get(key)]
    if not keys and user["login"] and exporter.get("login"):
        keys = ["login"]
    if not keys or any(user[key] == exporter[key] for key in keys):
        return None
    person = label(exporter.get("name") or exporter.get("login"))
    return Author(person, label(exporter.get("machine")), is_foreign=True)
