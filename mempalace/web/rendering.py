"""The templates, and what they may call."""

from __future__ import annotations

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
    return _environment().get_template(template).render(values)


def linker(token: str) -> Callable[..., str]:
    """Every address carries the token. A cookie would be sent to each other port of this host."""

    def link(path: str, /, **parameters: object) -> str:
        given = {key: value for key, value in parameters.items() if value not in (None, "", False)}
        return f"{path}?{urlencode({**given, 'token': token}, errors='replace')}"

    return link


def asset(*names: str) -> str:
    return "\n".join(
        (files("mempalace.web") / "static" / name).read_text("utf-8") for name in names
    )


def phrasing(palace: Palace) -> Record:
    """For templates: commands and advice that are for this palace, and keep a `nuke`."""
    named = palace.config.named_palace
    return {
        "to_type": partial(commands.to_type, palace=named),
        "advice": lambda text: prose.quoted(commands.for_palace(text, named, palace.was_emptied)),
    }


def as_file(palace: Palace, any_id: str) -> str:
    """A whole session as one page that needs no server. For a drawer, it opens there."""
    style, script = asset(*STYLES), asset(*SCRIPTS)
    policy = (
        f"default-src 'none'; style-src '{_hash(style)}'; script-src '{_hash(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    inline = {"style": Markup(style), "script": Markup(script), "policy": policy}
    template, values = Pages(palace).whole(any_id)
    return render(template, inline=inline | {"mark": Markup(EXPORT_MARK)}, link=None, **values)


def _hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"


def _when(moment: int | str, form: str = "{0.day} {0:%b %Y, %H:%M}") -> str:
    milliseconds = moment if isinstance(moment, int) else clock.parse(moment) or 0
    return form.format(clock.to_datetime(milliseconds))


def _as_text(value: object) -> object:
    """Control codes and lone surrogates never reach a page, whichever field they are in."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mempalace.web"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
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
        "when": _when,
        "day": lambda moment: _when(moment, "{0.day} {0:%b %Y}"),
        "assistant_name": Palace.assistant_name,
    }
    return environment
