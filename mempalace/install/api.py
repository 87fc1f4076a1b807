"""Implements `Palace.setup`, which adds mempalace to an agent and takes it out again."""

from collections.abc import Iterator

from mempalace.agents import registry, setups
from mempalace.agents.contract import LiveAgent
from mempalace.core import disk
from mempalace.core.commands import to_type
from mempalace.core.config import ENGLISH_MODEL, Config
from mempalace.core.errors import ConfigError, ModelUnavailableError, PalaceError
from mempalace.core.findings import Finding
from mempalace.core.processes import mine_in_background
from mempalace.core.progress import Progress
from mempalace.install import plan, predecessor
from mempalace.vectors.embedders.loading import lacking_runtime, load_embedder


class Setup:
    """The installer for one agent, by default Claude Code, and for one project or for all.

    `config_error` is set if the config is broken, which must not stop an uninstall.
    """

    def __init__(self, palace: str | None, project: str | None, agent: str | None = None) -> None:
        self.config_error: ConfigError | None = None
        self._scope = plan.scope_of(project)
        try:
            self._config = Config(palace, scope=self._scope)
        except ConfigError as error:
            self._config = Config(palace, read_file=False)
            self.config_error = error
        self._project = project
        self.agent = _agent_named(agent or registry.DEFAULT.name)
        if project and not self.agent.folders_key:
            raise PalaceError(
                f"{self.agent.title} can only be set up for all projects; leave out --project, "
                'and list any that must stay out under "exclude" in the config.'
            )
        self._pinned_palace = self._config.pinned_palace

    def _installed_palace(self) -> str | None:
        """Find the palace that `install` was last given for this agent and project, or for all."""
        own = self.agent.installed_palace(self._config, self._project)
        return own or self._config.recorded_palace(self._scope)

    def found(self) -> dict[str, str]:
        """Map the name of each coding agent that is on this machine to its display name."""
        agents = registry.all_live()
        return {each.name: each.title for each in agents if each.is_present(self._config)}

    def installed(self) -> list[str]:
        """List the agents, other than Claude Code, that have our hooks or are noted as set up."""
        return [
            agent.name
            for agent in registry.all_live()[1:]
            if setups.entry(self._config, agent.name) or agent.has_hooks(self._config)
        ]

    def plan_install(self, backfill: bool | None, with_cron: bool, with_mcp: bool) -> plan.Plan:
        """Plan an installation, without changing anything yet."""
        config = Config(self._pinned_palace or self._installed_palace(), scope=self._scope)
        self._config = config
        return plan.plan_install(config, self.agent, self._project, backfill, with_cron, with_mcp)

    def plan_uninstall(self) -> plan.Plan:
        """Plan an uninstall, without changing anything yet."""
        return plan.plan_uninstall(self._config, self.agent, self._project)

    def blocking_settings(self) -> list[Finding]:
        """List the agent's own settings that turn our hooks or our server off."""
        return self.agent.blocking_settings(self._config, self._project)

    def fetch_model(self, progress: Progress) -> bool:
        """Download the embedding model if it is missing. True if it is ready for use."""
        model = self._config.model or ENGLISH_MODEL  # with which every palace begins
        try:
            load_embedder(self._config, model)
        except ModelUnavailableError:
            if not lacking_runtime(self._config, model):
                progress.tell(f"Fetching the embedding model, {model}…")
            try:
                load_embedder(self._config, model, download=True)
            except ModelUnavailableError as error:
                progress.warn(f"{error} Saving and keyword search work without it.")
                return False
        return True

    def embed_in_background(self) -> None:
        """Start a background process that embeds the drawers which have no vector yet."""
        mine_in_background(self._config)

    def advice(self) -> list[tuple[str, str | None]]:
        """List things for the user to look into, each with the command that fixes it, if any."""
        drive = [(each.rstrip("."), None) for each in disk.drive_warnings(self._config)]
        return [*self._advice_on_other_palaces(), *predecessor.advice(self._config), *drive]

    def _advice_on_other_palaces(self) -> Iterator[tuple[str, str | None]]:
        """Yield advice if plain commands or other agents use a different palace from this one."""
        config = Config(self._config.palace)  # with what was just recorded
        usual = config.usual_palace(self._scope)
        if not config.is_palace(usual):
            yield f"commands that are given no --palace use {usual}", None
        if self._project:
            return
        for agent in registry.all_live()[1:]:
            if setups.entry(config, agent.name) and not agent.is_set_up(config):
                move = to_type("install", "--agent", agent.name, palace=config.palace)
                yield f"{agent.title} still saves into another palace", move


def _agent_named(name: str) -> LiveAgent:
    """Return the agent with this name, or raise an error that lists those that can be set up."""
    if name not in registry.LIVE:
        names = ", ".join(sorted(registry.LIVE))
        raise PalaceError(f"No agent named {name!r} can be set up; use all, or one of {names}.")
    return registry.live_agent(name)
