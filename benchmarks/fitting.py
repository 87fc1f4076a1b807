"""Fits the weights of the ranking and of confidence, and scores each project without its own data.

The arguments are those of `benchmarks.real_sessions`. Each project is searched with weights that
were fitted on the others. The weights that were fitted on all are printed, to be copied.
"""

from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.real_sessions import HEADING, Question, arguments, load, outcome, report
from benchmarks.scratch import scratch_home
from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL
from mempalace.search import confidence, engine, ranking
from mempalace.search.effort import THOROUGH

FIXED = ("literal", "date")  # they serve identifiers and days, which few questions name
SIGNALS = [name for name in ranking.WEIGHTS if name not in FIXED]
JUDGED = 5  # hits of each question, on which confidence is fitted
EVERY_CLUE, MEANING_ALONE = (1, 1, 1, 1, 1), (1, 1, 1, 0, 0)
# Each estimate's clues, and the share of the searches that found the answer which it may doubt.
# Most of these questions are English, and the multilingual model doubts others less readily.
ESTIMATES = {
    confidence.KEYWORDS: [(EVERY_CLUE, 0.1)],
    ENGLISH_MODEL: [(EVERY_CLUE, 0.05), (MEANING_ALONE, 0.2)],
    MULTILINGUAL_MODEL: [(EVERY_CLUE, 0.075), (MEANING_ALONE, 0.24)],
}
RIDGE = 0.1


class Sample(NamedTuple):
    """The finalists of one search: their signals, their clues, and which are right."""

    question: Question
    signals: np.ndarray
    offsets: np.ndarray
    is_right: np.ndarray
    is_on_subject: np.ndarray  # from a session that has a right one
    clues: list[tuple[str, confidence.Clues]]


def record(question, keyword):
    ranked, clues = [], {}

    def rank(*given):
        ranked.extend(ranking.rank(*given))
        return ranked[:1]

    def judge(candidates, drawer):
        clues[drawer] = confidence.clues_of(candidates, drawer)
        return 0

    with patch.object(engine, "rank", rank), patch.object(ranking, "confidence", judge):
        limit = THOROUGH.finalists
        question.palace.search(question.text, limit, wing=question.wing, keyword=keyword)
    is_right = [question.is_answered_by(each.row.text) for each in ranked]
    sessions = {each.row.session for each, right in zip(ranked, is_right, strict=True) if right}
    return Sample(
        question,
        np.array([[each.signals.get(name, 0) for name in SIGNALS] for each in ranked]),
        np.array([sum(each.signals[n] * ranking.WEIGHTS[n] for n in FIXED) for each in ranked]),
        np.array(is_right),
        np.array([each.row.session in sessions for each in ranked]),
        [clues[each.row.id] for each in ranked[:JUDGED]],
    )


def chances(sample, weights):
    scores = sample.signals @ weights + sample.offsets
    odds = np.exp(scores - scores.max())
    return odds / odds.sum()


def fit_ranking(samples, without=""):
    """Find the weights under which a softmax of the scores most likely picks a right hit."""
    is_used = np.array([name != without for name in SIGNALS])
    weights = np.zeros(len(SIGNALS))
    for _ in range(30):
        slope, curvature = -RIDGE * weights, RIDGE * np.eye(len(SIGNALS))
        for sample in (each for each in samples if each.is_right.any()):
            chance, signals = chances(sample, weights), sample.signals * is_used
            wanted = chance * sample.is_right / chance[sample.is_right].sum()
            centred = signals - chance @ signals
            slope += wanted @ centred
            curvature += (centred.T * chance) @ centred
        weights += np.linalg.solve(curvature, slope)
    return weights


def fit_confidence(samples, model, is_used, may_doubt):
    """Fit a logistic regression of whether a hit is on the subject.

    The labels miss many hits that are, so the constant is then set by how many searches that found
    the answer may be doubted.
    """
    samples = [each for each in samples if each.clues and {m for m, _ in each.clues} == {model}]
    clues = np.array([clue for each in samples for _, clue in each.clues]) * is_used
    labels = np.concatenate([each.is_on_subject[:JUDGED] for each in samples])
    weights = np.zeros(clues.shape[1])
    for _ in range(30):
        chance = 1 / (1 + np.exp(-clues @ weights))
        curvature = (clues.T * chance * (1 - chance)) @ clues + RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, clues.T @ (labels - chance) - RIDGE * weights)
    found = [each for each in samples if each.is_right[:JUDGED].any()]
    best = [max(weights @ clue for _, clue in each.clues) for each in found]
    weights[0] -= np.quantile(best, may_doubt)
    return confidence.Clues(*weights.round(1).tolist())


def adopt_fit(samples, keyword_samples):
    with_model, by_keyword = fit_ranking(samples), fit_ranking(keyword_samples, "words around")
    ranking.WEIGHTS.update(zip(SIGNALS, with_model.round(1).tolist(), strict=True))
    ranking.KEYWORD_WEIGHTS.update(zip(SIGNALS, by_keyword.round(1).tolist(), strict=True))
    for model in {model for each in samples + keyword_samples for model, _ in each.clues}:
        confidence.WEIGHTS[model] = [
            fit_confidence(samples + keyword_samples, model, *each) for each in ESTIMATES[model]
        ]


def held_out_loss(samples, wing, without=""):
    weights = fit_ranking([each for each in samples if each.question.wing != wing], without)
    own = [each for each in samples if each.question.wing == wing and each.is_right.any()]
    return np.mean([-np.log(chances(each, weights)[each.is_right].sum()) for each in own])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--signals", action="store_true", help="also leave out each in turn")
    given = parser.parse_args()
    with scratch_home() as home:
        questions = sorted(load(given, home), key=lambda question: question.wing)
        both = [[record(each, keyword) for each in questions] for keyword in (False, True)]
        wings = sorted({question.wing for question in questions})
        outcomes, by_keyword = [], []
        for wing in wings:
            adopt_fit(
                *([each for each in samples if each.question.wing != wing] for samples in both)
            )
            own = [each for each in questions if each.wing == wing]
            outcomes += [outcome(each) for each in own]
            by_keyword += [outcome(each, keyword=True) for each in own]
        print(HEADING)
        report("left out", questions, outcomes)
        report("left out, keyword", questions, by_keyword)
        adopt_fit(*both)
        print(ranking.WEIGHTS, ranking.KEYWORD_WEIGHTS, confidence.WEIGHTS, sep="\n", flush=True)
        if given.signals:
            losses = np.array([held_out_loss(both[0], wing) for wing in wings])
            for name in SIGNALS:
                rises = [held_out_loss(both[0], wing, name) for wing in wings] - losses
                print(f"without {name}: loss {rises.mean():+.3f}, worse on {sum(rises > 0)}")


if __name__ == "__main__":
    main()
