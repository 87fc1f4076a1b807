"""A wing, as `wings` lists it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Wing:
    """A project. `latest` is when its last session ended, and `former_names` still lead to it."""

    name: str
    sessions: int
    drawers: int
    latest: str | None
    folders: list[str]
    remotes: list[str]
    former_names: list[str]
    is_shared: bool = False
