"""The `llm` object of the config."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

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
    "context": (4096, 1024, 10**7),
    "timeout": (180, 1, 86400),
    "start_timeout": (600, 1, 86400),
}
_KEYS = ("url", "model", "preset", "command", "allow_host", *_NUMBERS)


@dataclass(frozen=True)
class ModelSettings:
    """`command` is empty if someone else runs the server."""

    url: str
    model: str
    command: list[str]
    port: int
    context: int
    timeout: int
    start_timeout: int


def load(config: Config) -> ModelSettings:
    if unknown := sorted(config.llm.keys() - _KEYS):
        raise _wrong(config, f'has no setting "{unknown[0]}"; it takes {", ".join(_KEYS)}')
    numbers = {key: config.llm_setting(key, default) for key, (default, _, _) in _NUMBERS.items()}
    for key, (_, least, most) in _NUMBERS.items():
        if not least <= numbers[key] <= most:
            raise _wrong(config, f'has a "{key}" out of range; choose one from {least} to {most:,}')
    model, url = platform.expanduser(config.llm_setting("model", "")), config.llm_setting("url", "")
    command = _command(config, {"model": model, "host": HOST, **numbers})
    if bool(url) == bool(command):
        raise _wrong(config, 'needs either a "url", or else a "preset" or "command"; give one')
    url = url.rstrip("/") or f"http://{HOST}:{numbers['port']}/v1"
    _require_consent(config, url)
    return ModelSettings(url, model, command, **numbers)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _command(config: Config, values: dict[str, object]) -> list[str]:
    preset = config.llm_setting("preset", "")
    if preset and preset not in PRESETS:
        raise _wrong(config, f"has no preset {preset!r}; choose {' or '.join(PRESETS)}")
    words = config.llm.get("command") or PRESETS.get(preset, [])
    with suppress(ValueError):
        words = platform.split(words) if isinstance(words, str) else words
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise _wrong(config, 'has a "command" that cannot be read; give a list of strings')
    if not values["model"] and any("{model}" in word for word in words):
        raise _wrong(config, 'names no "model"; give the one that the server is to load')
    for key, value in values.items():
        words = [word.replace(f"{{{key}}}", str(value)) for word in words]
    return [*map(platform.expanduser, words)]


def _require_consent(config: Config, url: str) -> None:
    """Consent names the host, so that it does not carry over to the next URL."""
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.port != 0 and not parts.username
    except ValueError:
        is_sound = False
    if not is_sound or not (host := parts.hostname):
        raise _wrong(config, 'has a "url" that cannot be used; write it as http://HOST:PORT/v1')
    if not is_loopback(host) and host != config.llm_setting("allow_host", "").lower():
        raise _wrong(
            config,
            f"would send your sessions to {host}, which is not this machine; "
            f'to agree, add "allow_host": "{host}" to it',
        )


def _wrong(config: Config, fault: str) -> ConfigError:
    return ConfigError(f'"llm" in {config.file} {fault}.')
