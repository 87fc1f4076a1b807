"""Lists, renames and merges wings."""

import json
from collections.abc import Iterator

from mempalace.core import clock
from mempalace.projects import wing_roots
from mempalace.projects.results import Wing
from mempalace.store import shares, wings
from mempalace.store.connection import Ledger, raw

_WING_COLUMNS = (
    *((table, "wing") for table in ("sessions", "drawers", "wing_roots", "facts", "former_wings")),
    ("tunnels", "source_wing"),
    ("tunnels", "target_wing"),
)


def list_wings(ledger: Ledger) -> Iterator[Wing]:
    """Yield the wings that hold anything, the most recently used first."""
    roots = wing_roots.roots(ledger)
    shared = {share.wing for share in shares.all_shares(ledger) if share.is_active}
    for wing, name, sessions, drawers, latest, former in ledger.execute(
        """SELECT w.id, w.name, count(s.id),
                  (SELECT count(*) FROM drawers WHERE wing = w.id) AS drawers, max(s.ended),
                  (SELECT json_group_array(name) FROM former_wings WHERE wing = w.id)
           FROM wings w LEFT JOIN sessions s ON s.wing = w.id
           GROUP BY w.id HAVING drawers OR count(s.id) ORDER BY max(s.ended) DESC, w.name"""
    ):
        own = [root for root in roots if root.wing == wing]
        folders = list(dict.fromkeys(root.path for root in own))
        remotes = sorted({root.identity.remote for root in own} - {""})
        ended = latest and clock.to_iso(latest)
        yield Wing(
            name, sessions, drawers, ended, folders, remotes, json.loads(former), wing in shared
        )


def rename(ledger: Ledger, wing: int, name: str) -> None:
    """Rename a wing, and keep its old name as a former one."""
    add_former_name(ledger, wing, wings.wing_name(ledger, wing))
    drop_former_name(ledger, name)
    ledger.execute("UPDATE wings SET name = CAST(? AS TEXT) WHERE id = ?", (raw(name), wing))


def merge(ledger: Ledger, source: int, target: int) -> None:
    """Move all of the wing `source` to `target`, and delete it. It must not be shared."""
    add_former_name(ledger, source, wings.wing_name(ledger, source))
    for table, column in _WING_COLUMNS:
        ledger.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (target, source))
    ledger.execute(
        """DELETE FROM tunnels AS t WHERE (source_wing, source_room) = (target_wing, target_room)
           OR EXISTS (SELECT 1 FROM tunnels o WHERE o.id < t.id
               AND (o.source_wing, o.source_room, o.target_wing, o.target_room) IN (
                   VALUES (t.source_wing, t.source_room, t.target_wing, t.target_room),
                          (t.target_wing, t.target_room, t.source_wing, t.source_room)))"""
    )
    # A share that was stopped stays, so that deletions still reach its server.
    ledger.execute("UPDATE OR IGNORE shares SET wing = ? WHERE wing = ?", (target, source))
    for table, column in (("shares", "wing"), ("wings", "id")):
        ledger.execute(f"DELETE FROM {table} WHERE {column} = ?", (source,))
    if any(share.wing == target and share.is_active for share in shares.all_shares(ledger)):
        shares.queue_wing(ledger, target)


def pin_roots(ledger: Ledger, wing: int) -> None:
    """Mark a wing's folders as placed by the user, so that they are never split off."""
    ledger.execute("UPDATE wing_roots SET is_pinned = 1 WHERE wing = ?", (wing,))


def drop_former_name(ledger: Ledger, name: str) -> None:
    """Stop an old name from leading to the wing that once had it."""
    ledger.execute("DELETE FROM former_wings WHERE name = CAST(? AS TEXT)", (raw(name),))


def add_former_name(ledger: Ledger, wing: int, name: str) -> None:
    """Make an old name lead to a wing."""
    ledger.execute("REPLACE INTO former_wings VALUES (CAST(? AS TEXT), ?)", (raw(name), wing))


def mark_chosen(ledger: Ledger, wing: int) -> None:
    """Note that the user named or arranged a wing, so that it is not merged automatically."""
    ledger.execute("UPDATE wings SET is_chosen = 1 WHERE id = ?", (wing,))


def chosen_wings(ledger: Ledger) -> set[int]:
    """Find the wings that the user named or arranged."""
    return {wing for (wing,) in ledger.execute("SELECT id FROM wings WHERE is_chosen")}


def first_branch(ledger: Ledger, root: wing_roots.Root) -> str:
    """Find the git branch on which a project folder's first session began, or return ""."""
    query = """SELECT (SELECT d.branch FROM threads t JOIN drawers d ON d.thread = t.id
                       WHERE t.session = s.id ORDER BY d.id LIMIT 1)
               FROM sessions s WHERE s.wing = ? AND s.folder = CAST(? AS TEXT) ORDER BY s.id"""
    row = ledger.execute(query, (root.wing, raw(root.path))).fetchone()
    return str(row[0] or "") if row else ""


def pull_requests_of(ledger: Ledger, wing: int) -> list[str]:
    """List the URLs of the pull requests that a wing's sessions opened, latest first."""
    query = """SELECT p.url FROM pull_requests p CROSS JOIN entries e ON e.message = p.message
               JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
               WHERE s.wing = ? ORDER BY s.ended DESC, p.message DESC"""
    return [url for (url,) in ledger.execute(query, (wing,))]


def drop_if_empty(ledger: Ledger, wing: int) -> None:
    """Delete an empty wing's folders, and the wing too unless a fact or a server needs its name."""

    def is_in(*tables: str) -> bool:
        return any(ledger.number(f"SELECT 1 FROM {each} WHERE wing = ?", wing) for each in tables)

    if not is_in("sessions", "drawers"):
        ledger.execute("DELETE FROM wing_roots WHERE wing = ?", (wing,))
        ledger.execute("UPDATE facts SET folder = NULL WHERE wing = ?", (wing,))
        ledger.execute("UPDATE wings SET is_unclaimed = 1 WHERE id = ?", (wing,))
        if not is_in("facts", "shares"):
            ledger.execute("DELETE FROM former_wings WHERE wing = ?", (wing,))
            ledger.execute("DELETE FROM wings WHERE id = ?", (wing,))
