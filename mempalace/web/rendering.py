"""Renders the viewer's templates, and provides the functions and filters that they call."""

import base64
import hashlib
import posixpath
from collections.abc import Callable
from datetime import timedelta
from functools import cache, partial
from importlib.resources import files
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mempalace.core import clock, commands
from mempalace.core.export_files import EXPORT_MARK
from mempalace.core.json_lines import Record
from mempalace.core.wording import counted, megabytes, printable
from mempalace.palace import Palace
from mempalace.text.dates import local_day
from mempalace.web import charts, markup, prose
from mempalace.web.pages import Pages
from mempalace.web.tool_calls import CallView

STYLES = ("base.css", "conversation.css", "overview.css", "work.css")
SCRIPTS = ("reading.js", "viewer.js")


def render(template: str, **values: object) -> str:
    """Render a template with these values."""
    return _environment().get_template(template).render(values)


def link_builder(token: str) -> Callable[..., str]:
    """Make the function with which templates build addresses, each carrying the token.

    The token is not a cookie, because that would be sent to every other port of this host.
    """

    def link(path: str, /, **parameters: object) -> str:
        """Build an address from a path, the parameters that are set, and the token."""
        given = {key: value for key, value in parameters.items() if value not in (None, "", False)}
        return f"{path}?{urlencode({**given, 'token': token}, errors='replace')}"

    return link


def read_assets(*names: str) -> str:
    """Read static files of the viewer, and join them into one text."""
    return "\n".join(
        (files("mempalace.web") / "static" / name).read_text("utf-8") for name in names
    )


def command_helpers(palace: Palace) -> Record:
    """Make the template functions that fit suggested commands to this palace.

    The commands name the palace, and do not undo a `nuke`.
    """
    named = palace.config.named_palace
    return {
        "to_type": partial(commands.to_type, palace=named),
        "advice": lambda text: prose.quoted(commands.adapt_advice(text, named, palace.was_emptied)),
    }


def render_standalone(palace: Palace, any_id: str) -> str:
    """Render a session as one self-contained HTML page, opened at a drawer if given its id."""
    style, script = read_assets(*STYLES), read_assets(*SCRIPTS)
    policy = (
        f"default-src 'none'; style-src '{_csp_hash(style)}'; script-src '{_csp_hash(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    inline = {"style": Markup(style), "script": Markup(script), "policy": policy}
    template, values = Pages(palace).standalone(any_id)
    return render(template, inline=inline | {"mark": Markup(EXPORT_MARK)}, link=None, **values)


def _csp_hash(text: str) -> str:
    """Hash an inline script or style, in the form that a content security policy takes."""
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"


def _format_time(moment: int | str, form: str = "{0.day} {0:%b %Y, %H:%M}") -> str:
    """Format a time, given in milliseconds or as an ISO string, as local time."""
    milliseconds = moment if isinstance(moment, int) else clock.parse(moment) or 0
    return form.format(clock.to_datetime(milliseconds))


def _make_printable(value: object) -> object:
    """Replace control codes and lone surrogates in any string that a template prints."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    """Build the Jinja environment, with autoescaping and the viewer's filters."""
    environment = Environment(
        loader=PackageLoader("mempalace.web"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_make_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"CallView": CallView, "one_day": timedelta(days=1), "inline": None}
    environment.tests["followable"] = prose.is_followable
    environment.filters |= {
        "markdown": prose.markdown,
        "typed": prose.typed,
        "quoted": prose.quoted,
        "basename": posixpath.basename,
        "agent_name": Palace.agent_name,
        "patches": markup.patches,
        "local_day": local_day,
        "state": charts.state_of,
        "code": markup.code,
        "marked": markup.marked,
        "counted": counted,
        "megabytes": megabytes,
        "when": _format_time,
        "day": lambda moment: _format_time(moment, "{0.day} {0:%b %Y}"),
        "assistant_name": Palace.assistant_name,
    }
    return environment
