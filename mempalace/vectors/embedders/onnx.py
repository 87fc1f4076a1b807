"""Runs the built-in models on onnxruntime."""

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import onnxruntime

from mempalace.core.config import MULTILINGUAL_MODEL
from mempalace.core.wording import encodable
from mempalace.vectors.embedders.base import Vectors
from mempalace.vectors.embedders.tokenizing import Tokenizer


class OnnxEmbedder:
    """An embedder that runs an ONNX model on the CPU."""

    def __init__(
        self, model: str, weights: str, tokenizer: Future[Tokenizer], threads: int
    ) -> None:
        """Load the model. With no `threads` it skips the work that a query does not repay."""
        self.model = model
        self._threads = threads or 1
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        if not threads:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            if model != MULTILINGUAL_MODEL:  # whose weights would be unpacked for each text
                options.add_session_config_entry("session.disable_prepacking", "1")
        self._session = onnxruntime.InferenceSession(
            os.fspath(weights), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._encode = tokenizer.result()

    def embed_drawers(self, texts: Sequence[str]) -> Vectors:
        """Embed each stored text with the ONNX model, on several threads if so configured."""
        # One text at a time: batches are slower, and make an int8 model's vectors depend on
        # their companions.
        if self._threads == 1:  # in the caller's thread, whose priority may be low
            return np.stack([self.embed_query(text) for text in texts])
        with ThreadPoolExecutor(self._threads) as pool:
            return np.stack(list(pool.map(self.embed_query, texts)))

    def embed_query(self, text: str) -> Vectors:
        """Embed a text as the mean of the vectors that the model gives, scaled to unit length."""
        ids = np.array([self._encode(encodable(text))], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
        mean: Vectors = states[0].mean(axis=0)
        return mean / np.float32(np.linalg.norm(mean))

    def count_tokens(self, text: str) -> int:
        """Count a text's tokens, up to the model's limit and without special tokens."""
        return len(self._encode(encodable(text))) - 2
