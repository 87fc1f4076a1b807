"""Settings: a flag beats the environment, which beats `~/.mempalace/config.json`.

No other module reads the environment.
"""

from __future__ import annotations

import os

from mempalace.core import clock, config_keys, platform
from mempalace.core.errors import ConfigError, PalaceError
from mempalace.core.files import AnyPath, encode_json, read_json_object, write_atomically
from mempalace.core.model import Moment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    T = TypeVar("T")

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EVERY_PROJECT = "*"
DEFAULT_SAVE_INTERVAL = 15
DEFAULT_MINE_TIMEOUT = 60.0
DEFAULT_WAKE_UP = 4000

_SHAPES = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    list: "a list of strings",
    dict: "an object",
}


class Config:
    """A snapshot of every setting. Making one writes nothing."""

    def __init__(self, palace: AnyPath | None = None, *, read_file: bool = True) -> None:
        env = os.environ
        self.home = home_folder()
        self.file = platform.join(self.home, "config.json")
        self._stored = read_json_object(self.file) if read_file else {}

        if palace == "":  # an unset shell variable must not stand for the everyday palace
            raise PalaceError("The palace's path is empty; give a folder, or leave the option out.")
        chosen = os.fspath(palace) if palace else env.get("MEMPALACE_PALACE_PATH")
        self.palace = _absolute(chosen) if chosen else self._path("palace_path", "palace")
        self.named_palace = os.fspath(palace) if palace else None  # as the caller spelled it
        self.palace_is_overridden = bool(chosen)
        self.mask_secrets = self._get("mask_secrets", True)
        self.mask_private = self._get("mask_private", True)
        self.unknown_keys = config_keys.unknown(self._stored)
        self.exclude = [_expanded(entry) for entry in self._exclusions()]
        self.also_mine = [self._relative_to_home(entry) for entry in self._strings("also_mine")]
        aliases: dict[str, Any] = self._get("wing_aliases", {})
        if not all(isinstance(name, str) and name.strip() for name in aliases.values()):
            raise self._wrong("wing_aliases", "an object that maps folders to wing names")
        self.wing_aliases: dict[str, str] = {
            platform.realpath(self._relative_to_home(folder)): name
            for folder, name in aliases.items()
        }

        model = self._get("model", "")
        model = self._relative_to_home(model) if model.startswith(".") else model
        self.model = full_model_name(env.get("MEMPALACE_MODEL") or model)
        self.embedder = self._get("embedder", "auto")
        if self.embedder not in ("auto", "onnx", "sentence-transformers"):
            raise self._wrong("embedder", "auto, onnx or sentence-transformers")
        named = env.get("MEMPALACE_MODEL_PATH")
        self.model_path = _absolute(named) if named else self._path("model_path", "")
        self.embed_everything = self._get("embed_everything", False)
        self.hub_cache = _hub_cache()

        self.backend = env.get("MEMPALACE_BACKEND") or self._get("vector_backend", "auto")
        self.index_threshold = self._get("index_threshold", 1_000_000)
        self.index_url = env.get("MEMPALACE_INDEX_URL") or self._get("index_url", "")
        self.sync_url = env.get("MEMPALACE_SYNC_URL") or self._get("sync_url", "")
        self.sync_wings = self._strings("sync_wings")
        self.machine = self._get("machine", "") or platform.machine_name()
        self.wake_up_shared = self._get("wake_up_shared", False)
        if self.backend == "pgvector":
            self.index_url = self.index_url or self.sync_url
        self.index_timeout = self._get("index_timeout", 120)
        self.min_free_mb = self._get("min_free_mb", -1)  # below 0: by the disk's size

        self.llm: dict[str, Any] = self._get("llm", {})
        self.llm_key = env.get("MEMPALACE_LLM_API_KEY", "")

        self.identity_file = platform.join(self.home, "identity.txt")
        self.wake_up_chars = self._get("wake_up_chars", DEFAULT_WAKE_UP)
        is_on = _flag("MEMPAL_RECALL", self._get("recall", True))
        self.recall_moments = [m for m in Moment.ALL if self._get(f"recall_{m}", True) and is_on]
        self.project_folder = env.get("CLAUDE_PROJECT_DIR", "")

        self.save_interval = _save_interval(env.get("MEMPAL_SAVE_INTERVAL", ""))
        self.mine_timeout = _mine_timeout(env.get("MEMPAL_MINE_TIMEOUT", ""))
        self.stop_hook_disabled = _flag("MEMPAL_STOP_HOOK_DISABLE", False)
        self.silent_save = _flag("MEMPAL_SILENT_SAVE", True)

        self.installed: dict[str, Any] = self._get("install", {})
        self.scopes, self.other_scopes = self._scopes()
        self.claude_folder = _absolute(env.get("CLAUDE_CONFIG_DIR") or "~/.claude")
        self.claude_state_file = _absolute(f"{env.get('CLAUDE_CONFIG_DIR') or '~'}/.claude.json")

    @property
    def is_everyday_palace(self) -> bool:
        """Whether it is the one that is used when none is named."""
        return self._is_palace(Config().palace)

    @property
    def current_folder(self) -> str:
        """The client's project, if the client started us."""
        return self.project_folder or platform.getcwd()

    @property
    def transcript_folders(self) -> list[str]:
        """Claude Code's `projects` folders. Cron has no CLAUDE_CONFIG_DIR; `install` notes it."""
        folders = self._strings("claude_folders", self.installed)
        if not folders or os.environ.get("CLAUDE_CONFIG_DIR"):
            folders = [self.claude_folder, *folders]
        return [platform.join(folder, "projects") for folder in dict.fromkeys(folders)]

    @property
    def predecessor_folders(self) -> list[str]:
        """Where MemPalace 3.x may have its config."""
        env = os.environ
        below = platform.join(env.get("XDG_CONFIG_HOME") or "~/.config", "mempalace")
        named = filter(None, (env.get("MEMPALACE_CONFIG_DIR"), below, "~/.config/mempalace"))
        return [self.home, *map(_absolute, named)]

    def llm_setting(self, key: str, default: T) -> T:
        return self._get(key, default, self.llm)

    def store(self, key: str, value: object) -> None:
        """Set one key of the config file, leaving the others as they are."""
        stored = read_json_object(self.file)
        if stored.get(key) != value:
            write_atomically(self.file, encode_json({**stored, key: value}))

    def _exclusions(self) -> list[str]:
        """Those under a misspelt key count too: a typo must not put a project on the record."""
        entries = [*self._strings("exclude")]
        for key in self.unknown_keys:
            if config_keys.likely_meant(key) == "exclude":
                value = self._stored[key]
                if isinstance(value, str | list | dict):
                    entries += [value] if isinstance(value, str) else self._strings(key)
        return entries

    def _scopes(self) -> tuple[dict[str, int], dict[str, int]]:
        """Each project that `install` covered, and the time before which sessions are left out.

        Mines that are given no path keep to the first, if there are any. The others were
        uninstalled or go to another palace; if a wider scope covers one, its time still holds.
        """
        scopes = self._cut_offs("scopes")
        palaces: dict[str, Any] = self._get("palaces", {}, self.installed)
        ours = {scope for scope, palace in palaces.items() if self._is_palace(str(palace))}
        if not ours or self._is_palace(self._path("palace_path", "palace")):
            ours |= scopes.keys() - palaces.keys()
        own = {scope: since for scope, since in scopes.items() if scope in ours} or scopes
        others = self._cut_offs("uninstalled") | scopes
        return own, {scope: since for scope, since in others.items() if scope not in own}

    def _cut_offs(self, key: str) -> dict[str, int]:
        times: dict[str, Any] = self._get(key, {}, self.installed)
        if any(since is not None and clock.parse(since) is None for since in times.values()):
            raise self._wrong(key, "an object that maps folders to an ISO time or null")
        return {folder: clock.parse(since) or 0 for folder, since in times.items()}

    def _is_palace(self, path: str) -> bool:
        return platform.realpath(path) == platform.realpath(self.palace)

    def _get(self, key: str, default: T, within: dict[str, Any] | None = None) -> T:
        value: T | None = (self._stored if within is None else within).get(key)
        if value is None:
            return default
        if type(value) is not type(default):
            raise self._wrong(key, _SHAPES[type(default)])
        return value

    def _strings(self, key: str, within: dict[str, Any] | None = None) -> list[str]:
        values: list[Any] = self._get(key, [], within)
        if not all(isinstance(value, str) and value for value in values):
            raise self._wrong(key, _SHAPES[list])
        return values

    def _path(self, key: str, default: str) -> str:
        value = self._get(key, "") or default
        return self._relative_to_home(value) if value else ""

    def _relative_to_home(self, path: str) -> str:
        # Hooks run in any folder, so a relative path must not depend on it.
        return platform.normpath(platform.join(self.home, platform.expanduser(path)))

    def _wrong(self, key: str, shape: str) -> ConfigError:
        return ConfigError(f'"{key}" in {self.file} must be {shape}; fix it and try again.')


