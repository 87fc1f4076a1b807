"""Grows a palace of any size: real saves of made-up words, and random vectors.

Every drawer is speech and has a vector, which is the worst case for a search.
"""

import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from mempalace import Palace
from mempalace.core.config import ENGLISH_MODEL
from mempalace.core.progress import Progress
from mempalace.store import vectors
from mempalace.store.opening import open_for_writing
from mempalace.text.english import STOP_WORDS
from mempalace.vectors.embedders.loading import load_embedder
from mempalace.vectors.exact import quantize
from mempalace.vectors.selected_model import SelectedModel
from tests.support.edits import commit
from tests.support.past import write_past
from tests.support.transcripts import Transcript

EXCHANGES_PER_SESSION = 100
WORDS_PER_EXCHANGE = 80
FOLDER = "/work/project-1"  # the project that has a work record


class Language:
    """The model's own English words, drawn by Zipf's law with the stop words commonest."""

    def __init__(self, palace):
        load_embedder(palace.config, ENGLISH_MODEL, download=True)
        path = next(Path(palace.config.hub_cache).glob("*Xenova*/snapshots/*/tokenizer.json"))
        known = json.loads(path.read_text())["model"]["vocab"]
        words = [w for w in sorted(known, key=known.get) if w.isascii() and w.isalpha() and w[1:]]
        self.words = np.array(sorted(words, key=lambda word: word not in STOP_WORDS))
        weights = 1 / np.arange(3, len(words) + 3)
        self.cumulative = np.cumsum(weights / weights.sum())
        self.chance = np.random.default_rng(1)

    def draw(self, count):
        return self.words[np.searchsorted(self.cumulative, self.chance.random(count))].tolist()


def palace_of(drawers, home, keep):
    """`keep` is a folder in which the palace outlives the run."""
    palace = Palace((keep or home) / str(drawers))
    grow(palace, Language(palace), home / "transcripts", drawers)
    return palace


def add_work(palace, home, real=None):
    """Gives project-1 a work record. `real` has transcripts."""
    if real:
        palace.mine(*sorted({path.parent for path in real.rglob("*.jsonl")}), wing="project-1")
    folder, name = home / "work", "0" * 32
    if all(each.session_id != name for each in palace.sessions(wing="project-1")):
        session = write_past(lambda cwd: Transcript(folder, cwd, name, None), FOLDER)
        commit(session, "Close idle connections")
        palace.mine(folder)


def grow(palace, language, folder, drawers, vectors_of=None):
    """`vectors_of` gives a matrix for a list of texts."""
    sessions = drawers // EXCHANGES_PER_SESSION
    for number in range(palace.status().sessions, sessions):
        start = datetime(2024, 1, 1) + timedelta(hours=4 * number)
        session = Transcript(folder, f"/work/project-{number % 5}", start=start.isoformat())
        for _ in range(EXCHANGES_PER_SESSION):
            words = language.draw(WORDS_PER_EXCHANGE)
            session.exchange(" ".join(words[:15]), " ".join(words[15:]))
        if number % 250 == 249 or number == sessions - 1:
            palace.mine(folder, embed=False)
            shutil.rmtree(folder)
    add_vectors(palace, vectors_of)


def add_vectors(palace, vectors_of=None):
    """Gives each drawer that lacks one a vector: a random one, unless `vectors_of` makes it."""
    chance = np.random.default_rng(1)
    with open_for_writing(palace.config) as ledger:
        if not vectors.spaces(ledger):
            SelectedModel(ledger, palace.config, Progress(), foreground=True).add_vector_set()
        (space,) = vectors.spaces(ledger)
        while batch := vectors.next_pending(ledger, space.id, 8192):
            if vectors_of:
                matrix = vectors_of([text for _, text in batch])
            else:
                matrix = chance.standard_normal((len(batch), space.dimension), np.float32)
            matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
            with ledger.writing():
                vectors.store(ledger, space.id, quantize(batch, matrix))
