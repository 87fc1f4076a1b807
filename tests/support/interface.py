"""Lists all that a program may rely on. To add what is new: python -m tests.support.interface"""

import dataclasses
import inspect

import click

import mempalace
from mempalace.browse.api import Browser
from mempalace.capture.mine import MineReport
from mempalace.cli.app import app
from mempalace.core.findings import Finding
from mempalace.digests.compress import CompressReport
from mempalace.digests.llm.server import ModelServer, ServerStatus
from mempalace.facts.api import Facts
from mempalace.facts.graph import Graph
from mempalace.health.api import Maintenance
from mempalace.health.repairing import RepairReport
from mempalace.health.restoring import RestoreReport
from mempalace.health.verifying import VerifyReport
from mempalace.install.api import Setup
from mempalace.mcp_server.server import TOOLS
from mempalace.notes.api import Notes
from mempalace.projects.api import Wings
from mempalace.transfer.api import Transfer
from mempalace.transfer.applier import ImportReport
from mempalace.transfer.sync.syncing import SyncReport
from mempalace.vectors.contract import Place, VectorIndex
from mempalace.web.app import routes
from tests.support import reference
from tests.support.running import ROOT

PATH = ROOT / "tests/released/interface.txt"
RETURNED = (
    Facts, Graph, Maintenance, ModelServer, Notes, Transfer, Place, VectorIndex, ServerStatus,
    Finding, CompressReport, ImportReport, MineReport, RepairReport, RestoreReport, SyncReport,
    VerifyReport, Wings, Browser, Setup,
)  # fmt: skip


def python():
    exported = [getattr(mempalace, name) for name in mempalace.__all__ if name[0] != "_"]
    for kind in exported:
        yield f"import {kind.__name__}", []
    for kind in (*exported, *RETURNED):
        if dataclasses.is_dataclass(kind):
            yield f"fields {kind.__name__}", [field.name for field in dataclasses.fields(kind)]
        for name, member in vars(kind).items():
            if name[0] != "_" and isinstance(member, property):
                yield f"python {kind.__name__}.{name}", []
            elif name[0] != "_" and isinstance(member, staticmethod):
                parameters = inspect.signature(member).parameters.values()
                yield f"python {kind.__name__}.{name}", [*map(spelled, enumerate(parameters))]
            elif name[0] != "_" and inspect.isfunction(member):
                _, *parameters = inspect.signature(member).parameters.values()
                yield f"python {kind.__name__}.{name}", [*map(spelled, enumerate(parameters))]


def spelled(numbered):
    number, parameter = numbered
    is_placed = parameter.kind == parameter.POSITIONAL_OR_KEYWORD
    return f"{number}:{parameter.name}" if is_placed else parameter.name


def commands():
    for context in reference.commands(app.list_commands(None)):
        options = [each for each in context.command.params if isinstance(each, click.Option)]
        yield context.command_path, [flag for o in options for flag in o.opts + o.secondary_opts]


def current():
    return {
        **dict(python()),
        **dict(commands()),
        **{f"tool {tool.name}": [*tool.schema["properties"]] for tool in TOOLS},
        "routes": [*dict.fromkeys(route.path for route in routes(mempalace.Palace(), "token"))],
    }


def released():
    """A name has a further line for each time that it gained parts."""
    found = {}
    for name, _, parts in (line.partition(" =") for line in PATH.read_text().splitlines()):
        found.setdefault(name, []).extend(parts.split())
    return found


if __name__ == "__main__":
    known = released()
    with PATH.open("a") as file:
        for name, parts in sorted(current().items()):
            added = [part for part in parts if part not in known.get(name, ())]
            if added or name not in known:
                print(name, "=", *added, file=file)