def full_model_name(name: str) -> str:
    """A bare name means one of sentence-transformers' own models, as it does to that library."""
    if name.startswith(("~", ".")) or platform.isabs(name):
        return _absolute(name)
    return name if "/" in name else f"sentence-transformers/{name}" if name else DEFAULT_MODEL


def home_folder() -> str:
    return _absolute("~/.mempalace")


def folder_from(variable: str, default: str, within: str = "") -> str:
    """Where an agent keeps its files, which a variable may move."""
    return _absolute(
        platform.join(within, platform.expanduser(os.environ.get(variable) or default))
    )


def temporary_folder() -> str:
    return os.environ.get("TEMP" if platform.IS_WINDOWS else "TMPDIR") or "/tmp"


def colour_allowed() -> bool:
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def has_browser() -> bool:
    """Without a desktop, Python would start a text browser in the terminal."""
    signs = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME")
    return platform.IS_MACOS or platform.IS_WINDOWS or any(map(os.environ.get, signs))


def refuse_telemetry() -> None:
    """onnxruntime and the model hub report to their makers unless this is set before they load."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")


def keep_numpy_to_one_thread() -> None:
    """For a process of our own. As numpy loads, its threads spin for a tenth of a second each."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def child_environment() -> dict[str, str]:
    """The environment for our own children: the client's credentials stay behind."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("ANTHROPIC", "CLAUDE_CODE"))
    } | location_variables()


def location_variables() -> dict[str, str]:
    """The path settings made in the environment, for a process that starts in another folder."""
    names = ("CLAUDE_CONFIG_DIR", "MEMPALACE_MODEL_PATH", "HF_HOME", "HF_HUB_CACHE")
    return {name: _absolute(os.environ[name]) for name in names if os.environ.get(name)}


def plain_variables() -> dict[str, str]:
    """The settings made in the environment that bear on a mine, and may be shown."""
    names = ("MEMPALACE_BACKEND", "HF_HUB_OFFLINE", "XDG_CACHE_HOME")
    found = location_variables() | {
        name: os.environ[name] for name in names if os.environ.get(name)
    }
    model = os.environ.get("MEMPALACE_MODEL")
    return found | ({"MEMPALACE_MODEL": full_model_name(model)} if model else {})


def secret_variables() -> dict[str, str]:
    """Those that may hold a password."""
    starts = ("MEMPALACE_SYNC_URL", "MEMPALACE_INDEX_URL", "HF_ENDPOINT", "PG")
    return {name: value for name, value in os.environ.items() if value and name.startswith(starts)}


def adopt_variables(path: str) -> None:
    """Set those of a JSON file in this process's environment."""
    os.environ.update({name: str(value) for name, value in read_json_object(path).items()})


