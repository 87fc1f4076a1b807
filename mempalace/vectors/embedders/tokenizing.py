"""Loads the tokenizers of the ONNX models. Each turns a text into at most `MAX_TOKENS` ids."""

import json
from collections.abc import Callable
from typing import Any

from mempalace.core.limits import MAX_TOKENS

Tokenizer = Callable[[str], list[int]]


def load_tokenizer(path: str) -> Tokenizer:
    """Load a Hugging Face tokenizer, with no padding and our own limit on tokens."""
    import tokenizers

    tokenizer: Any = tokenizers.Tokenizer.from_file(path)
    if hasattr(tokenizer, "compile"):  # tokenizers 1.0
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(max_length=MAX_TOKENS)
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
    return lambda text: list(tokenizer.encode(text).ids)


def load_token_list(path: str) -> Tokenizer:
    """Load the multilingual model's tokens into tiktoken, far sooner than `tokenizers` could."""
    import tiktoken

    with open(path, "rb") as file:
        listed = json.load(file)
    ranks = {token.encode("latin-1"): rank for rank, token in enumerate(listed["tokens"])}
    known = len(ranks)
    # The model has no token for a few control codes. tiktoken needs one, which is then left out.
    for byte in range(256):
        ranks.setdefault(bytes([byte]), len(ranks))
    encoding = tiktoken.Encoding(
        "granite", pat_str=listed["pattern"], mergeable_ranks=ranks, special_tokens={}
    )

    def encode(text: str) -> list[int]:
        ids = [each for each in encoding.encode_ordinary(text) if each < known]
        return [listed["first"], *ids[: MAX_TOKENS - 2], listed["last"]]

    return encode
