"""Commands that list, add, pin and retire the user's standing rules."""

import textwrap
from collections.abc import Callable
from typing import Any

import click

from mempalace.cli import layout, options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import (
    dim,
    local_time,
    note,
    one_line,
    print_json,
    say,
    styled,
    suggested_command,
)
from mempalace.rules.results import Rule


@click.group(invoke_without_command=True)
@options.wing_with_help("By default the current project, or outside one all.")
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
        advice = f"Add one with: {suggested_command('rules', 'add', 'TEXT')}"
        note("No rule has been retired." if retired else f"No rules yet. {advice}")
    elif markdown:
        say(palace.rules.markdown(wing=wing).rstrip())
    else:
        for rule in sorted(found, key=lambda rule: not rule.is_pinned):
            _print_rule(rule, with_wing=not wing)


@rules.command()
@click.argument("text", nargs=-1, required=True)
@options.wing_with_help("By default the current project.")
@click.option("--everywhere", is_flag=True, help="For all projects.")
@click.option("--pin", "pinned", is_flag=True, help="Pin it too.")
@options.as_json
def add(text: tuple[str, ...], as_json: bool, **choices: Any) -> None:
    """Add a rule, such as: Use pnpm, not npm."""
    _print_change("Added", open_palace().rules.add(" ".join(text), **choices), as_json)


def _command_on_one_rule(function: Callable[..., None]) -> click.Command:
    """Make a function a `rules` subcommand that takes one rule, by its id or its words."""
    which = click.argument("which", nargs=-1, required=True, metavar="ID|WORDS...")
    wing = options.wing_with_help("Where to look for the words; by default the current project.")
    return rules.command()(which(wing(options.as_json(function))))


@_command_on_one_rule
def pin(which: tuple[str, ...], wing: str | None, as_json: bool) -> None:
    """Put a rule first. One that was retired or replaced holds again."""
    _print_change("Pinned", open_palace().rules.pin(" ".join(which), wing=wing), as_json)


@_command_on_one_rule
def unpin(which: tuple[str, ...], wing: str | None, as_json: bool) -> None:
    """Let a pinned rule stand by its date again."""
    _print_change("Unpinned", open_palace().rules.unpin(" ".join(which), wing=wing), as_json)


@_command_on_one_rule
def retire(which: tuple[str, ...], wing: str | None, as_json: bool) -> None:
    """Stop telling sessions a rule. Its words stay saved."""
    _print_change("Retired", open_palace().rules.retire(" ".join(which), wing=wing), as_json)


def _print_change(done: str, rule: Rule, as_json: bool) -> None:
    """Print what was done to a rule, and the rule as it is now."""
    if as_json:
        print_json(rule)
    else:
        say(f"{done}:")
        _print_rule(rule, with_wing=True)


def _print_rule(rule: Rule, with_wing: bool) -> None:
    """Print a rule with its tags, and under it the earlier rules that it replaced."""
    tags = []
    if not rule.wing:
        tags.append("all projects")
    elif with_wing:
        tags.append(rule.wing)
    if rule.is_pinned:
        tags.append("pinned")
    if rule.author != "user":
        tags.append(f"recorded by {rule.author}")
    _print_line(rule, f"{rule.text} ({', '.join(tags)})" if tags else rule.text, styled)
    for earlier in rule.earlier:
        _print_line(earlier, f"earlier: {earlier.text}", dim)


def _print_line(rule: Rule, text: str, style: Callable[[str], str]) -> None:
    """Print wrapped text after a rule's date and drawer id."""
    start = f"{local_time(rule.timestamp)[:10]}  {one_line(rule.drawer_id)}  "
    width = max(30, layout.width() - len(start))
    lines = textwrap.wrap(one_line(text), width, break_long_words=False, break_on_hyphens=False)
    click.echo(dim(start) + f"\n{' ' * len(start)}".join(map(style, lines)))