def _expanded(entry: str) -> str:
    """A variable that is unset or empty stays as it is written."""
    entry = entry.strip().strip("\u200b\ufeff")
    if "$" in entry or "%" in entry:
        import re

        values = {"HOME": platform.expanduser("~"), **os.environ}
        entry = re.sub(
            r"\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)|%(\w+)%",
            lambda found: values.get(found[1] or found[3] or found[4]) or found[2] or found[0],
            entry,
        )
    return platform.expanduser(entry.replace("~\\", "~/", 1))


def _absolute(path: str) -> str:
    return platform.abspath(platform.expanduser(path))


def _hub_cache() -> str:
    """Hugging Face's cache folder, by its documented rules: its library is slow to import."""
    env = os.environ
    home = env.get("HF_HOME") or platform.join(
        env.get("XDG_CACHE_HOME") or "~/.cache", "huggingface"
    )
    return _absolute(env.get("HF_HUB_CACHE") or platform.join(home, "hub"))


def _flag(name: str, default: bool) -> bool:
    value = os.environ.get(name, "").strip().lower()
    if value in ("1", "true", "yes", "on"):
        return True
    return default and value not in ("0", "false", "no", "off")


def _save_interval(value: str) -> int:
    try:
        return max(1, int(value))
    except ValueError:
        return DEFAULT_SAVE_INTERVAL


def _mine_timeout(value: str) -> float:
    try:
        seconds = float(value)
    except ValueError:
        return DEFAULT_MINE_TIMEOUT
    return seconds if 0 < seconds < float("inf") else DEFAULT_MINE_TIMEOUT
