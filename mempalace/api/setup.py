"""`Palace.setup`: adding mempalace to an agent, and taking it out again."""

from __future__ import annotations

from mempalace.agents import registry
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError, ModelUnavailableError
from mempalace.core.processes import mine_in_background
from mempalace.core.progress import Progress
from mempalace.install import plan, predecessor
from mempalace.vectors.embedders.loading import load_embedder


class Setup:
    """For one project, or for all. `palace` is the one that was named now, or else at the last
    `install`. `config_error` is set if the config is broken, which must not stop an uninstall."""

    def __init__(self, palace: str | None, project: str | None) -> None:
        self.config_error: ConfigError | None = None
        try:
            self._config = Config(palace)
        except ConfigError as error:
            self._config, self.config_error = Config(palace, read_file=False), error
        self._project = project
        self.installed_palace = registry.DEFAULT.installed_palace(self._config, project)
        self.palace = palace or self.installed_palace

    def installation(self, backfill: bool | None, with_cron: bool, with_mcp: bool) -> plan.Plan:
        self._config = config = Config(self.palace)
        return plan.installation(
            config, registry.DEFAULT, self._project, backfill, with_cron, with_mcp
        )

    def removal(self) -> plan.Plan:
        return plan.removal(self._config, registry.DEFAULT, self._project)

    def fetch_model(self, progress: Progress) -> bool:
        try:
            load_embedder(self._config)
        except ModelUnavailableError:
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
        """A sentence about each leftover of MemPalace 3.x, and the command that deals with it."""
        return [*predecessor.advice(self._config)]
