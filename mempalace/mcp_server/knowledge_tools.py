"""Tools for diaries, facts, and the graph of wings and rooms."""

from __future__ import annotations

from dataclasses import asdict

from mempalace.core.errors import PalaceError
from mempalace.core.json_lines import Record
from mempalace.facts.results import Fact
from mempalace.mcp_server.paging import compact, in_parts, page
from mempalace.mcp_server.registry import Effect, Toolbox
from mempalace.palace import Palace

TOOLS = Toolbox()
tool = TOOLS.tool

_DATE = "A date such as 2026-03-02."


@tool(
    Effect.ADDS,
    agent_name="Yours, such as claude.",
    wing="Default: this project.",
    content="Same as entry.",
)
def diary_write(
    palace: Palace,
    agent_name: str,
    entry: str | None = None,
    topic: str | None = None,
    wing: str | None = None,
    content: str | None = None,
) -> Record:
    """Write a short diary entry after substantial work: what was decided and why, and what is
    open. Later sessions in the project see it as they start."""
    text = entry or content
    if not text:
        raise PalaceError("mempalace_diary_write needs entry; call it again with that.")
    note = palace.notes.write_diary(agent_name, text, topic=topic, wing=wing)
    return {"success": True, "drawer_id": note.drawer_id, "wing": note.wing}


@tool(Effect.READS)
def diary_read(
    palace: Palace, agent_name: str, last_n: int = 10, wing: str | None = None, offset: int = 0
) -> Record:
    """Read an agent's latest diary entries, the latest first."""
    parts = (
        part
        for n in palace.notes.read_diary(agent_name, limit=last_n, wing=wing)
        for part in in_parts(
            "content",
            n.text,
            drawer_id=n.drawer_id,
            timestamp=n.timestamp,
            wing=n.wing,
            topic=n.topic,
        )
    )
    return page("entries", parts, offset)


@tool(
    Effect.ADDS, predicate="Such as uses.", valid_from=_DATE, source_drawer_id="Where it was said."
)
def kg_add(
    palace: Palace,
    subject: str,
    predicate: str,
    object: str,
    valid_from: str | None = None,
    valid_to: str | None = None,
    source_drawer_id: str | None = None,
    source_file: str | None = None,
) -> Record:
    """Record a lasting fact. If it replaces another, end that one with mempalace_kg_invalidate."""
    fact = palace.facts.add(
        subject,
        predicate,
        object,
        valid_from=valid_from,
        valid_to=valid_to,
        source_drawer_id=source_drawer_id,
        source_file=source_file,
    )
    return {"success": True, "fact": _fact_result(fact)}


@tool(Effect.ADDS, ended="The last day on which it held. Default: now.")
def kg_invalidate(
    palace: Palace, subject: str, predicate: str, object: str, ended: str | None = None
) -> Record:
    """Mark a fact as no longer true. It stays in the timeline."""
    fact = palace.facts.invalidate(subject, predicate, object, ended=ended)
    return {"success": True, "fact": _fact_result(fact)}


@tool(Effect.READS, as_of=_DATE, direction="outgoing, incoming or both")
def kg_query(
    palace: Palace, entity: str, as_of: str | None = None, direction: str = "both", offset: int = 0
) -> Record:
    """The facts about an entity that hold now, or that held on a date."""
    found = palace.facts.query(entity, as_of=as_of, direction=direction)
    return page("facts", map(_fact_result, found), offset)


@tool(Effect.READS)
def kg_timeline(
    palace: Palace, entity: str | None = None, limit: int = 100, offset: int = 0
) -> Record:
    """Facts in the order in which they began, ended ones too."""
    found = palace.facts.timeline(entity, limit=offset + max(limit, 1) + 1)
    return page("timeline", map(_fact_result, found), offset, max(limit, 1))


@tool(Effect.READS)
def list_wings(palace: Palace, offset: int = 0) -> Record:
    """The wings (projects), with their numbers of drawers."""
    return _page_of_counts("wings", palace.status().wings, offset)


@tool(Effect.READS)
def list_rooms(palace: Palace, wing: str | None = None, offset: int = 0) -> Record:
    """The rooms (topics) of one wing or of all, with their numbers of drawers."""
    totals: dict[str, int] = {}
    for rooms in palace.graph.taxonomy(wing).values():
        for room, drawers in rooms.items():
            totals[room] = totals.get(room, 0) + drawers
    return _page_of_counts("rooms", totals, offset)


@tool(Effect.READS)
def get_taxonomy(palace: Palace, offset: int = 0) -> Record:
    """Every wing's rooms, with their numbers of drawers."""
    taxonomy = palace.graph.taxonomy()
    places = ((wing, room, n) for wing, rooms in taxonomy.items() for room, n in rooms.items())
    result = page("taxonomy", places, offset)
    nested: dict[str, dict[str, int]] = {}
    for wing, room, drawers in result["taxonomy"]:
        nested.setdefault(wing, {})[room] = drawers
    return result | {"taxonomy": nested}


@tool(Effect.READS)
def traverse(palace: Palace, start_room: str, max_hops: int = 2, offset: int = 0) -> Record:
    """Walk from a room to related ones: in the same wing, of the same name, or through tunnels."""
    return page("rooms", map(asdict, palace.graph.traverse(start_room, max_hops)), offset)


@tool(Effect.READS)
def find_tunnels(
    palace: Palace, wing_a: str | None = None, wing_b: str | None = None, offset: int = 0
) -> Record:
    """What joins wings: tunnels that were made, and rooms that they share."""
    wings = [wing for wing in (wing_a, wing_b) if wing]
    found = [compact(**asdict(tunnel)) for tunnel in palace.graph.tunnels(*wings)]
    shared = palace.graph.shared_rooms(*wings)
    found += [
        {"room": room, "wings": list(places)[:30], "wing_count": len(places)}
        for room, places in shared.items()
    ]
    return page("tunnels", found, offset)


@tool(Effect.ADDS, label="How they are related.")
def create_tunnel(
    palace: Palace,
    source_wing: str,
    source_room: str,
    target_wing: str,
    target_room: str,
    label: str | None = None,
    source_drawer_id: str | None = None,
    target_drawer_id: str | None = None,
) -> Record:
    """Link a room of one project to a related room of another."""
    tunnel = palace.graph.create_tunnel(
        source_wing,
        source_room,
        target_wing,
        target_room,
        label=label,
        source_drawer_id=source_drawer_id,
        target_drawer_id=target_drawer_id,
    )
    return {"success": True, "tunnel": compact(**asdict(tunnel))}


@tool(Effect.READS)
def graph_stats(palace: Palace) -> Record:
    """The numbers of wings, rooms, shared rooms and tunnels."""
    return palace.graph.stats()


def _fact_result(fact: Fact) -> Record:
    """Describe a fact for the model, without its empty fields."""
    return compact(**asdict(fact))


def _page_of_counts(key: str, values: dict[str, int], offset: int) -> Record:
    """Return one page of a mapping from names to counts, under `key`."""
    result = page(key, values.items(), offset)
    return result | {key: dict(result[key])}
