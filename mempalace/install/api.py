"""`Palace.setup`: adding mempalace to an agent, and taking it out again."""

from __future__ import annotations

from collections.abc import Iterator

from mempalace.agents import registry, setups
from mempalace.agents.contract import LiveAgent
from mempalace.core import disk
from mempalace.core.commands import to_type
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError, ModelUnavailableError, PalaceError
from mempalace.core.findings import Finding
from mempalace.core.processes import mine_in_background
from mempalace.core.progress import Progress
from mempalace.install import plan, predecessor
from mempalace.vectors.embedders.loading import lacking_runtime, load_embedder


class Setup:
    """For one agent, by default Claude Code, and for one project or for all.

    `config_error` is set if the config is broken, which must not stop an uninstall.
    """

    def __init__(self, palace: str | None, project: str | None, agent: str | None = None) -> None:
        self.config_error: ConfigError | None = None
        self._scope = plan.scope_of(project)
        try:
            self._config = Config(palace, scope=self._scope)
        except ConfigError as error:
            self._config, self.config_error = Config(palace, read_file=False), error
        self._project, self.agent = project, _named(agent or registry.DEFAULT.name)
        if project and not self.agent.folders_key:
            raise PalaceError(
                f"{self.agent.title} can only be set up for all projects; leave out --project, "
                'and list any that must stay out under "exclude" in the config.'
            )
        self._named = self._config.pinned_palace

    def _installed_palace(self) -> str | None:
        """The one that `install` was last given: for this agent and project, or else for all."""
        own = self.agent.installed_palace(self._config, self._project)
        return own or self._config.recorded_palace(self._scope)

    def found(self) -> dict[str, str]:
        """The name and the title of each agent that is on this machine."""
        agents = registry.all_live()
        return {each.name: each.title for each in agents if each.is_present(self._config)}

    def installed(self) -> list[str]:
        """The agents but Claude Code that have something of ours."""
        return [
            agent.name
            for agent in registry.all_live()[1:]
            if setups.entry(self._config, agent.name) or agent.has_hooks(self._config)
        ]

    def installation(self, backfill: bool | None, with_cron: bool, with_mcp: bool) -> plan.Plan:
        self._config = config = Config(self._named or self._installed_palace(), scope=self._scope)
        return plan.installation(config, self.agent, self._project, backfill, with_cron, with_mcp)

    def removal(self) -> plan.Plan:
        return plan.removal(self._config, self.agent, self._project)

    def hindrances(self) -> list[Finding]:
        """The agent's own settings that turn our hooks or our server off."""
        return self.agent.hindrances(self._config, self._project)

    def fetch_model(self, progress: Progress) -> bool:
        try:
            load_embedder(self._config)
        except ModelUnavailableError:
            if not lacking_runtime(self._config):
                progress.tell(f"Fetching the embedding model, {self._config.model}…")
            try:
                load_embedder(self._config, download=True)
            except ModelUnavailableError as error:
                progress.warn(f"{error} Saving and keyword search work without it.")
                return False
        return True

    def embed_in_background(self) -> None:
        mine_in_background(self._config)

    def advice(self) -> list[tuple[str, str | None]]:
        """A sentence about each thing to look into, and the command that deals with it."""
        drive = [(each.rstrip("."), None) for each in disk.drive_warnings(self._config)]
        return [*self._other_palaces(), *predecessor.advice(self._config), *drive]

    def _other_palaces(self) -> Iterator[tuple[str, str | None]]:
        config = Config(self._config.palace)  # with what was just recorded
        if not config.is_palace(usual := config.usual_palace(self._scope)):
            yield f"commands that are given no --palace use {usual}", None
        for agent in () if self._project else registry.all_live()[1:]:
            if setups.entry(config, agent.name) and not agent.is_set_up(config):
                move = to_type("install", "--agent", agent.name, palace=config.palace)
                yield f"{agent.title} still saves into another palace", move


def _named(name: str) -> LiveAgent:
    if name not in registry.LIVE:
        names = ", ".join(sorted(registry.LIVE))
        raise PalaceError(f"No agent named {name!r} can be set up; use all, or one of {names}.")
    return registry.live(name)
