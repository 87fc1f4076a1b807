"""`rules`, and the commands that add, pin and retire one."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from typing import Any

import click

from mempalace.cli import layout, options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import command, dim, local_time, note, one_line, print_json, say, styled
from mempalace.rules.results import Rule


@click.group(invoke_without_command=True)
@options.wing_that("By default the current project, or outside one all.")
@click.option("--retired", is_flag=True, help="List those that were retired.")
@click.option("--markdown", is_flag=True, help="Print a section for a CLAUDE.md.")
@options.as_json
@options.palace_option
@click.pass_context
def rules(
    context: click.Context, wing: str | None, retired: bool, markdown: bool, as_json: bool
) -> None:
    """List your standing instructions, which every session is told.

    They are found in what you type, such as "never push to main", and can be added by hand. A later
    rule stands above an earlier one on its subject.
    """
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"wing": wing, "as_json": as_json}}
        return
    if markdown and (as_json or retired):
        raise click.UsageError("--markdown prints the rules that hold; give it only --wing.")
    palace = open_palace()
    wing = wing or palace.rules.wing_here()
    found = palace.rules(wing=wing, retired=retired)
    if as_json:
        print_json(found)
    elif not found:
        advice = f"Add one with: {command('rules', 'add', 'TEXT')}"
        note("No rule has been retired." if retired else f"No rules yet. {advice}")
    elif markdown:
        say(palace.rules.markdown(wing=wing).rstrip())
    else:
        for rule in sorted(found, key=lambda rule: not rule.is_pinned):
            _print(rule, names_wing=not wing)


@rules.command()
@click.argument("text", nargs=-1, required=True)
@options.wing_that("By default the current project.")
@click.option("--everywhere", is_flag=True, help="For all projects.")
@click.option("--pin", "pinned", is_flag=True, help="Pin it too.")
@options.as_json
def add(text: tuple[str, ...], as_json: bool, **choices: Any) -> None:
    """Add a rule, such as: Use pnpm, not npm."""
    _report("Added", open_palace().rules.add(" ".join(text), **choices), as_json)


def _naming_a_rule(function: Callable[..., None]) -> click.Command:
    which = click.argument("which", nargs=-1, required=True, metavar="ID|WORDS...")
    wing = options.wing_that("Where to look for the words; by default the current project.")
    return rules.command()(which(wing(options.as_json(function))))


@_naming_a_rule
def pin(which: tuple[str, ...], wing: str | None, as_json: bool) -> None:
    """Put a rule first. One that was retired or replaced holds again."""
    _report("Pinned", open_palace().rules.pin(" ".join(which), wing=wing), as_json)


@_naming_a_rule
def unpin(which: tuple[str, ...], wing: str | None, as_json: bool) -> None:
    """Let a pinned rule stand by its date again."""
    _report("Unpinned", open_palace().rules.unpin(" ".join(which), wing=wing), as_json)


@_naming_a_rule
def retire(which: tuple[str, ...], wing: str | None, as_json: bool) -> None:
    """Stop telling sessions a rule. Its words stay saved."""
    _report("Retired", open_palace().rules.retire(" ".join(which), wing=wing), as_json)


def _report(done: str, rule: Rule, as_json: bool) -> None:
    if as_json:
        print_json(rule)
    else:
        say(f"{done}:")
        _print(rule, names_wing=True)


def _print(rule: Rule, names_wing: bool) -> None:
    tags = (
        (rule.wing or "all projects") * (names_wing or not rule.wing),
        "pinned" * rule.is_pinned,
        f"recorded by {rule.author}" * (rule.author != "user"),
    )
    tagged = ", ".join(filter(None, tags))
    _print_line(rule, rule.text + f" ({tagged})" * bool(tagged), styled)
    for earlier in rule.earlier:
        _print_line(earlier, f"earlier: {earlier.text}", dim)


def _print_line(rule: Rule, text: str, style: Callable[[str], str]) -> None:
    start = f"{local_time(rule.timestamp)[:10]}  {one_line(rule.drawer_id)}  "
    width = max(30, layout.width() - len(start))
    lines = textwrap.wrap(one_line(text), width, break_long_words=False, break_on_hyphens=False)
    click.echo(dim(start) + f"\n{' ' * len(start)}".join(map(style, lines)))
