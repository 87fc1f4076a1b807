"""Commands for dated facts, and for the graph of wings and rooms: `facts`, `rooms`, `graph`."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from mempalace.cli import options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import note, print_json, print_rows
from mempalace.core.wording import counted
from mempalace.facts.results import DIRECTIONS, Fact, Tunnel
from mempalace.text.dates import local_day


def _triple_arguments(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command the arguments SUBJECT, PREDICATE and OBJECT."""
    for name in ("object", "predicate", "subject"):
        function = click.argument(name)(function)
    return function


@click.group()
def facts() -> None:
    """Record facts with the dates between which they held."""


@facts.command()
@_triple_arguments
@click.option("--from", "valid_from", metavar="DATE", help="The first day on which it held.")
@click.option("--to", "valid_to", metavar="DATE", help="The last day on which it held.")
@click.option("--source", "source_drawer_id", metavar="ID", help="The drawer that says so.")
@options.as_json
def add(as_json: bool, **fields: Any) -> None:
    """Record a fact, such as: shop uses PostgreSQL."""
    _print_facts(open_palace().facts.add(**fields), as_json)


@facts.command()
@_triple_arguments
@click.option("--ended", metavar="DATE", help="The last day on which it held; by default, now.")
@options.as_json
def invalidate(as_json: bool, **fields: Any) -> None:
    """Mark a fact as no longer true. It stays in the timeline."""
    _print_facts(open_palace().facts.invalidate(**fields), as_json)


@facts.command()
@click.argument("entity")
@click.option("--as-of", metavar="DATE", help="What held on this day, not now.")
@click.option(
    "--direction", type=click.Choice(DIRECTIONS), default="both", help="The entity's side."
)
@options.as_json
def query(as_json: bool, **fields: Any) -> None:
    """Print what holds for an entity."""
    _print_facts(open_palace().facts.query(**fields), as_json)


@facts.command()
@click.argument("entity", required=False)
@options.as_json
def timeline(entity: str | None, as_json: bool) -> None:
    """Print facts in the order in which they began, ended ones too."""
    _print_facts(open_palace().facts.timeline(entity), as_json)


@click.command()
@options.wing
@options.as_json
def rooms(wing: str | None, as_json: bool) -> None:
    """List the wings and their rooms."""
    taxonomy = open_palace().graph.taxonomy(wing)
    rows = [
        (name, room, counted(drawers, "drawer"))
        for name, found in taxonomy.items()
        for room, drawers in found.items()
    ]
    _print_result(taxonomy, rows, as_json)


@click.group()
def graph() -> None:
    """See how rooms are related, and link them across wings."""


@graph.command()
@click.argument("room")
@click.option("--hops", type=click.IntRange(0), default=2, show_default=True, help="How far.")
@options.as_json
def traverse(room: str, hops: int, as_json: bool) -> None:
    """Walk from a room to related ones."""
    stops = open_palace().graph.traverse(room, hops)
    rows = [(str(s.hop), s.wing, s.room, counted(s.drawers, "drawer"), s.via) for s in stops]
    _print_result(stops, rows, as_json)


@graph.command()
@click.argument("wings", nargs=-1, metavar="[WING]...")
@options.as_json
def tunnels(wings: tuple[str, ...], as_json: bool) -> None:
    """List the tunnels and shared rooms that join wings."""
    palace = open_palace()
    made = palace.graph.tunnels(*wings)
    shared = palace.graph.shared_rooms(*wings)
    rows = [
        *map(_tunnel_row, made),
        *([room, "in", ", ".join(places), ""] for room, places in shared.items()),
    ]
    _print_result({"tunnels": made, "shared_rooms": shared}, rows, as_json)


@graph.command()
@click.argument("source_wing")
@click.argument("source_room")
@click.argument("target_wing")
@click.argument("target_room")
@click.option("--label", help="How the rooms are related.")
@options.as_json
def link(as_json: bool, **fields: Any) -> None:
    """Make a tunnel between two rooms."""
    tunnel = open_palace().graph.create_tunnel(**fields)
    _print_result(tunnel, [_tunnel_row(tunnel)], as_json)


@graph.command()
@options.as_json
def stats(as_json: bool) -> None:
    """Count wings, rooms and tunnels."""
    totals = open_palace().graph.stats()
    _print_result(
        totals, [(name.replace("_", " "), f"{n:,}") for name, n in totals.items()], as_json
    )


def _tunnel_row(tunnel: Tunnel) -> list[str]:
    """List the table cells for a tunnel: its two ends and its label."""
    source = f"{tunnel.source_wing}: {tunnel.source_room}"
    target = f"{tunnel.target_wing}: {tunnel.target_room}"
    return [source, "↔", target, tunnel.label]


def _print_facts(found: Fact | list[Fact], as_json: bool) -> None:
    """Print one fact or several, as a table or as JSON."""
    rows = [
        (
            fact.subject,
            fact.predicate,
            fact.object,
            f"from {local_day(fact.valid_from)}" if fact.valid_from else "",
            f"until {local_day(fact.valid_to)}" if fact.valid_to else "",
            f"[{fact.source_drawer_id}]" if fact.source_drawer_id else "",
        )
        for fact in (found if isinstance(found, list) else [found])
    ]
    _print_result(found, rows, as_json)


def _print_result(value: object, rows: Sequence[Sequence[str]], as_json: bool) -> None:
    """Print `value` as JSON, or else `rows` as a table. An empty table is reported on stderr."""
    if as_json:
        print_json(value)
        return
    if not rows:
        note("Nothing found.")
    print_rows(rows)
