"""`completion`."""

from __future__ import annotations

import click
from click.shell_completion import get_completion_class

_SHELLS = ("bash", "zsh", "fish")


@click.command()
@click.argument("shell", type=click.Choice(_SHELLS))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    In ~/.bashrc:    eval "$(mempalace completion bash)"
    In ~/.zshrc:     eval "$(mempalace completion zsh)"
    In config.fish:  mempalace completion fish | source
    """
    if completer := get_completion_class(shell):
        click.echo(
            completer(context.find_root().command, {}, "mempalace", "_MEMPALACE_COMPLETE").source()
        )
