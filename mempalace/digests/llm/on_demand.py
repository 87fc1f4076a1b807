"""The model for one run: its server is started at the first question, and stopped at the end."""

import time
from contextlib import AbstractContextManager

from mempalace.core.config import Config
from mempalace.core.errors import LanguageModelError
from mempalace.core.json_lines import Record
from mempalace.digests.llm import settings
from mempalace.digests.llm.client import ModelClient, TooLongError
from mempalace.digests.llm.server import ModelServer

_MOST_FAILURES = 3  # in a row; each may have cost a whole timeout
_DYING = 0.5  # seconds between a server's dropping a connection and its being gone


class OnDemandModel(AbstractContextManager["OnDemandModel"]):
    """A language model whose server is started at the first question and stopped on exit."""

    def __init__(self, config: Config) -> None:
        self.settings = settings.load(config)
        self._client = ModelClient(self.settings, config.llm_key)
        self._server = ModelServer(config) if self.settings.command else None
        self._was_started: bool | None = None  # by us; None until the first question
        self._may_restart = True
        self._failures: list[LanguageModelError] = []

    @property
    def name(self) -> str:
        """The language model's name, for display."""
        return self._client.name

    def __exit__(self, *_: object) -> None:
        if self._server and self._was_started:
            self._server.stop()

    def ask(self, instructions: str, prompt: str, schema: Record, tokens: int) -> str:
        """Send a prompt to the model and return its reply, starting the server if need be.

        A dead server is restarted once. After three failures in a row, every call raises at once.
        """
        if len(self._failures) >= _MOST_FAILURES:
            raise self._failures[-1]
        if self._server and self._was_started is None:
            self._was_started = self._start(self._server)
        try:
            reply = self._client.ask(instructions, prompt, schema, tokens)
        except TooLongError:
            raise
        except LanguageModelError as error:
            if self._server and self._may_restart and self._has_died(self._server):
                self._may_restart = False
                self._start(self._server)
                return self.ask(instructions, prompt, schema, tokens)
            self._failures.append(error)
            raise
        self._failures.clear()
        return reply

    def _start(self, server: ModelServer) -> bool:
        """Start the server, and return False if it was running already."""
        try:
            return server.start()
        except LanguageModelError as error:
            self._failures = [error] * _MOST_FAILURES  # so that no later question tries again
            raise

    def _has_died(self, server: ModelServer) -> bool:
        """True if the server's process is gone after a short wait."""
        time.sleep(_DYING)
        return not server.is_running()
