"""Chooses the model that may see a session, and calls it."""

import os
import time
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from tempfile import TemporaryDirectory

from mempalace.agents import registry
from mempalace.agents.contract import load_class
from mempalace.agents.headless import Question, Reply, failure, run_program
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import LanguageModelError
from mempalace.core.files import make_private_folder
from mempalace.core.wording import printable
from mempalace.learning.instructions import INSTRUCTIONS, answer_schema, with_instructions
from mempalace.learning.llm import settings
from mempalace.learning.llm.client import ModelClient, TooLongError
from mempalace.learning.llm.server import ModelServer
from mempalace.learning.llm.settings import ModelSettings

BYTES_PER_TOKEN = 3  # on the safe side for English, and about right for Chinese
LEAST_ROOM = 600  # bytes of a session in one request

_REPLY_TOKENS = 900
_DYING = 0.5  # seconds between a server's dropping a connection and its being gone


class Model(ABC):
    """A language model.

    `recipient` says where a request goes, `name` who answered the last, and `room` how many bytes
    of a session fit into one.
    """

    def __init__(self, chosen: ModelSettings, recipient: str) -> None:
        self._settings = chosen
        self.recipient = self.name = printable(recipient)
        self._reply_tokens = min(_REPLY_TOKENS, chosen.context // 4)
        room = (chosen.context - self._reply_tokens) * BYTES_PER_TOKEN - len(INSTRUCTIONS)
        self.room = max(room, LEAST_ROOM)

    @abstractmethod
    def ask(self, prompt: str) -> Reply:
        """Send the instructions with a prompt, and return the reply or raise LanguageModelError."""

    def close(self) -> None:  # noqa: B027  (only a server has something to stop)
        """Stop whatever was started for the model."""


class AgentModel(Model):
    """The small model of one of the user's coding agents."""

    def __init__(self, config: Config, chosen: ModelSettings, client: str) -> None:
        super().__init__(chosen, registry.title_of(client))
        self._config = config
        self._client = client

    def ask(self, prompt: str) -> Reply:
        """Run the agent once in an empty folder, which goes with all that the agent put there."""
        ask = load_class(registry.HEADLESS[self._client])
        # An agent attaches the file that "@path" names, tools or no tools.
        prompt = prompt.replace("@", "＠")
        with TemporaryDirectory(prefix="mempalace-", ignore_cleanup_errors=True) as folder:
            model, timeout = self._settings.model, self._settings.timeout
            question = Question(INSTRUCTIONS, prompt, model, timeout, platform.realpath(folder))
            reply: Reply = ask(self._config, question)
        self.name = printable(reply.model) or self.recipient
        return reply._replace(text=reply.text.replace("＠", "@"))


class ProgramModel(Model):
    """Any program that reads a request on stdin and prints the answer."""

    def __init__(self, config: Config, chosen: ModelSettings) -> None:
        super().__init__(chosen, os.path.basename(chosen.run[0]))
        self.name = printable(chosen.model) or self.recipient
        self._folder = config.home

    def ask(self, prompt: str) -> Reply:
        """Run the program in the config's folder, with the request as its input."""
        make_private_folder(self._folder)
        request = f"{with_instructions(prompt)}\n"
        result = run_program(self._settings.run, request, self._folder, self._settings.timeout)
        if result.returncode:
            raise failure(self.recipient, result)
        return Reply(result.stdout)


class ServerModel(Model):
    """An OpenAI-compatible server. A local one is started at the first question."""

    def __init__(self, config: Config, chosen: ModelSettings) -> None:
        super().__init__(chosen, chosen.url)
        self._client = ModelClient(chosen, config.llm_key)
        self._server = ModelServer(config) if chosen.command else None
        self._was_started: bool | None = None  # by us; None until the first question
        self._may_restart = True
        self._start_error: LanguageModelError | None = None

    def ask(self, prompt: str) -> Reply:
        """Send a request, starting the server if need be. A dead server is restarted once."""
        if self._start_error:
            raise self._start_error  # each try may cost the whole timeout
        if self._server and self._was_started is None:
            self._was_started = self._start(self._server)
        try:
            text = self._client.ask(INSTRUCTIONS, prompt, answer_schema(), self._reply_tokens)
        except TooLongError:
            raise
        except LanguageModelError:
            if not (self._server and self._may_restart and self._has_died(self._server)):
                raise
            self._may_restart = False
            self._start(self._server)
            return self.ask(prompt)
        self.name = self._client.name
        return Reply(text)

    def close(self) -> None:
        """Stop the server, if it was started for this run."""
        if self._server and self._was_started:
            self._server.stop()

    def _start(self, server: ModelServer) -> bool:
        """Start the server, and return False if it was running already."""
        try:
            return server.start()
        except LanguageModelError as error:
            self._start_error = error
            raise

    def _has_died(self, server: ModelServer) -> bool:
        """True if the server's process is gone after a short wait."""
        time.sleep(_DYING)
        return not server.is_running()


class Models(AbstractContextManager["Models"]):
    """The models of one run: the one that the config names, or else each agent's own."""

    def __init__(self, config: Config) -> None:
        chosen = settings.load(config)
        self._for_all: Model | None = None
        if chosen.run:
            self._for_all = ProgramModel(config, chosen)
        elif chosen.url:
            self._for_all = ServerModel(config, chosen)
        elif chosen.agent:
            self._for_all = AgentModel(config, chosen, chosen.agent)
        self._own = {client: AgentModel(config, chosen, client) for client in registry.HEADLESS}

    def for_client(self, client: str) -> Model | None:
        """Choose the model for an agent's sessions: by default, only that agent's own."""
        return self._for_all or self._own.get(client)

    def __exit__(self, *_: object) -> None:
        if self._for_all:
            self._for_all.close()
