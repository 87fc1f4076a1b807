"""The graph of rooms. A wing joins its own rooms, and a tunnel or a shared name joins wings."""

from collections import Counter

from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.facts import tunnels
from mempalace.facts.results import Stop, Tunnel
from mempalace.screen.by_hand import Writer, open_writer
from mempalace.store import counts, lookup
from mempalace.store.opening import open_snapshot
from mempalace.store.wings import wing_name
from mempalace.text.rooms import DIARY_ROOM, GENERAL

Taxonomy = dict[str, dict[str, int]]
_Reached = dict[tuple[str, str], str]  # the way by which each wing and room was reached

_COMMON_ROOMS = (GENERAL, DIARY_ROOM)  # sharing these says nothing about two wings


class Graph:
    """The graph of rooms. Only tunnels are stored; the rest is read from drawers on each call."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def taxonomy(self, wing: str | None = None) -> Taxonomy:
        """Count the drawers in each room of each wing, or of one wing."""
        taxonomy, _ = self._load(wing)
        wing = wing and self._current_names(wing)[0]
        return {wing: taxonomy.get(wing, {})} if wing else taxonomy

    def create_tunnel(
        self,
        source_wing: str,
        source_room: str,
        target_wing: str,
        target_room: str,
        *,
        label: str | None = None,
        source_drawer_id: str | None = None,
        target_drawer_id: str | None = None,
    ) -> Tunnel:
        """Create a tunnel (a link between two rooms), or update the one that already links them."""
        with open_writer(self._config) as writer:
            source = _tunnel_end(writer, source_wing, source_room, source_drawer_id)
            target = _tunnel_end(writer, target_wing, target_room, target_drawer_id)
            if source.place == target.place:
                raise PalaceError(
                    "A tunnel joins two rooms; give another room or wing as its target."
                )
            made = tunnels.add(writer.ledger, source, target, writer.optional("label", label) or "")
            return next(tunnel for tunnel in tunnels.every(writer.ledger) if tunnel.id == made)

    def tunnels(self, *wings: str) -> list[Tunnel]:
        """List the tunnels (links between rooms) that have an end in each of the given wings."""
        _, found = self._load(*wings)
        wings = self._current_names(*wings)
        return [t for t in found if set(wings) <= {t.source_wing, t.target_wing}]

    def shared_rooms(self, *wings: str) -> Taxonomy:
        """Count by wing the drawers of each room that several wings, and all given ones, have."""
        taxonomy, _ = self._load(*wings)
        wings = self._current_names(*wings)
        return {
            room: places
            for room, places in _by_room(taxonomy).items()
            if len(places) > 1 and room not in _COMMON_ROOMS and set(wings) <= places.keys()
        }

    def traverse(self, start_room: str, max_hops: int = 2) -> list[Stop]:
        """List the rooms that are a few hops from the rooms with a given name, nearest first.

        A hop leads through a tunnel, to a room of the same wing, or to a room of the same name.
        """
        taxonomy, found = self._load(room=start_room)
        by_room = _by_room(taxonomy)
        links = _tunnel_links(found)
        frontier = {(wing, start_room): "start" for wing in by_room.get(start_room, ())}
        frontier |= {place: "start" for place in links if place[1] == start_room}
        stops: dict[tuple[str, str], Stop] = {}
        hop = 0
        while frontier and hop <= max_hops:
            for (wing, room), via in frontier.items():
                stops[wing, room] = Stop(wing, room, taxonomy.get(wing, {}).get(room, 0), hop, via)
            reached = {
                there: via for here in frontier for there, via in links.get(here, {}).items()
            }
            for wing in dict.fromkeys(wing for wing, _ in frontier):
                reached = {(wing, room): "same wing" for room in taxonomy.get(wing, ())} | reached
            for room in dict.fromkeys(room for _, room in frontier if room not in _COMMON_ROOMS):
                reached = {(wing, room): "same room" for wing in by_room.get(room, ())} | reached
            frontier = {place: via for place, via in reached.items() if place not in stops}
            hop += 1
        return sorted(stops.values(), key=lambda stop: (stop.hop, -stop.drawers))

    def stats(self) -> dict[str, int]:
        """Count the wings, rooms, drawers, shared rooms and tunnels."""
        taxonomy, found = self._load()
        spread = Counter(room for rooms in taxonomy.values() for room in rooms)
        return {
            "wings": len(taxonomy),
            "rooms": len(spread),
            "drawers": sum(sum(rooms.values()) for rooms in taxonomy.values()),
            "shared_rooms": sum(n > 1 and room not in _COMMON_ROOMS for room, n in spread.items()),
            "tunnels": len(found),
        }

    def _current_names(self, *names: str) -> tuple[str, ...]:
        """Translate names of wings, which may be former ones, into their current names."""
        with open_snapshot(self._config.palace) as ledger:
            return tuple(wing_name(ledger, lookup.wing(ledger, name)) for name in names)

    def _load(self, *wings: str | None, room: str | None = None) -> tuple[Taxonomy, list[Tunnel]]:
        """Read the counts of drawers and all tunnels. Raise if a given wing or room is unknown."""
        with open_snapshot(self._config.palace) as ledger:
            for wing in filter(None, wings):
                lookup.wing(ledger, wing)
            if room is not None:
                lookup.room(ledger, room)
            return counts.drawers_by_room(ledger), tunnels.every(ledger)


def _tunnel_links(found: list[Tunnel]) -> dict[tuple[str, str], _Reached]:
    """Map each wing and room to those that a tunnel joins it to, in either direction."""
    links: dict[tuple[str, str], _Reached] = {}
    for tunnel in found:
        ends = (tunnel.source_wing, tunnel.source_room), (tunnel.target_wing, tunnel.target_room)
        for here, there in (ends, ends[::-1]):
            links.setdefault(here, {})[there] = f"tunnel {tunnel.label}".strip()
    return links


def _by_room(taxonomy: Taxonomy) -> Taxonomy:
    """Regroup counts of drawers by room first, and then by wing."""
    by_room: Taxonomy = {}
    for wing, rooms in taxonomy.items():
        for room, drawers in rooms.items():
            by_room.setdefault(room, {})[wing] = drawers
    return by_room


def _tunnel_end(writer: Writer, wing: str, room: str, drawer_id: str | None) -> tunnels.End:
    """Look up the wing, room and optional drawer at one end of a tunnel."""
    wing_row, room = lookup.wing(writer.ledger, wing), lookup.room(writer.ledger, room)
    return tunnels.End(wing_row, room, writer.drawer(drawer_id))
