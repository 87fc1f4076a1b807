"""Which wing a folder's text belongs in."""

from __future__ import annotations

from mempalace.core import projects
from mempalace.core.config import Config
from mempalace.ledger.conversations import wings
from mempalace.ledger.file.connection import Ledger


def find_or_make_wing(
    ledger: Ledger, config: Config, folder: str, chosen: str | None = None
) -> int:
    """The `chosen` wing, or else that of the folder's project. It is made if it is new."""
    if chosen:
        return wings.wing_named(ledger, chosen)
    project = projects.find_project(folder, config)
    if project.wing:
        return wings.wing_named(ledger, project.wing)
    return wings.wing_at(ledger, project.root, project.is_repository)


def find_wing_here(ledger: Ledger, config: Config, folder: str) -> int:
    """The wing of a folder's project, or 0 if nothing of it is saved."""
    project = projects.find_project(folder, config)
    if project.wing:
        return wings.find_wing(ledger, project.wing)
    wing = wings.find_wing_at(ledger, project.root, project.is_repository)
    return wing or wings.find_wing_of_folder(ledger, folder)
