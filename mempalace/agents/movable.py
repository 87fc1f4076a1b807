"""The base of the agents whose histories a setting can move, for all projects or for one."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

from mempalace.agents.contract import LiveAgent
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError
from mempalace.core.json_lines import Record


class MovableAgent(LiveAgent, ABC):
    """An agent with a setting that names its folder of histories.

    Every folder that any level of its settings names is searched, and the usual one too, since the
    sessions from before a change stay where they were.
    """

    @abstractmethod
    def users_folders(self, config: Config) -> list[str]:
        """List the setting's values in the files that hold for all projects."""

    @abstractmethod
    def projects_folder(self, config: Config, project: str) -> str:
        """Read the setting's value in a project's own file, or "" if the agent would not use it."""

    @abstractmethod
    def histories_under(self, root: str) -> Iterator[str]:
        """Yield the path of each history in one of the agent's folders of histories."""

    def history_roots(self, config: Config) -> list[str]:
        """List the folders with the agent's histories, with those that its settings name."""
        named = map(platform.expanduser, self.users_folders(config))
        moved = [platform.abspath(each) for each in named if _is_fixed_folder(each)]
        return list(dict.fromkeys([*super().history_roots(config), *moved]))

    def find_histories(self, config: Config) -> Iterator[str]:
        """Yield the path of each history in the folders that all projects share."""
        for root in self.history_roots(config):
            yield from self.histories_under(root)

    def find_project_histories(
        self, config: Config, projects: Iterable[str]
    ) -> Iterator[tuple[str, str]]:
        """Yield each history that a project's or a relative setting leads to, and the project."""
        named = map(platform.expanduser, self.users_folders(config))
        relative = [each for each in named if not platform.isabs(each)]
        for project in projects:
            own = platform.expanduser(self.projects_folder(config, project))
            for value in filter(None, [*relative, own]):
                if _is_fixed_folder(root := platform.join(project, value)):
                    yield from ((path, project) for path in self.histories_under(root))


def settings_in(path: str) -> Record:
    """Parse a settings file. One that is broken, unreadable or no plain file counts as empty."""
    if not os.path.isfile(path):
        return {}
    from mempalace.agents.settings_edit import read_settings

    try:
        return read_settings(path)
    except (ConfigError, OSError):
        return {}


def _is_fixed_folder(path: str) -> bool:
    """True if a path is absolute and leads to a folder."""
    return platform.isabs(path) and os.path.isdir(path)
