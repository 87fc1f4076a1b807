"""Reads the settings. No other module reads the environment.

A flag beats the environment, which beats `~/.mempalace/config.json`, which beats what `install`
recorded.
"""

import os
import re
from contextlib import suppress
from enum import StrEnum
from typing import Any, TypeVar

from mempalace.core import config_keys, platform
from mempalace.core.config_file import ConfigFile
from mempalace.core.errors import PalaceError
from mempalace.core.files import AnyPath, encode_json, read_json_object, write_atomically
from mempalace.core.install_record import EVERY_PROJECT, InstallRecord

T = TypeVar("T")

ENGLISH_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
DEFAULT_SAVE_INTERVAL = 15
DEFAULT_MINE_TIMEOUT = 60.0
DEFAULT_WAKE_UP = 4000
DEFAULT_LEARN_TOKENS = 100_000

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
_SESSION_VARIABLES = (
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PROJECT_DIR",
    "GEMINI_CLI_IDE_SERVER_PORT",
)


class Moment(StrEnum):
    """A point in a session at which memories are given to the agent unasked."""

    PROMPT = "prompt"
    FAILURE = "failure"
    SUBAGENT = "subagent"


class Config:
    """A snapshot of every setting. Making one writes nothing.

    If no palace is named, that of `scope` is used: a folder, by default the current one, or
    `EVERY_PROJECT`.
    """

    is_unattended = False  # set by a mine that nobody waits for, which embeds at low priority

    def __init__(
        self, palace: AnyPath | None = None, *, read_file: bool = True, scope: str = ""
    ) -> None:
        self.home = home_folder()
        self.file = platform.join(self.home, "config.json")
        self._stored = ConfigFile(self.file, read_file)
        if palace == "":  # an unset shell variable must not stand for the everyday palace
            raise PalaceError("The palace's path is empty; give a folder, or leave the option out.")
        self._read_capture_settings()
        self._choose_palace(palace, scope)
        recorded = self._record.variables(self.is_palace)
        self._read_model_settings(recorded)
        self._read_storage_settings(recorded)
        self._read_agent_settings()

    def _read_capture_settings(self) -> None:
        """Read the settings for what is saved and masked, and which wing a folder goes to."""
        stored = self._stored
        self.mask_secrets = stored.get("mask_secrets", True)
        self.mask_private = stored.get("mask_private", True)
        self.unknown_keys = config_keys.unknown(stored.values)
        self.exclude = [_expand_variables(entry) for entry in self._exclusions()]
        self.also_mine = [self._relative_to_home(entry) for entry in stored.strings("also_mine")]
        aliases: dict[str, Any] = stored.get("wing_aliases", {})
        if not all(isinstance(name, str) and name.strip() for name in aliases.values()):
            raise stored.invalid("wing_aliases", "an object that maps folders to wing names")
        self.wing_aliases: dict[str, str] = {
            platform.realpath(self._relative_to_home(folder)): name
            for folder, name in aliases.items()
        }

    def _choose_palace(self, palace: AnyPath | None, scope: str) -> None:
        """Read what `install` recorded, and settle which palace is used."""
        self.project_folder = os.environ.get("CLAUDE_PROJECT_DIR", "")
        self._record = InstallRecord(self._stored)
        self.installed = self._record.values
        self.scope_palaces = self._record.scope_palaces
        self._palace_as_given = os.fspath(palace) if palace else ""
        chosen = self._palace_as_given or os.environ.get("MEMPALACE_PALACE_PATH")
        self.palace = _absolute(chosen) if chosen else self.usual_palace(scope)
        self.palace_is_overridden = bool(chosen)

    def _read_model_settings(self, recorded: dict[str, str]) -> None:
        """Read where the embedding model's files are, and its name, or "" if the palace chooses."""
        env, stored = os.environ, self._stored
        model = stored.get("model", "") or recorded.get("MEMPALACE_MODEL", "")
        model = self._relative_to_home(model) if model.startswith(".") else model
        self.model = full_model_name(env.get("MEMPALACE_MODEL") or model)
        self.embedder = stored.get("embedder", "auto")
        if self.embedder not in ("auto", "onnx", "sentence-transformers"):
            raise stored.invalid("embedder", "auto, onnx or sentence-transformers")
        named = env.get("MEMPALACE_MODEL_PATH")
        self.model_path = _absolute(named) if named else self._path_setting("model_path", "")
        self.model_path = self.model_path or recorded.get("MEMPALACE_MODEL_PATH", "")
        if self.model_path and not self.model:
            self.model = ENGLISH_MODEL
        self.models_folder = platform.join(self.home, "models")
        self.embed_everything = stored.get("embed_everything", False)
        self.hub_cache = _hub_cache({**recorded, **env})
        self.sentence_cache = env.get("SENTENCE_TRANSFORMERS_HOME") or self.hub_cache

    def _read_storage_settings(self, recorded: dict[str, str]) -> None:
        """Read the settings of the vector index, of syncing and of free disk space."""
        env, stored = os.environ, self._stored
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

    def _read_agent_settings(self) -> None:
        """Read the settings of the language model, of recall, of hooks and of Claude Code."""
        env, stored = os.environ, self._stored
        self.llm: dict[str, Any] = stored.get("llm", {})
        self.llm_key = env.get("MEMPALACE_LLM_API_KEY", "")
        # None until the user has said yes or no.
        self.learn = stored.get("learn", False) if "learn" in stored.values else None
        self.learn_tokens = stored.get("learn_tokens", DEFAULT_LEARN_TOKENS)

        self.identity_file = platform.join(self.home, "identity.txt")
        self.wake_up_chars = stored.get("wake_up_chars", DEFAULT_WAKE_UP)
        is_on = _env_flag("MEMPAL_RECALL", stored.get("recall", True))
        self.recall_moments = [m for m in Moment if stored.get(f"recall_{m}", True) and is_on]

        self.save_interval = _parse_save_interval(env.get("MEMPAL_SAVE_INTERVAL", ""))
        self.mine_timeout = _parse_mine_timeout(env.get("MEMPAL_MINE_TIMEOUT", ""))
        self.stop_hook_disabled = _env_flag("MEMPAL_STOP_HOOK_DISABLE", False)
        self.silent_save = _env_flag("MEMPAL_SILENT_SAVE", True)

        self.scopes, self.other_scopes = self._split_scopes()
        self.claude_folder = _absolute(env.get("CLAUDE_CONFIG_DIR") or "~/.claude")
        self.claude_state_file = _absolute(f"{env.get('CLAUDE_CONFIG_DIR') or '~'}/.claude.json")

    def usual_palace(self, scope: str = "") -> str:
        """Find the palace that a folder uses if neither a flag nor the environment names one."""
        configured = self._path_setting("palace_path", "")
        return configured or self.recorded_palace(scope) or platform.join(self.home, "palace")

    def recorded_palace(self, scope: str = "") -> str | None:
        """Find the palace that `install` was given for a folder's project, or else for all."""
        palaces = self.scope_palaces
        if scope != EVERY_PROJECT and palaces.keys() - {EVERY_PROJECT}:
            # Kept off the start of hooks, since few projects have a palace of their own.
            from mempalace.core.project_folders import closest_scope

            with suppress(FileNotFoundError):  # the current folder is gone
                closest = closest_scope(scope or self.current_folder, self, self._record.cut_offs)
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
        """True if hooks may save into the chosen palace."""
        return any(map(self.is_palace, self.installed_palaces))

    @property
    def is_everyday_palace(self) -> bool:
        """True if the chosen palace is the default one, outside projects that have their own."""
        named = os.environ.get("MEMPALACE_PALACE_PATH")
        return self.is_palace(_absolute(named) if named else self.usual_palace(EVERY_PROJECT))

    @property
    def named_palace(self) -> str | None:
        """The `--palace` value for commands that we suggest, or None if they need none."""
        candidates = self.installed_palaces
        if self.palace_is_overridden:
            candidates.append(self._path_setting("palace_path", "palace"))
        is_only_one = self.is_everyday_palace and all(map(self.is_palace, candidates))
        return None if is_only_one else self._palace_as_given or self.palace

    @property
    def pinned_palace(self) -> str | None:
        """The palace's path if `--palace` or the environment named it, or else None."""
        return self.palace if self.palace_is_overridden else None

    def is_palace(self, path: str) -> bool:
        """True if a path leads to the chosen palace."""
        return path == self.palace or platform.realpath(path) == platform.realpath(self.palace)

    def variables_to_record(self) -> dict[str, str]:
        """Collect the environment variables about the model and index that `install` saves.

        They are those set now, and those saved earlier unless they are now set to be empty.
        """
        found = self._record.variables(self.is_palace) | plain_variables()
        return {name: found[name] for name in _RECORDED if name in found and os.getenv(name) != ""}

    @property
    def current_folder(self) -> str:
        """The client's project folder if the client started us, or else the working folder."""
        return self.project_folder or platform.getcwd()

    @property
    def transcript_folders(self) -> list[str]:
        """Claude Code's transcript folders, including those that `install` recorded for cron."""
        folders = self._stored.strings("claude_folders", self.installed)
        if not folders or os.environ.get("CLAUDE_CONFIG_DIR"):
            folders = [self.claude_folder, *folders]
        return [platform.join(folder, "projects") for folder in dict.fromkeys(folders)]

    @property
    def predecessor_folders(self) -> list[str]:
        """The folders in which MemPalace 3.x may have its config."""
        env = os.environ
        in_xdg = platform.join(env.get("XDG_CONFIG_HOME") or "~/.config", "mempalace")
        named = filter(None, (env.get("MEMPALACE_CONFIG_DIR"), in_xdg, "~/.config/mempalace"))
        return [self.home, *map(_absolute, named)]

    def llm_setting(self, key: str, default: T) -> T:
        """Read one key of the config's `llm` object, which must have the type of `default`."""
        return self._stored.get(key, default, self.llm)

    def store(self, key: str, value: object) -> None:
        """Set one key of the config file, leaving the others as they are."""
        stored = read_json_object(self.file)
        if stored.get(key) != value:
            write_atomically(self.file, encode_json({**stored, key: value}))

    def _exclusions(self) -> list[str]:
        """List the `exclude` entries, and those under a misspelling of that key.

        A typo must not cause a project to be saved.
        """
        entries = list(self._stored.strings("exclude"))
        for key in self.unknown_keys:
            if config_keys.likely_meant(key) == "exclude":
                value = self._stored.values[key]
                if isinstance(value, str):
                    entries.append(value)
                elif isinstance(value, list | dict):
                    entries += self._stored.strings(key)
        return entries

    def _split_scopes(self) -> tuple[dict[str, int], dict[str, int]]:
        """Sort the installed project folders into those saved in this palace, and the others.

        Each comes with the time before which its sessions are left out. A mine that is given no
        path keeps to this palace's, unless both are empty. The others go to another palace, or were
        uninstalled and keep their time in case a wider scope covers them. A palace that was never
        installed takes every installed folder as its own.
        """
        own = scopes = self._record.cut_offs
        if self.is_installed_palace:
            palaces = self.scope_palaces
            usual = self.usual_palace(EVERY_PROJECT)
            own = {key: scopes[key] for key in scopes if self.is_palace(palaces.get(key, usual))}
        others = self._record.uninstalled_cut_offs | scopes
        return own, {scope: since for scope, since in others.items() if scope not in own}

    def _path_setting(self, key: str, default: str) -> str:
        """Read a path from the config file as an absolute one, or "" if there is none."""
        value = self._stored.get(key, "") or default
        return self._relative_to_home(value) if value else ""

    def _relative_to_home(self, path: str) -> str:
        """Resolve a path against our home folder, since hooks may run in any folder."""
        return platform.normpath(platform.join(self.home, platform.expanduser(path)))


