"""Lists the keys that `config.json` may hold, and guesses what a misspelt one meant."""

from collections.abc import Iterable

OURS = frozenset(
    "also_mine embed_everything embedder exclude index_threshold index_timeout index_url "  # noqa: SIM905
    "install learn learn_tokens llm machine mask_private mask_secrets min_free_mb model "
    "model_path palace_path recall recall_failure recall_prompt recall_subagent "
    "sync_url sync_wings vector_backend wake_up_chars wake_up_shared wing_aliases".split()
)
# MemPalace 3.x keeps its settings in the same file.
_LEGACY = frozenset(
    "backend chunk_overlap chunk_size collection_name entity_languages hall_keywords "  # noqa: SIM905
    "hallway_min_count hooks lang max_backups min_chunk_size people_map topic_tunnel_min_count "
    "topic_wings write_routing".split()
)
_LEGACY_PREFIXES = ("embedding", "hybrid_rank_", "milvus_", "pgvector_", "qdrant_")
_COMMENTS = ("//", "#", "_comment", "$comment", "$schema")
_MEANS_EXCLUDE = ("exclu", "ignore", "blacklist", "blocklist", "denylist")


def unknown(keys: Iterable[str]) -> list[str]:
    """Pick the keys that are not ours, not MemPalace 3.x's and not comments."""
    return [
        key
        for key in keys
        if key not in OURS
        and key not in _LEGACY
        and not key.startswith(_LEGACY_PREFIXES + _COMMENTS)
    ]


def likely_meant(key: str) -> str | None:
    """Guess which of our keys an unknown key was meant to be, or return None."""
    from difflib import get_close_matches  # hooks need it only if a key is unknown

    plain = key.strip().lower()
    if any(word in plain for word in _MEANS_EXCLUDE):
        return "exclude"
    if plain.startswith("includ"):  # close in spelling, and the opposite
        return None
    return next(iter(get_close_matches(plain, OURS, n=1, cutoff=0.75)), None)
