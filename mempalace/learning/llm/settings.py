"""Reads and checks the `llm` object of the config."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from mempalace.agents import registry
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError

HOST = "127.0.0.1"
PRESETS = {
    "llama.cpp": "llama-server --model {model} --host {host} --port {port} --ctx-size {context}",
    "vllm": "vllm serve {model} --host {host} --port {port} --max-model-len {context}",
}

_NUMBERS = {  # the default, the least and the most
    "port": (7684, 1, 65535),
    "context": (32_000, 1024, 10**7),
    "timeout": (180, 1, 86400),
    "start_timeout": (600, 1, 86400),
}
_SERVER_CONTEXT = 4096  # a local model's memory grows with it
_KEYS = ("agent", "run", "url", "model", "preset", "command", "allow_host", *_NUMBERS)


@dataclass(frozen=True)
class ModelSettings:
    """How to reach the language model: by an `agent`, a program to `run`, or a server's `url`.

    With none of them, each agent's sessions go to that agent. `command` starts the server, and is
    empty if someone else runs it.
    """

    agent: str
    run: list[str]
    url: str
    model: str
    command: list[str]
    port: int
    context: int
    timeout: int
    start_timeout: int


def load(config: Config) -> ModelSettings:
    """Read the language model's settings from the config, or raise ConfigError."""
    if unknown := sorted(config.llm.keys() - _KEYS):
        raise _config_error(config, f'has no setting "{unknown[0]}"; it takes {", ".join(_KEYS)}')
    numbers = {key: config.llm_setting(key, default) for key, (default, _, _) in _NUMBERS.items()}
    if config.llm.keys() & {"url", "preset", "command"}:
        numbers["context"] = config.llm_setting("context", _SERVER_CONTEXT)
    for key, (_, least, most) in _NUMBERS.items():
        if not least <= numbers[key] <= most:
            raise _config_error(
                config, f'has a "{key}" out of range; choose one from {least} to {most:,}'
            )
    model = platform.expanduser(config.llm_setting("model", ""))
    url = config.llm_setting("url", "")
    command = _server_command(config, {"model": model, "host": HOST, **numbers})
    agent, run = config.llm_setting("agent", ""), _words(config, "run", config.llm.get("run") or [])
    chosen = list(filter(None, (agent, run, url, command)))
    if len(chosen) > 1 or (model and not chosen):
        raise _config_error(
            config, 'needs one of "agent", "run", "url", and a "preset" or "command"; give one'
        )
    if agent and agent not in registry.HEADLESS:
        names = ", ".join(registry.HEADLESS)
        raise _config_error(config, f"has an agent that cannot be asked; choose from {names}")
    url = f"http://{HOST}:{numbers['port']}/v1" if command else url.rstrip("/")
    if url:
        _require_consent(config, url)
    return ModelSettings(agent, run, url, model, command, **numbers)


def load_server(config: Config) -> ModelSettings:
    """Read the language model's settings, or raise ConfigError if they name no server."""
    chosen = load(config)
    if not chosen.url:
        raise _config_error(config, 'names no server; give it a "url", "preset" or "command"')
    return chosen


def is_loopback(host: str) -> bool:
    """True if a host is this machine: a loopback address or "localhost"."""
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _server_command(config: Config, values: dict[str, object]) -> list[str]:
    """Build the server's command line from "command" or "preset", with placeholders filled in."""
    preset = config.llm_setting("preset", "")
    if preset and preset not in PRESETS:
        raise _config_error(config, f"has no preset {preset!r}; choose {' or '.join(PRESETS)}")
    words = _words(config, "command", config.llm.get("command") or PRESETS.get(preset, []))
    if not values["model"] and any("{model}" in word for word in words):
        raise _config_error(config, 'names no "model"; give the one that the server is to load')
    for key, value in values.items():
        words = [word.replace(f"{{{key}}}", str(value)) for word in words]
    return words


def _words(config: Config, key: str, given: object) -> list[str]:
    """Read a command line that is given as one string or as a list of words."""
    with suppress(ValueError):
        given = platform.split(given) if isinstance(given, str) else given
    if not isinstance(given, list) or not all(isinstance(word, str) for word in given):
        raise _config_error(config, f'has a "{key}" that cannot be read; give a list of strings')
    return [platform.expanduser(word) for word in given]


def _require_consent(config: Config, url: str) -> None:
    """Raise unless a URL is valid, and its host is this machine or named in "allow_host".

    Consent names the host, so that it does not carry over to the next URL.
    """
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.port != 0 and not parts.username
    except ValueError:
        is_sound = False
    if not is_sound or not (host := parts.hostname):
        raise _config_error(
            config, 'has a "url" that cannot be used; write it as http://HOST:PORT/v1'
        )
    if not is_loopback(host) and host != config.llm_setting("allow_host", "").lower():
        raise _config_error(
            config,
            f"would send your sessions to {host}, which is not this machine; "
            f'to agree, add "allow_host": "{host}" to it',
        )


def _config_error(config: Config, fault: str) -> ConfigError:
    """Build the error for a fault in the `llm` settings."""
    return ConfigError(f'"llm" in {config.file} {fault}.')