def palace_for_advice(palace: str | None) -> str | None:
    """Return the `--palace` value for commands that we suggest, or None if they need none."""
    try:
        return Config(palace).named_palace
    except (PalaceError, OSError):  # the advice may be about the config
        return palace


def full_model_name(name: str) -> str:
    """Expand a model's name or path. A bare name is granite's, or one of sentence-transformers'."""
    if name.startswith(("~", ".")) or platform.isabs(name):
        return _absolute(name)
    if MULTILINGUAL_MODEL.endswith(f"/{name}"):
        return MULTILINGUAL_MODEL
    return name if "/" in name or not name else f"sentence-transformers/{name}"


def home_folder() -> str:
    """Return our own folder, `~/.mempalace`."""
    return _absolute("~/.mempalace")


def folder_from(variable: str, default: str, within: str = "") -> str:
    """Find an agent's folder from the environment variable that may move it, or its default."""
    return _absolute(
        platform.join(within, platform.expanduser(os.environ.get(variable) or default))
    )


def temporary_folder() -> str:
    """Return the folder for temporary files that the environment names, or `/tmp`."""
    return os.environ.get("TEMP" if platform.IS_WINDOWS else "TMPDIR") or "/tmp"


def colour_allowed() -> bool:
    """True unless NO_COLOR is set or the terminal is dumb."""
    return not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def has_browser() -> bool:
    """True if a browser can be opened. With no desktop, Python would start one in the terminal."""
    signs = ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "WSL_DISTRO_NAME")
    return platform.IS_MACOS or platform.IS_WINDOWS or any(map(os.environ.get, signs))


