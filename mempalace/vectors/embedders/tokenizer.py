"""Loads a tokenizer's file, with either API of `tokenizers`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tokenizers

from mempalace.core.limits import MAX_TOKENS


def load_tokenizer(path: str) -> Callable[..., Any]:
    """The file asks for padding and a cut at 128 tokens; both are overridden."""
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
