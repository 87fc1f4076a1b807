"""Finds what a user means by the name of a wing, or by an id or the start of one."""

from typing import NamedTuple

from mempalace.conversation.messages import Client
from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.store import former_drawers, wings
from mempalace.store.connection import Ledger, raw
from mempalace.store.texts import drawers_holding
from mempalace.text.rooms import ROOMS

_LISTED = 5
_IS_LISTED = {"sessions": "wing IS NOT NULL", "drawers": "1"}


def wing(ledger: Ledger, name: str) -> int:
    """Find the row of the wing with this name, or raise an error that suggests others."""
    if found := wings.find_wing(ledger, name):
        return found
    raise unknown_wing(ledger, name)


def unknown_wing(ledger: Ledger, name: str) -> NotFoundError:
    """Build the error for a wing's name that does not exist, with suggestions."""
    return _unknown("wing", name, wings.names(ledger))


def room(ledger: Ledger, name: str) -> str:
    """Return a room's name if it exists, or raise an error that suggests others."""
    if name in ROOMS:
        return name
    query = "SELECT 1 FROM wings w CROSS JOIN drawers d ON d.wing = w.id AND room = CAST(? AS TEXT)"
    if ledger.number(query, raw(name)):
        return name
    rooms = [row[0] for row in ledger.execute("SELECT DISTINCT room FROM drawers")]
    raise _unknown("room", name, list({*ROOMS, *rooms}))


def client(ledger: Ledger, name: str) -> str:
    """Resolve the name that a user gave for an agent, such as "claude", or raise an error.

    A server may have sent sessions of an agent that this version does not know.
    """
    known = {client.value for client in Client}
    for spelling in known & {name.lower(), f"{name.lower()}-code"}:
        return str(spelling)
    if ledger.number("SELECT 1 FROM sessions WHERE client = CAST(? AS TEXT)", raw(name)):
        return name
    raise NotFoundError(f"There is no agent {name!r}; choose from {', '.join(sorted(known))}.")


def session(ledger: Ledger, prefix: str) -> int:
    """Find the row of the session whose id is or starts with `prefix`, or raise an error."""
    return identify(ledger, prefix, "sessions")[1]


def drawer(ledger: Ledger, prefix: str) -> int:
    """Find the row of the drawer whose id is or starts with `prefix`, or raise an error."""
    return identify(ledger, prefix, "drawers")[1]


def identify(ledger: Ledger, prefix: str, *tables: str) -> tuple[str, int]:
    """Find the table and row of the one session or drawer whose id is or starts with `prefix`."""
    matches = [
        (table, row, name)
        for table in tables
        for row, name in ledger.execute(
            f"""SELECT id, name FROM {table} WHERE name >= CAST(? AS TEXT)
                AND name < CAST(? AS TEXT) AND {_IS_LISTED[table]} ORDER BY name LIMIT ?""",
            (raw(prefix), raw(f"{prefix}\U0010ffff"), _LISTED if prefix else 0),
        )
    ]
    if prefix and "drawers" in tables:
        matches += [
            ("drawers", *each) for each in former_drawers.starting_with(ledger, prefix, _LISTED)
        ]
    # MemPalace 3.x gave a long note's id to none of its pieces.
    matches = (
        [m for m in matches if m[2] == prefix]
        or [m for m in matches if m[2] == f"{prefix}_chunk_000000"]
        or matches
    )
    if len(matches) == 1:
        return matches[0][:2]
    if matches:
        examples = ", ".join(name for _, _, name in matches[:_LISTED])
        raise PalaceError(f"Several ids start with {prefix!r} ({examples}); give more of it.")
    nouns = " or ".join(table.removesuffix("s") for table in tables)
    raise NotFoundError(
        f"No {nouns} has an id that starts with {prefix!r}; "
        "find one with `mempalace sessions` or `mempalace search`."
    )


def _unknown(noun: str, name: str, known: list[str]) -> NotFoundError:
    """Build the error for an unknown name, suggesting the nearest known ones."""
    from difflib import get_close_matches

    by_case = {other.lower(): other for other in sorted(known)}
    similar = get_close_matches(name.lower(), by_case, n=_LISTED)
    near = dict.fromkeys([*similar, *(other for other in by_case if name.lower() in other)])
    if near:
        advice = f"did you mean {' or '.join(by_case[other] for other in list(near)[:_LISTED])}?"
    elif 0 < len(known) <= 2 * _LISTED:
        advice = f"choose from {', '.join(sorted(known))}."
    else:
        advice = "`mempalace rooms` lists them."
    return NotFoundError(f"There is no {noun} {name!r}; {advice}")


def find_session(ledger: Ledger, name: str) -> tuple[int, int]:
    """Find the row and wing of the session with exactly this id, or two zeros."""
    query = "SELECT id, wing FROM sessions WHERE name = CAST(? AS TEXT) AND wing IS NOT NULL"
    return ledger.execute(query, (raw(name),)).fetchone() or (0, 0)


class SessionPlace(NamedTuple):
    """Where a session was held. The folder and the branch may be empty."""

    wing: int
    folder: str
    branch: str  # the one that it ended on


def session_place(ledger: Ledger, session: int) -> SessionPlace:
    """Read a session's wing, folder and last branch."""
    last_message = """SELECT e.message FROM entries e CROSS JOIN messages m ON m.id = e.message
                      WHERE thread = (SELECT id FROM threads WHERE session = s.id AND agent = '')
                      AND m.role != 'pull_request' ORDER BY e.id DESC LIMIT 1"""
    query = f"""SELECT wing, coalesce(folder, ''), coalesce((
                    SELECT nullif(branch, 'HEAD') FROM drawers
                    WHERE id IN {drawers_holding(last_message)} ORDER BY id DESC), '')
                FROM sessions s WHERE id = ?"""
    return SessionPlace(*ledger.execute(query, (session,)).fetchone())


def drawer_id(ledger: Ledger, drawer: int) -> str:
    """Read the id that users see, for the drawer in a row."""
    return str(ledger.execute("SELECT name FROM drawers WHERE id = ?", (drawer,)).fetchone()[0])
