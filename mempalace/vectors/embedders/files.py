"""Finds the files of the two built-in models, and downloads them if the caller allows it.

The prompt hook imports this module, so slow libraries are imported on use.
"""

import os
import zlib
from contextlib import suppress
from typing import Any, NamedTuple

from mempalace.core import platform
from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL, Config
from mempalace.core.errors import ModelUnavailableError

FETCH_HINT = "run `mempalace mine` while online to fetch it"
_CONVERSION = "-2.onnx"  # changes with the graph that `granite_export` makes
_VOCABULARY = "tokenizer.json"


class Source(NamedTuple):
    """Where a model is published. Of `weights`, the first is downloaded and any will do."""

    repository: str
    revision: str
    weights: tuple[str, ...]
    other_files: tuple[str, ...]


BUILT_IN = {
    ENGLISH_MODEL: Source(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx"),
        (_VOCABULARY,),
    ),
    MULTILINGUAL_MODEL: Source(
        MULTILINGUAL_MODEL,
        "d0638e6c9b1f30388df3fd3187951b547c422883",
        ("model.safetensors",),
        (_VOCABULARY, "config.json"),
    ),
}


class ModelFiles(NamedTuple):
    """The paths of a model's weights and vocabulary."""

    weights: str
    vocabulary: str


def onnx_files(config: Config, model: str, download: bool) -> ModelFiles:
    """Find the files with which a model runs on onnxruntime, fetching them if that is allowed."""
    source = _source_of(model)
    files = local_files(config, model)
    if not files and (folder := named_folder(config, model)):
        raise ModelUnavailableError(
            f"{folder} does not hold {', '.join(source.other_files)} and {source.weights[0]}; put "
            f"them there, or remove that setting from the environment and from {config.file}."
        )
    if not files and not download:
        raise ModelUnavailableError(f"The embedding model is not downloaded yet; {FETCH_HINT}.")
    files = files or _download(config, source)
    if model != MULTILINGUAL_MODEL:
        return files
    converted = _converted(config, files)
    if not all(map(os.path.isfile, converted)):
        from mempalace.vectors.embedders.granite_export import export

        export(os.path.dirname(files.weights), *converted)
        with suppress(OSError):  # what the last release converted
            os.unlink(converted.weights.replace(_CONVERSION, ".onnx"))
    return converted


def named_folder(config: Config, model: str) -> str:
    """Return the folder that the user named for a model's files, or ""."""
    return config.model_path if model == config.model else ""


def local_files(config: Config, model: str) -> ModelFiles | None:
    """Find a model's published files in the user's folder or the Hugging Face cache."""
    source = _source_of(model)
    if folder := named_folder(config, model):
        return _files_in(folder, source)
    repository = platform.join(config.hub_cache, f"models--{source.repository.replace('/', '--')}")
    if pinned := _files_in(platform.join(repository, "snapshots", source.revision), source):
        return pinned
    try:
        with open(platform.join(repository, "refs", "main"), encoding="ascii") as file:
            return _files_in(platform.join(repository, "snapshots", file.read().strip()), source)
    except OSError:
        return None


def knows_word(config: Config, model: str, word: str) -> bool:
    """True if the English model has a word, or a palace's multilingual one. Neither is loaded."""
    entries = []
    if files := local_files(config, ENGLISH_MODEL):
        entries.append((files.vocabulary, f'"{word}":'))
    if model == MULTILINGUAL_MODEL and (files := local_files(config, model)):
        entries.append((_converted(config, files).vocabulary, f'" {word}"'))
    for path, entry in entries:
        with suppress(OSError), open(path, "rb") as file:
            if entry.encode() in file.read():
                return True
    return False


def _source_of(model: str) -> Source:
    """Look up a model's files. Any other ONNX export is laid out like the English model's."""
    return BUILT_IN.get(model, BUILT_IN[ENGLISH_MODEL])


def _files_in(folder: str, source: Source) -> ModelFiles | None:
    """Find a model's files in a folder, or return None if one is missing."""
    weights = [platform.join(folder, name) for name in source.weights]
    others = [platform.join(folder, name) for name in source.other_files]
    found = next(filter(os.path.isfile, weights), None)
    return ModelFiles(found, others[0]) if found and all(map(os.path.isfile, others)) else None


def _converted(config: Config, published: ModelFiles) -> ModelFiles:
    """Name the files into which the multilingual model's published ones are converted."""
    key = zlib.crc32(os.fsencode(platform.realpath(published.weights)))
    stem = platform.join(config.models_folder, f"granite-{key:08x}")
    return ModelFiles(stem + _CONVERSION, f"{stem}.json")


def _download(config: Config, source: Source) -> ModelFiles:
    """Download a model's files into the Hugging Face cache."""
    from huggingface_hub import hf_hub_download, logging
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    disable_progress_bars()

    def fetch(revision: str) -> list[str]:
        # The model is public, and the hub refuses any request that has an expired token.
        options: dict[str, Any] = {"cache_dir": config.hub_cache, "token": False}
        names = (source.weights[0], *source.other_files)
        return [hf_hub_download(source.repository, n, revision=revision, **options) for n in names]

    try:
        try:
            paths = fetch(source.revision)
        except Exception as error:
            if not any(isinstance(each, HfHubHTTPError) for each in (error, error.__cause__)):
                raise  # the hub was not reached
            paths = fetch("main")  # all that some mirrors have
    except Exception as error:  # the hub's client raises many kinds
        raise ModelUnavailableError(
            f"The embedding model could not be downloaded ({type(error).__name__}); {FETCH_HINT}."
        ) from error
    return ModelFiles(*paths[:2])
