"""Chooses the library that runs a model, and loads the model with it.

Those libraries are slow to import, so that happens on use.
"""

from __future__ import annotations

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mempalace.core.config import MULTILINGUAL_MODEL, Config, refuse_telemetry
from mempalace.core.errors import ModelUnavailableError
from mempalace.vectors.embedders import files, tokenizing

if TYPE_CHECKING:
    from mempalace.vectors.embedders.base import Embedder

_NO_RUNTIME = (
    "Search by meaning needs onnxruntime, which has no build for this Python on this kind of "
    "machine; install mempalace with Python 3.13 to have it."
)


def load_embedder(
    config: Config, model: str, *, download: bool = False, threads: int = 1
) -> Embedder:
    """Load an embedding model. `threads=0` tunes it for queries."""
    refuse_telemetry()
    try:
        if _runs_on_onnx(config, model):
            return _load_onnx_embedder(config, model, download, threads)
        return _load_sentence_embedder(config, model, download)
    except ModelUnavailableError:
        raise
    except Exception as error:  # each library has its own kinds, and saving must go on
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__
        raise ModelUnavailableError(
            f"The model {model} could not be loaded ({cause}); check its name and files, "
            f"or {files.FETCH_HINT}."
        ) from error


def _runs_on_onnx(config: Config, model: str) -> bool:
    """True if a model is to run on onnxruntime, and False for sentence-transformers."""
    if config.embedder == "auto" or config.model not in ("", model):
        return model in files.BUILT_IN
    return config.embedder == "onnx"


def lacking_runtime(config: Config, model: str) -> str | None:
    """Return a message if a model needs onnxruntime and that is missing, or else None.

    pyproject.toml leaves onnxruntime out where it has no build.
    """
    return _NO_RUNTIME if _runs_on_onnx(config, model) and not find_spec("onnxruntime") else None


def is_missing(config: Config, model: str) -> bool:
    """True if a model is to run on onnxruntime, and that or the model's files are not here."""
    if lacking_runtime(config, model):
        return True
    return _runs_on_onnx(config, model) and not files.local_files(config, model)


def _load_onnx_embedder(config: Config, model: str, download: bool, threads: int) -> Embedder:
    """Load an ONNX embedding model. If our conversion of it is damaged, that is made again."""
    if model not in files.BUILT_IN and not config.model_path:
        raise ModelUnavailableError(
            f'The onnx embedder cannot fetch {model}; set "embedder" to "auto" in {config.file}.'
        )
    if problem := lacking_runtime(config, model):
        raise ModelUnavailableError(problem)
    found = files.onnx_files(config, model, download)
    try:
        return _open_files(model, found, threads)
    except Exception as error:
        if model != MULTILINGUAL_MODEL or isinstance(error, ImportError):
            raise
    os.unlink(found.weights)
    return _open_files(model, files.onnx_files(config, model, download), threads)


def _open_files(model: str, found: files.ModelFiles, threads: int) -> Embedder:
    """Load a model's ONNX graph, and its equally slow tokenizer in a parallel thread."""
    from concurrent.futures import ThreadPoolExecutor

    load = tokenizing.load_token_list if model == MULTILINGUAL_MODEL else tokenizing.load_tokenizer
    with ThreadPoolExecutor(1) as pool:
        tokenizer = pool.submit(load, found.vocabulary)
        from mempalace.vectors.embedders.onnx import OnnxEmbedder

        return OnnxEmbedder(model, found.weights, tokenizer, threads)


def _load_sentence_embedder(config: Config, model: str, download: bool) -> Embedder:
    """Load a sentence-transformers model from disk, or else download it if that is allowed."""
    if not find_spec("sentence_transformers"):
        raise ModelUnavailableError(
            f"The model {model} needs the sentence-transformers extra; "
            'run `pip install ".[sentence-transformers]"` in the mempalace checkout.'
        )
    from mempalace.vectors.embedders.sentence import SentenceEmbedder

    location = files.named_folder(config, model) or model
    try:
        return SentenceEmbedder(model, location, config.sentence_cache, download=False)
    except OSError:
        if not download:
            raise
    return SentenceEmbedder(model, location, config.sentence_cache, download=True)
