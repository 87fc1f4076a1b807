"""What `install` noted of each agent but Claude Code, under `install.agents` in the config.

An entry has the `folders` of the agent's history, the time `since` which its sessions are saved,
and the `palace` if one was named.
"""

import copy

from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError
from mempalace.core.install_record import EVERY_PROJECT
from mempalace.core.json_lines import Record, member, text

KEY = "agents"


def entry(config: Config, agent: str) -> Record:
    """Return what `install` noted for an agent, or {}."""
    return member(member(config.installed, KEY), agent)


def folders(config: Config, agent: str) -> list[str]:
    """List the history folders that `install` noted for an agent."""
    noted = entry(config, agent).get("folders")
    return list(filter(None, map(text, noted))) if isinstance(noted, list) else []


def is_for_this_palace(config: Config, agent: str) -> bool:
    """True if the agent was installed to save into this palace, for any project."""
    return bool(entry(config, agent)) and any(_saves_here(config, agent).values())


def _saves_here(config: Config, agent: str) -> dict[str, bool]:
    """Map each scope to whether the agent's hooks save it into this palace.

    Hooks that name no palace use a project's own, where it has one.
    """
    if palace := text(entry(config, agent).get("palace")):
        return {EVERY_PROJECT: config.is_palace(palace)}
    projects = {scope: config.is_palace(path) for scope, path in config.scope_palaces.items()}
    return projects | {EVERY_PROJECT: config.is_everyday_palace}


def config_for_agent(config: Config, agent: str) -> Config:
    """Return the config with an agent's installed scopes, or Claude Code's if it has none."""
    if not (noted := entry(config, agent)):
        return config
    since = clock.parse(noted.get("since"))
    if noted.get("since") and since is None:
        raise ConfigError(f'"since" in {config.file} must be an ISO time; fix it and try again.')
    own = copy.copy(config)
    own.scopes, own.other_scopes = {}, {}
    for scope, is_here in _saves_here(config, agent).items():
        scopes = own.scopes if is_here or not config.is_installed_palace else own.other_scopes
        scopes[scope] = since or 0
    return own
