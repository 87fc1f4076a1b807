"""Commands that list, add, pin, edit and retire the user's standing rules."""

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
)
from mempalace.core.wording import shortened
from mempalace.rules.results import Rule, most_important_first

_NO_RULES = "No rules yet. `mempalace learn` finds them, and `mempalace rules add TEXT` adds one."
_NO_FACTS = "No facts have been learned yet; `mempalace learn` finds them."


@click.group(invoke_without_command=True)
@options.wing_with_help("By default the current project, or outside one all.")
@click.option("--retired", is_flag=True, help="List those that were retired.")
@click.option("--facts", is_flag=True, help="List the facts that `learn` found instead.")
@click.option(
    "--tentative", is_flag=True, help="List what you asked for once, perhaps only for that task."
)
@click.option("--markdown", is_flag=True, help="Print a section for a CLAUDE.md.")
@options.as_json
@options.palace_option
@click.pass_context
def rules(
    context: click.Context,
    wing: str | None,
    retired: bool,
    facts: bool,
    tentative: bool,
    markdown: bool,
    as_json: bool,
) -> None:
    """List your standing instructions, which every session is told.

    `learn` finds them in what you type. A sentence that begins with "always", "never" or "from now
    on" is one even without that, and you can add them by hand.
    """
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"wing": wing, "as_json": as_json}}
        return
    if markdown and (as_json or retired or facts or tentative):
        raise click.UsageError("--markdown prints the rules that hold; give it only --wing.")
    palace = open_palace()
    wing = wing or palace.rules.wing_here()
    found = palace.rules(wing=wing, retired=retired, facts=facts, tentative=tentative)
    if as_json:
        print_json(found)
    elif not found and (retired or tentative):
        note("There are none.")
    elif not found:
        note(_NO_FACTS if facts else _NO_RULES)
    elif markdown:
        say(palace.rules.markdown(wing=wing).rstrip())
    else:
        for rule in most_important_first(found):
            _print_rule(rule, with_wing=not wing)
    is_plain_list = not (as_json or markdown or retired or facts or tentative)
    if is_plain_list and (unsure := palace.rules(wing=wing, tentative=True)):
        note(f"{len(unsure):,} more may have been for one task; see `mempalace rules --tentative`.")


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


@_command_on_one_rule
@click.option("--to", "text", required=True, metavar="TEXT", help="The new wording.")
def edit(which: tuple[str, ...], text: str, wing: str | None, as_json: bool) -> None:
    """Reword a rule or a learned fact. It keeps its source."""
    _print_change("Edited", open_palace().rules.edit(" ".join(which), text, wing=wing), as_json)


def _print_change(done: str, rule: Rule, as_json: bool) -> None:
    """Print what was done to a rule, and the rule as it is now."""
    if as_json:
        print_json(rule)
    else:
        say(f"{done}:")
        _print_rule(rule, with_wing=True)


def _print_rule(rule: Rule, with_wing: bool) -> None:
    """Print a rule with its tags, the words it was learned from, and the rules that it replaced."""
    tags = []
    if not rule.wing:
        tags.append("all projects")
    elif with_wing:
        tags.append(rule.wing)
    if rule.is_pinned:
        tags.append("pinned")
    if rule.is_tentative:
        tags.append("tentative")
    if rule.is_learned:
        tags.append("learned")
    elif rule.author != "user":
        tags.append(f"recorded by {rule.author}")
    if rule.times_said > 1:
        tags.append(f"said {rule.times_said} times")
    elif rule.is_learned:
        tags.append("said once")
    _print_wrapped(_label(rule), f"{rule.text} ({', '.join(tags)})" if tags else rule.text, styled)
    if rule.quote:
        _print_wrapped(" " * len(_label(rule)), f'from: "{shortened(rule.quote, 200)}"', dim)
    for earlier in rule.earlier:
        _print_wrapped(_label(earlier), f"earlier: {earlier.text}", dim)


def _label(rule: Rule) -> str:
    """Format the columns before a rule: its date and drawer id."""
    return f"{local_time(rule.timestamp)[:10]}  {one_line(rule.drawer_id)}  "


def _print_wrapped(start: str, text: str, style: Callable[[str], str]) -> None:
    """Print text wrapped to the right of a label."""
    width = max(30, layout.width() - len(start))
    lines = textwrap.wrap(one_line(text), width, break_long_words=False, break_on_hyphens=False)
    click.echo(dim(start) + f"\n{' ' * len(start)}".join(map(style, lines)))
