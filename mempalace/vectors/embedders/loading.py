"""Chooses an embedder, finds its files, and fetches them if the caller allows it.

The prompt hook imports this module, so the models' slow libraries are imported on use.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from mempalace.core import platform
from mempalace.core.config import DEFAULT_MODEL, Config, refuse_telemetry
from mempalace.core.errors import ModelUnavailableError
from mempalace.core.limits import MAX_TOKENS

if TYPE_CHECKING:
    from mempalace.vectors.embedders.base import Embedder

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_VOCABULARY = "tokenizer.json"
_NO_RUNTIME = (
    "Search by meaning needs onnxruntime, which has no build for this Python on this kind of "
    "machine; install mempalace with Python 3.13 to have it."
)
_FETCH_HINT = "run `mempalace mine` while online to fetch it"


class _OnnxFiles(NamedTuple):
    """The paths of an ONNX model's two files."""

    weights: str
    vocabulary: str


def load_embedder(
    config: Config, model: str | None = None, *, download: bool = False, threads: int = 1
) -> Embedder:
    """Load an embedding model, by default the configured one. `threads=0` tunes it for queries."""
    refuse_telemetry()
    model = model or config.model
    folder = config.model_path if model == config.model else ""
    try:
        if _runs_on_onnx(config, model):
            if not find_spec("onnxruntime"):
                raise ModelUnavailableError(_NO_RUNTIME)
            return _load_onnx_embedder(model, _onnx_files(config, folder, download), threads)
        return _load_sentence_embedder(model, folder, config.sentence_cache, download)
    except ModelUnavailableError:
        raise
    except Exception as error:  # each library has its own kinds, and saving must go on
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise ModelUnavailableError(
            f"The model {model} could not be loaded ({cause}); check its name and files, "
            f"or {_FETCH_HINT}."
        ) from error


def _runs_on_onnx(config: Config, model: str) -> bool:
    """True if a model is to run on onnxruntime, and False for sentence-transformers."""
    if config.embedder == "auto" or model != config.model:
        return model == DEFAULT_MODEL
    if config.embedder == "onnx" and model != DEFAULT_MODEL and not config.model_path:
        raise ModelUnavailableError(
            f"The onnx embedder runs only {DEFAULT_MODEL}; "
            f'set "embedder" to "auto" in {config.file}.'
        )
    return config.embedder == "onnx"


def lacking_runtime(config: Config) -> str | None:
    """Return a message if the model needs onnxruntime and that is missing, or else None.

    pyproject.toml leaves onnxruntime out where it has no build.
    """
    if config.model != DEFAULT_MODEL or config.embedder == "sentence-transformers":
        return None
    return None if find_spec("onnxruntime") else _NO_RUNTIME


def _load_onnx_embedder(model: str, files: _OnnxFiles, threads: int) -> Embedder:
    """Load an ONNX embedding model, and its equally slow tokenizer in a parallel thread."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        encoder = pool.submit(load_tokenizer, files.vocabulary)
        from mempalace.vectors.embedders.onnx import OnnxEmbedder

        return OnnxEmbedder(model, files.weights, encoder, threads)


def _load_sentence_embedder(model: str, folder: str, cache: str, download: bool) -> Embedder:
    """Load a sentence-transformers model from disk, or else download it if that is allowed."""
    if not find_spec("sentence_transformers"):
        raise ModelUnavailableError(
            f"The model {model} needs the sentence-transformers extra; "
            'run `pip install ".[sentence-transformers]"` in the mempalace checkout.'
        )
    from mempalace.vectors.embedders.sentence import SentenceEmbedder

    try:
        return SentenceEmbedder(model, folder or model, cache, download=False)
    except OSError:
        if not download:
            raise
    return SentenceEmbedder(model, folder or model, cache, download=True)


def _onnx_files(config: Config, folder: str, download: bool) -> _OnnxFiles:
    """Find the ONNX model's files in `folder` or the cache, or download them if allowed."""
    if files := _files_in(folder or _cached_snapshot(config)):
        return files
    if folder:
        raise ModelUnavailableError(
            f"{folder} does not hold {_VOCABULARY} and {_WEIGHTS[0]}; put them there, "
            f"or remove that setting from the environment and from {config.file}."
        )
    if not download:
        raise ModelUnavailableError(f"The embedding model is not downloaded yet; {_FETCH_HINT}.")
    return _download(config)


def _files_in(folder: str) -> _OnnxFiles | None:
    """Find a model's weights and vocabulary in a folder, or return None if either is missing."""
    vocabulary = platform.join(folder, _VOCABULARY)
    weights = next(filter(os.path.isfile, (platform.join(folder, name) for name in _WEIGHTS)), None)
    return _OnnxFiles(weights, vocabulary) if weights and os.path.isfile(vocabulary) else None


def _cached_snapshot(config: Config) -> str:
    """Return the default model's folder in the Hugging Face cache, the pinned revision first."""
    repository = platform.join(config.hub_cache, f"models--{_REPOSITORY.replace('/', '--')}")
    if _files_in(pinned := platform.join(repository, "snapshots", _REVISION)):
        return pinned
    try:
        with open(platform.join(repository, "refs", "main"), encoding="ascii") as file:
            return platform.join(repository, "snapshots", file.read().strip())
    except OSError:
        return repository


def knows_word(config: Config, word: str) -> bool:
    """True if the default model's vocabulary has a word. The model is not loaded for this."""
    folder = config.model_path or _cached_snapshot(config)
    try:
        with open(platform.join(folder, _VOCABULARY), "rb") as file:
            return f'"{word}":'.encode() in file.read()
    except OSError:
        return False


def _download(config: Config) -> _OnnxFiles:
    """Download the default model's files into the Hugging Face cache."""
    from huggingface_hub import hf_hub_download, logging
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    disable_progress_bars()

    def fetch(revision: str) -> list[str]:
        # The model is public, and the hub refuses any request that has an expired token.
        options: dict[str, Any] = {"cache_dir": config.hub_cache, "token": False}
        names = (_WEIGHTS[0], _VOCABULARY)
        return [hf_hub_download(_REPOSITORY, n, revision=revision, **options) for n in names]

    try:
        try:
            weights, vocabulary = fetch(_REVISION)
        except Exception as error:
            if not any(isinstance(each, HfHubHTTPError) for each in (error, error.__cause__)):
                raise  # the hub was not reached
            weights, vocabulary = fetch("main")  # all that some mirrors have
    except Exception as error:  # the hub's client raises many kinds
        raise ModelUnavailableError(
            f"The embedding model could not be downloaded ({type(error).__name__}); {_FETCH_HINT}."
        ) from error
    return _OnnxFiles(weights, vocabulary)


def load_tokenizer(path: str) -> Callable[..., Any]:
    """Load a tokenizer and return its `encode`, with no padding and our own limit on tokens."""
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(path)
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(max_length=MAX_TOKENS)
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
    encode: Callable[..., Any] = tokenizer.encode
    return encode
