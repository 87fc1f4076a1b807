"""Finds stored vectors that cannot be right. Every embedder's have a length of one."""

import numpy as np

from mempalace.store import vectors
from mempalace.store.connection import Ledger
from mempalace.vectors import exact

_TOLERANCE = 0.05  # rounding to int8 changes a length by under 0.01


def damaged_blocks(ledger: Ledger) -> list[int]:
    """List the ids of the blocks of vectors that are corrupt."""
    return [
        block.id
        for space in vectors.spaces(ledger)
        for block in vectors.blocks(ledger, space.id, -1)
        if not _is_sound(block, space.dimension)
    ]


def _is_sound(block: vectors.Block, dimension: int) -> bool:
    """True if a block can be decoded, and has one vector of unit length for each drawer."""
    try:
        with np.errstate(all="ignore"):
            drawers, matrix = exact.decode(block, dimension)
            lengths = np.linalg.norm(matrix, axis=1)
    except (ValueError, TypeError):
        return False
    return len(drawers) == len(lengths) and bool(np.all(abs(lengths - 1) < _TOLERANCE))
