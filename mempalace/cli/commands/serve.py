"""`serve`."""

from __future__ import annotations

import click

from mempalace.cli.options import open_palace, palace_option
from mempalace.cli.terminal import note, say
from mempalace.core.config import has_browser

_USUAL_PORT = 7683


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"0 picks a free one. Default: {_USUAL_PORT}, or a free one if that is taken.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@palace_option
def serve(port: int | None, no_browser: bool) -> None:
    """Read and search the palace in your browser.

    It listens on this machine only, and its address holds a token that is new each time.
    """
    from mempalace.web import app

    def announce(address: str) -> None:
        say(address)
        note("Keep that address to yourself. Ctrl-C stops the viewer.")

    palace = open_palace()
    with app.listen(_USUAL_PORT if port is None else port, or_any=port is None) as listener:
        app.serve(palace, listener, announce, browse=not no_browser and has_browser())