def refuse_telemetry() -> None:
    """Turn off the telemetry of onnxruntime and the model hub. Call this before they load."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")


def keep_numpy_to_one_thread() -> None:
    """Stop numpy from starting threads, each of which spins for a tenth of a second as it loads.

    Call this only in a process of our own.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def child_environment() -> dict[str, str]:
    """Build the environment for our child processes, without the client's credentials."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("ANTHROPIC", "CLAUDE_CODE"))
    } | _path_variables()


def agent_environment() -> dict[str, str]:
    """Build the environment for an agent that we run, with the user's credentials and provider.

    It lacks the marks of the session whose hook started us, or the agent would act as its child.
    """
    return {name: value for name, value in os.environ.items() if name not in _SESSION_VARIABLES}


def _path_variables() -> dict[str, str]:
    """Collect the variables that hold paths, made absolute for a process in another folder."""
    names = ("CLAUDE_CONFIG_DIR", *_RECORDED_FOLDERS)
    return {name: _absolute(os.environ[name]) for name in names if os.environ.get(name)}


def plain_variables() -> dict[str, str]:
    """Collect the environment variables that affect a mine and are safe to show."""
    names = ("MEMPALACE_BACKEND", "HF_HUB_OFFLINE")
    found = _path_variables() | {name: os.environ[name] for name in names if os.environ.get(name)}
    model = os.environ.get("MEMPALACE_MODEL")
    return found | ({"MEMPALACE_MODEL": full_model_name(model)} if model else {})


def secret_variables() -> dict[str, str]:
    """Collect the environment variables that affect a mine and may hold a password."""
    starts = ("MEMPALACE_SYNC_URL", "MEMPALACE_INDEX_URL", "HF_ENDPOINT", "PG")
    return {name: value for name, value in os.environ.items() if value and name.startswith(starts)}


def adopt_variables(path: str) -> None:
    """Load the variables in a JSON file into this process's environment."""
    os.environ.update({name: str(value) for name, value in read_json_object(path).items()})


