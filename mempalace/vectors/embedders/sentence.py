"""Any sentence-transformers model, on a GPU where there is one."""

import re
from collections.abc import Sequence

import numpy as np
from huggingface_hub import get_token
from sentence_transformers import SentenceTransformer
from transformers.utils import logging

from mempalace.core.limits import MAX_TOKENS
from mempalace.core.wording import encodable
from mempalace.vectors.embedders.base import Vectors
from mempalace.vectors.embedders.files import BUILT_IN


class SentenceEmbedder:
    """An embedder that runs a sentence-transformers model."""

    def __init__(self, model: str, location: str, cache: str, download: bool) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.model = model
        # The library picks CUDA or Apple's MPS if it finds one.
        try:
            self._model = SentenceTransformer(
                location, cache_folder=cache, local_files_only=not download, token=False
            )
        except OSError:
            if not (download and get_token()):
                raise
            # A private model needs the user's token.
            self._model = SentenceTransformer(location, cache_folder=cache)
        if model in BUILT_IN:
            self._model.max_seq_length = MAX_TOKENS  # as on onnxruntime: they share one space
        prompts = self._model.prompts
        # The e5 family was trained with these prefixes, but its files do not say so.
        is_e5 = re.search(r"(?:^|[/_-])e5(?:[_-]|$)", model.lower())
        self._query_prefix = prompts.get("query") or ("query: " if is_e5 else "")
        self._drawer_prefix = (
            prompts.get("document") or prompts.get("passage") or ("passage: " if is_e5 else "")
        )

    def embed_drawers(self, texts: Sequence[str]) -> Vectors:
        """Embed stored texts, with the prefix that the model expects for documents."""
        return self._encode(texts, self._drawer_prefix)

    def embed_query(self, text: str) -> Vectors:
        """Embed a query, with the prefix that the model expects for queries."""
        return self._encode([text], self._query_prefix).reshape(-1)

    def count_tokens(self, text: str) -> int:
        """Count the tokens into which the model's tokenizer cuts a text."""
        return len(self._model.tokenizer.tokenize(encodable(text)))

    def _encode(self, texts: Sequence[str], prefix: str) -> Vectors:
        """Embed texts, each after the prefix that the model expects."""
        vectors = self._model.encode(
            [encodable(text) for text in texts],
            prompt=prefix,
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        return np.asarray(vectors, dtype=np.float32)
