"""A client for an OpenAI-compatible endpoint.

It uses no proxy and follows no redirect, so text goes only to the host that the user agreed to.
"""

import json
import os
import re
import time
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from mempalace.core import platform
from mempalace.core.errors import LanguageModelError
from mempalace.core.json_lines import Record
from mempalace.core.wording import printable
from mempalace.learning.llm.settings import ModelSettings

_LONGEST_REPLY = 1 << 20
_PROBE_TIMEOUT = 5
_TOO_LONG = r"(?i)context.(length|size|window)|too long"
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)


class TooLongError(LanguageModelError):
    """The prompt does not fit the model's context."""


class ModelClient:
    """An HTTP client for one language model on an OpenAI-compatible server."""

    def __init__(self, settings: ModelSettings, key: str) -> None:
        self._settings = settings
        self._url = urlsplit(settings.url)
        self._path = self._url.path or "/v1"
        self._key = key
        self._model = settings.model
        self._takes_schemas = True

    @property
    def name(self) -> str:
        """The model's name for display, without the folder of its file."""
        name = os.path.basename(self._model) if platform.isabs(self._model) else self._model
        return printable(name)[:100] or "the model"

    def is_ready(self) -> bool:
        """True if the model's server is ready to answer.

        `/health` is asked before `/models`, since llama.cpp lists a model that is still loading.
        """
        with suppress(LanguageModelError):
            health, _ = self._send("/health", None, _PROBE_TIMEOUT)
            if health == HTTPStatus.NOT_FOUND:
                health, _ = self._send(f"{self._path}/models", None, _PROBE_TIMEOUT)
            return health == HTTPStatus.OK
        return False

    def ask(self, instructions: str, prompt: str, schema: Record, tokens: int) -> str:
        """Send a prompt and return the reply, retrying without the JSON schema if it is refused."""
        self._model = self._model or self._first_model()
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": prompt},
        ]
        request = {
            "model": self._model,
            "messages": messages,
            "temperature": 0,
            "max_tokens": tokens,
        }
        if self._takes_schemas:
            form = {"name": "answer", "schema": schema}
            request["response_format"] = {"type": "json_schema", "json_schema": form}
        status, body = self._send(f"{self._path}/chat/completions", request, self._settings.timeout)
        if status != HTTPStatus.OK and re.search(_TOO_LONG, body):
            raise TooLongError(f"the request does not fit the context of {self.name}")
        if status in _REFUSALS and self._takes_schemas:
            self._takes_schemas = False
            return self.ask(instructions, prompt, schema, tokens)
        if status != HTTPStatus.OK:  # its body may repeat the prompt or the key
            raise LanguageModelError(f"{self._url.netloc} answered with the status {status}")
        if self._lacks_content(body):
            raise LanguageModelError(
                f"{self._url.netloc} answered with no text, as when a model spends its "
                f"{tokens} tokens on reasoning, or refuses"
            )
        return self._field(body, "choices", 0, "message", "content")

    def _lacks_content(self, body: str) -> bool:
        """True if a well-formed reply has a message with no text."""
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return json.loads(body)["choices"][0]["message"].get("content") is None
        return False

    def _first_model(self) -> str:
        """Ask the server for the name of the first model that it offers."""
        _, body = self._send(f"{self._path}/models", None, _PROBE_TIMEOUT)
        return self._field(body, "data", 0, "id")

    def _field(self, body: str, *keys: str | int) -> str:
        """Read the string at a path of keys in a JSON reply, or raise LanguageModelError."""
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            value = json.loads(body)
            for key in keys:
                value = value[key]
            if isinstance(value, str):
                return value
        raise LanguageModelError(
            f"{self._url.netloc} did not answer as an OpenAI-compatible server"
        )

    def _send(self, path: str, request: object, timeout: int) -> tuple[int, str]:
        """POST a request as JSON, or GET without one, and return the status and body."""
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        headers = {"Content-Type": "application/json"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        deadline = time.monotonic() + timeout
        body = b""
        try:
            with closing(kind(self._url.netloc, timeout=timeout)) as connection:
                data = json.dumps(request) if request else None
                connection.request("POST" if request else "GET", path, data, headers)
                response = connection.getresponse()
                while len(body) < _LONGEST_REPLY and (piece := response.read1(1 << 16)):
                    body += piece
                    if time.monotonic() > deadline:
                        raise TimeoutError
        except TimeoutError:
            raise LanguageModelError(f"{self._url.netloc} gave no answer in {timeout} s") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise LanguageModelError(f"{self._url.netloc} cannot be reached ({cause})") from None
        return response.status, body.decode(errors="replace")