def _expand_variables(entry: str) -> str:
    """Expand `~` and variables in an `exclude` entry. An unset or empty one stays as written."""
    entry = entry.strip().strip("\u200b\ufeff")
    if "$" in entry or "%" in entry:
        values = {"HOME": platform.expanduser("~"), **os.environ}
        entry = re.sub(
            r"\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)|%(\w+)%",
            lambda found: values.get(found[1] or found[3] or found[4]) or found[2] or found[0],
            entry,
        )
    return platform.expanduser(entry.replace("~\\", "~/", 1))


def _absolute(path: str) -> str:
    """Expand `~` in a path, and make it absolute."""
    return platform.abspath(platform.expanduser(path))


def _hub_cache(env: dict[str, str]) -> str:
    """Find Hugging Face's cache folder by its documented rules, as its library is slow to load."""
    home = env.get("HF_HOME") or platform.join(
        env.get("XDG_CACHE_HOME") or "~/.cache", "huggingface"
    )
    return _absolute(env.get("HF_HUB_CACHE") or platform.join(home, "hub"))


def _env_flag(name: str, default: bool) -> bool:
    """Read an environment variable as on or off, or return the default if it says neither."""
    value = os.environ.get(name, "").strip().lower()
    if value in ("1", "true", "yes", "on"):
        return True
    return default and value not in ("0", "false", "no", "off")


def _parse_save_interval(value: str) -> int:
    """Parse the number of prompts between checkpoints, or return the default if it is invalid."""
    try:
        return max(1, int(value))
    except ValueError:
        return DEFAULT_SAVE_INTERVAL


def _parse_mine_timeout(value: str) -> float:
    """Parse a mine's timeout in seconds, or return the default if it is invalid."""
    try:
        seconds = float(value)
    except ValueError:
        return DEFAULT_MINE_TIMEOUT
    return seconds if 0 < seconds < float("inf") else DEFAULT_MINE_TIMEOUT
