"""The command `learn`, and the question that `install` asks about it."""

import click

from mempalace.cli import options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import TerminalProgress, dim, note, print_json, say, suggested_command
from mempalace.core import platform
from mempalace.core.errors import PalaceError
from mempalace.core.wording import counted
from mempalace.learning.results import LearnReport
from mempalace.palace import Palace

_SAMPLED = 20  # sessions, for an estimate
_USUAL_TOKENS = 3000  # for a session, if there is none to go by


@click.command()
@options.wing
@click.option("--limit", type=click.IntRange(1), help="Only so many sessions, the latest.")
@click.option("--dry-run", is_flag=True, help="Print what would be sent, and send nothing.")
@click.option(
    "--on/--off", "switch", default=None, help="Only turn learning in the background on or off."
)
@options.as_json
def learn(
    wing: str | None, limit: int | None, dry_run: bool, switch: bool | None, as_json: bool
) -> None:
    """Have a model find your rules, and lasting facts, in new sessions.

    This spends tokens: one call for each session that is new or has grown. By default a session
    goes to the small model of the agent that it was held in. `rules` lists what was learned.
    """
    palace = open_palace()
    if switch is not None:
        if wing or limit or dry_run or as_json:
            raise click.UsageError("--on and --off only change the setting; give nothing else.")
        set_learning(palace, switch)
        return
    if not dry_run and platform.is_terminal(0) and not _confirm_cost(palace, wing, limit):
        return
    with TerminalProgress() as progress:
        report = palace.learn(wing=wing, limit=limit, dry_run=dry_run, progress=progress)
    if as_json:
        print_json(report)
    elif dry_run:
        _print_requests(report)
    else:
        _print_report(report)
    if report.without_model:
        note(
            f"Left out {counted(report.without_model, 'session')} of agents that cannot be asked; "
            f'to send them to another model, set "llm" in {palace.config.file}.'
        )
    if report.failed:
        reasons = "; ".join(list(dict.fromkeys(report.failed.values()))[:3])
        raise PalaceError(
            f"Could not learn from {counted(len(report.failed), 'session')}: {reasons}. Nothing is "
            f"lost; `mempalace learn` tries again, with the {report.waiting:,} still waiting."
        )


def offer_learning(palace: Palace, choice: bool | None) -> None:
    """Record the choice made with an option, or else ask for one if that has never been done."""
    if choice is None and palace.config.learn is None and platform.is_terminal(0):
        sessions, each = _estimate(palace, None, None)
        so_far = f", or {sessions * each:,} for the {sessions:,} saved so far" if sessions else ""
        note(
            "mempalace can learn your rules, and tell them to later sessions. When a session ends, "
            "what you typed and parts of the replies go to your agent's small model, masked.\n"
            f"That takes about {each:,} tokens a session{so_far}, and never more than "
            f"{palace.config.learn_tokens:,} a day."
        )
        choice = click.confirm("Learn from your sessions?", err=True)
    if choice is not None:
        set_learning(palace, choice)


def set_learning(palace: Palace, is_on: bool) -> None:
    """Turn learning in the background on or off, and say so."""
    palace.config.store("learn", is_on)
    if is_on:
        budget, stop = palace.config.learn_tokens, suggested_command("learn", "--off")
        say(f"Learning runs when a session ends, within {budget:,} tokens a day. To stop: {stop}")
    else:
        say(f"Learning is off. To turn it on: {suggested_command('learn', '--on')}")


def _estimate(palace: Palace, wing: str | None, limit: int | None) -> tuple[int, int]:
    """Count the sessions that are waiting, and estimate the tokens for one from the latest."""
    sample = palace.learn(wing=wing, limit=min(limit or _SAMPLED, _SAMPLED), dry_run=True)
    each = sample.tokens // len(sample.sessions) if sample.sessions else _USUAL_TOKENS
    sessions = len(sample.sessions) + sample.waiting
    return min(sessions, limit or sessions), round(each, -2)


def _confirm_cost(palace: Palace, wing: str | None, limit: int | None) -> bool:
    """Ask before a run that would spend more than a day's budget. True if it may go ahead."""
    sessions, each = _estimate(palace, wing, limit)
    if sessions * each <= palace.config.learn_tokens:
        return True
    question = f"Spend about {sessions * each:,} tokens on {counted(sessions, 'session')}?"
    return click.confirm(question, err=True)


def _print_requests(report: LearnReport) -> None:
    """Print each request of a dry run in full, and then their cost."""
    for each in report.requests:
        heading = f"── Session {each.session_id}, to {each.recipient}, about {each.tokens:,} tokens"
        click.echo(dim(heading))
        say(f"{each.text}\n")
    sessions = counted(len(report.sessions), "session")
    say(f"Would send {sessions}, for about {report.tokens:,} tokens.")


def _print_report(report: LearnReport) -> None:
    """Say what was learned and what it cost."""
    if not report.sessions:
        if not report.failed:
            say("No session is new or has grown.")
        return
    say(
        f"Learned {counted(report.rules, 'rule')} and {counted(report.facts, 'fact')} from "
        f"{counted(len(report.sessions), 'session')}, for {report.tokens:,} tokens."
    )
    others = {
        "said again": report.repeats,
        "perhaps meant for one task only": report.tentative,
        "dropped, for want of a quotation": report.rejected,
    }
    if parts := [f"{number:,} {words}" for words, number in others.items() if number]:
        say(f"Besides those: {'; '.join(parts)}.")
    if report.rules or report.facts:
        say(f"See `{suggested_command('rules')}` and `{suggested_command('rules', '--facts')}`.")
