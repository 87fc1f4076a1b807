"""Settings: a flag beats the environment, which beats `~/.mempalace/config.json`, which beats
what `install` recorded.

No other module reads the environment.
"""

from __future__ import annotations

import os
from contextlib import suppress
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeVar

from mempalace.core import config_keys, platform
from mempalace.core.config_file import ConfigFile
from mempalace.core.errors import PalaceError
from mempalace.core.files import AnyPath, encode_json, read_json_object, write_atomically
from mempalace.core.install_record import EVERY_PROJECT, InstallRecord

if TYPE_CHECKING:
    T = TypeVar("T")

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_SAVE_INTERVAL = 15
DEFAULT_MINE_TIMEOUT = 60.0
DEFAULT_WAKE_UP = 4000

# `install` records these, since an agent may start its hooks and servers without them.
_RECORDED_FOLDERS = ("MEMPALACE_MODEL_PATH", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME")
_RECORDED = (*_RECORDED_FOLDERS, "MEMPALACE_MODEL", "MEMPALACE_BACKEND")
# For an agent that hands a server only the variables that its entry names.
SERVER_VARIABLES = (
    *_RECORDED,
    "MEMPALACE_PALACE_PATH",
    "MEMPALACE_INDEX_URL",
    "MEMPALACE_SYNC_URL",
    "MEMPAL_RECALL",
    "PGPASSFILE",
    "PGPASSWORD",
)


class Config:
    """A snapshot of every setting. Making one writes nothing.

    Where no palace is named, it has that of `scope`: a folder, by default the current one, or
    `EVERY_PROJECT`.
    """

    is_unattended = False  # set by a mine that nobody waits for, which embeds at low priority

    def __init__(
        self, palace: AnyPath | None = None, *, read_file: bool = True, scope: str = ""
    ) -> None:
        env = os.environ
        self.home = home_folder()
        self.file = platform.join(self.home, "config.json")
        self._stored = stored = ConfigFile(self.file, read_file)

        if palace == "":  # an unset shell variable must not stand for the everyday palace
            raise PalaceError("The palace's path is empty; give a folder, or leave the option out.")
        self.mask_secrets = stored.get("mask_secrets", True)
        self.mask_private = stored.get("mask_private", True)
        self.unknown_keys = config_keys.unknown(stored.values)
        self.exclude = [_expanded(entry) for entry in self._exclusions()]
        self.also_mine = [self._relative_to_home(entry) for entry in stored.strings("also_mine")]
        aliases: dict[str, Any] = stored.get("wing_aliases", {})
        if not all(isinstance(name, str) and name.strip() for name in aliases.values()):
            raise stored.wrong("wing_aliases", "an object that maps folders to wing names")
        self.wing_aliases: dict[str, str] = {
            platform.realpath(self._relative_to_home(folder)): name
            for folder, name in aliases.items()
        }

        self.project_folder = env.get("CLAUDE_PROJECT_DIR", "")
        self._record = InstallRecord(stored)
        self.installed, self.scope_palaces = self._record.values, self._record.scope_palaces
        self._spelled = os.fspath(palace) if palace else ""
        chosen = self._spelled or env.get("MEMPALACE_PALACE_PATH")
        self.palace = _absolute(chosen) if chosen else self.usual_palace(scope)
        self.palace_is_overridden = bool(chosen)

        recorded = self._record.variables(self.is_palace)
        model = stored.get("model", "") or recorded.get("MEMPALACE_MODEL", "")
        model = self._relative_to_home(model) if model.startswith(".") else model
        self.model = full_model_name(env.get("MEMPALACE_MODEL") or model)
        self.embedder = stored.get("embedder", "auto")
        if self.embedder not in ("auto", "onnx", "sentence-transformers"):
            raise stored.wrong("embedder", "auto, onnx or sentence-transformers")
        named = env.get("MEMPALACE_MODEL_PATH")
        self.model_path = _absolute(named) if named else self._path("model_path", "")
        self.model_path = self.model_path or recorded.get("MEMPALACE_MODEL_PATH", "")
        self.embed_everything = stored.get("embed_everything", False)
        self.hub_cache = _hub_cache({**recorded, **env})
        self.sentence_cache = env.get("SENTENCE_TRANSFORMERS_HOME") or self.hub_cache

        backend = stored.get("vector_backend", recorded.get("MEMPALACE_BACKEND", "auto"))
        self.backend = env.get("MEMPALACE_BACKEND") or backend
        self.index_threshold = stored.get("index_threshold", 1_000_000)
        self.index_url = env.get("MEMPALACE_INDEX_URL") or stored.get("index_url", "")
        self.sync_url = env.get("MEMPALACE_SYNC_URL") or stored.get("sync_url", "")
        self.sync_wings = stored.strings("sync_wings")
        self.machine = stored.get("machine", "") or platform.machine_name()
        self.wake_up_shared = stored.get("wake_up_shared", False)
        if self.backend == "pgvector":
            self.index_url = self.index_url or self.sync_url
        self.index_timeout = stored.get("index_timeout", 120)
        self.min_free_mb = stored.get("min_free_mb", -1)  # below 0: by the disk's size

        self.llm: dict[str, Any] = stored.get("llm", {})
        self.llm_key = env.get("MEMPALACE_LLM_API_KEY", "")

        self.identity_file = platform.join(self.home, "identity.txt")
        self.wake_up_chars = stored.get("wake_up_chars", DEFAULT_WAKE_UP)
        is_on = _flag("MEMPAL_RECALL", stored.get("recall", True))
        self.recall_moments = [m for m in list(Moment) if stored.get(f"recall_{m}", True) and is_on]

        self.save_interval = _save_interval(env.get("MEMPAL_SAVE_INTERVAL", ""))
        self.mine_timeout = _mine_timeout(env.get("MEMPAL_MINE_TIMEOUT", ""))
        self.stop_hook_disabled = _flag("MEMPAL_STOP_HOOK_DISABLE", False)
        self.silent_save = _flag("MEMPAL_SILENT_SAVE", True)

        self.scopes, self.other_scopes = self._scopes()
        self.claude_folder = _absolute(env.get("CLAUDE_CONFIG_DIR") or "~/.claude")
        self.claude_state_file = _absolute(f"{env.get('CLAUDE_CONFIG_DIR') or '~'}/.claude.json")

    def usual_palace(self, scope: str = "") -> str:
        """The one that is used where neither a flag nor the environment names one."""
        configured = self._path("palace_path", "")
        return configured or self.recorded_palace(scope) or platform.join(self.home, "palace")

    def recorded_palace(self, scope: str = "") -> str | None:
        """The one that `install` was given for a folder's project, or else for all projects."""
        palaces, scopes = self.scope_palaces, self._record.cut_offs
        if scope != EVERY_PROJECT and palaces.keys() - {EVERY_PROJECT}:
            from mempalace.core.project_folders import closest_scope  # few projects have their own

            with suppress(FileNotFoundError):  # the current folder is gone
                closest = closest_scope(scope or self.current_folder, self, scopes)
                if closest in palaces:
                    return palaces[closest]
        return self._record.palace_for_all_projects

    @property
    def installed_palaces(self) -> list[str]:
        """Every palace that hooks may save into."""
        recorded = filter(None, [*self.scope_palaces.values(), *self._record.agent_palaces])
        return [self.usual_palace(EVERY_PROJECT), *recorded]

    @property
    def is_installed_palace(self) -> bool:
        return any(map(self.is_palace, self.installed_palaces))

    @property
    def is_everyday_palace(self) -> bool:
        """Whether it is the one that is used when none is named, outside a project with its own."""
        named = os.environ.get("MEMPALACE_PALACE_PATH")
        return self.is_palace(_absolute(named) if named else self.usual_palace(EVERY_PROJECT))

    @property
    def named_palace(self) -> str | None:
        """How advice names this palace. None if a command finds it unaided, from any folder."""
        rivals = self.installed_palaces
        if self.palace_is_overridden:
            rivals.append(self._path("palace_path", "palace"))
        is_alone = self.is_everyday_palace and all(map(self.is_palace, rivals))
        return None if is_alone else self._spelled or self.palace

    @property
    def pinned_palace(self) -> str | None:
        """What `install` writes into its commands and its record."""
        return self.palace if self.palace_is_overridden else None

    def is_palace(self, path: str) -> bool:
        return path == self.palace or platform.realpath(path) == platform.realpath(self.palace)

    def variables_to_record(self) -> dict[str, str]:
        """The variables that `install` keeps: those set now, and earlier ones not emptied."""
        found = self._record.variables(self.is_palace) | plain_variables()
        return {name: found[name] for name in _RECORDED if name in found and os.getenv(name) != ""}

    @property
    def current_folder(self) -> str:
        """The client's project, if the client started us."""
        return self.project_folder or platform.getcwd()

    @property
    def transcript_folders(self) -> list[str]:
        """Claude Code's `projects` folders. Cron has no CLAUDE_CONFIG_DIR; `install` notes it."""
        folders = self._stored.strings("claude_folders", self.installed)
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
        return self._stored.get(key, default, self.llm)

    def store(self, key: str, value: object) -> None:
        """Set one key of the config file, leaving the others as they are."""
        stored = read_json_object(self.file)
        if stored.get(key) != value:
            write_atomically(self.file, encode_json({**stored, key: value}))

    def _exclusions(self) -> list[str]:
        """Those under a misspelt key count too: a typo must not put a project on the record."""
        entries = [*self._stored.strings("exclude")]
        for key in self.unknown_keys:
            if config_keys.likely_meant(key) == "exclude":
                value = self._stored.values[key]
                if isinstance(value, str | list | dict):
                    entries += [value] if isinstance(value, str) else self._stored.strings(key)
        return entries

    def _scopes(self) -> tuple[dict[str, int], dict[str, int]]:
        """Each project that `install` covered, and the time before which sessions are left out.

        Mines that are given no path keep to the first, unless both are empty. The others were
        uninstalled, and keep their time if a wider scope covers them, or go to another palace.
        A palace that was never installed has the limits of them all.
        """
        own = scopes = self._record.cut_offs
        if self.is_installed_palace:
            palaces, usual = self.scope_palaces, self.usual_palace(EVERY_PROJECT)
            own = {key: scopes[key] for key in scopes if self.is_palace(palaces.get(key, usual))}
        others = self._record.uninstalled_cut_offs | scopes
        return own, {scope: since for scope, since in others.items() if scope not in own}

    def _path(self, key: str, default: str) -> str:
        value = self._stored.get(key, "") or default
        return self._relative_to_home(value) if value else ""

    def _relative_to_home(self, path: str) -> str:
        # Hooks run in any folder, so a relative path must not depend on it.
        return platform.normpath(platform.join(self.home, platform.expanduser(path)))


def palace_to_name(palace: str | None) -> str | None:
    """The `--palace` that advice needs, for a command that was given this one."""
    try:
        return Config(palace).named_palace
    except (PalaceError, OSError):  # the advice may be about the config
        return palace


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
    names = ("CLAUDE_CONFIG_DIR", *_RECORDED_FOLDERS)
    return {name: _absolute(os.environ[name]) for name in names if os.environ.get(name)}


def plain_variables() -> dict[str, str]:
    """The settings made in the environment that bear on a mine, and may be shown."""
    names = ("MEMPALACE_BACKEND", "HF_HUB_OFFLINE")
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


def _hub_cache(env: dict[str, str]) -> str:
    """Hugging Face's cache folder, by its documented rules: its library is slow to import."""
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


class Moment(StrEnum):
    """When memory is given unasked."""

    PROMPT = "prompt"
    READ = "read"
    FAILURE = "failure"
    SUBAGENT = "subagent"
