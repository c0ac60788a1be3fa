"""Gentle AdaBoost over the rectangle features: each round picks one stump."""

import math
from typing import NamedTuple

import numpy as np

from gluonface.cascade.features import compute_feature_values, get_all_features
from gluonface.cascade.stump_search import search_stumps

CANDIDATE_FEATURE_COUNT = 64
"""If a round searches a sample of the patches, this many of its best features are compared on all patches."""
MAX_WEIGHT = 30
"""The cap on a patch's weight, as a multiple of its class's mean. It limits the effect of mislabelled patches."""
SHRINKAGE = 0.75
"""Each stump's votes are scaled by this. A smaller factor needs more stumps, and generalises better."""


class Stump(NamedTuple):
    """An index into `get_all_features`, a threshold, and the (2,) float32 votes below and from it."""

    feature: int
    threshold: np.float32
    votes: np.ndarray

    def compute_votes(self, table: np.ndarray) -> np.ndarray:
        """The (N,) votes on the patches of an `compute_integral_table`."""
        return self.votes[compute_branches(table, self.feature, self.threshold)]


def compute_branches(table: np.ndarray, feature: int, threshold: np.float32) -> np.ndarray:
    """(N,) 0 where a feature is below the threshold, and 1 elsewhere."""
    features = get_all_features()
    values = np.empty(table.shape[1], np.float32)
    compute_feature_values(table, features.entries[feature], features.factors[feature], values)
    return (values >= threshold).astype(np.intp)


def compute_boosting_weights(sums: np.ndarray, face_count: int) -> np.ndarray:
    """(N,) float32 weights from vote `sums`. The first `face_count` patches have a total of 0.5, as do the rest."""
    class_weights = []
    for losses in (-sums[:face_count], sums[face_count:]):
        weights = np.exp(losses - losses.max())
        weights = np.minimum(weights, MAX_WEIGHT * weights.mean())
        class_weights.append(weights / (2 * weights.sum()))
    return np.concatenate(class_weights).astype(np.float32)


def select_best_stump(
    table: np.ndarray,
    face_count: int,
    weights: np.ndarray,
    feature_fraction: float,
    sample_count: int,
    rng: np.random.Generator,
) -> Stump:
    """One round on an `compute_integral_table` whose first `face_count` patches are faces.

    It searches a random `feature_fraction` of the features. With more than `sample_count` patches, it first reduces
    those features to `CANDIDATE_FEATURE_COUNT` on a weighted sample of that size.
    """
    features = get_all_features()
    count = math.ceil(feature_fraction * len(features.entries))
    candidates = np.sort(rng.choice(len(features.entries), count, replace=False))
    if len(weights) > sample_count:
        sampled, sampled_weights = _sample_by_priority(weights, sample_count, rng)
        sampled_face_count = int(np.searchsorted(sampled, face_count))
        gains, _ = search_stumps(
            table.take(sampled, 1),
            sampled_face_count,
            sampled_weights,
            features.entries[candidates],
            features.factors[candidates],
        )
        candidates = candidates[np.argsort(-gains, kind="stable")[:CANDIDATE_FEATURE_COUNT]]
    gains, thresholds = search_stumps(
        table, face_count, weights, features.entries[candidates], features.factors[candidates]
    )
    feature, threshold = int(candidates[gains.argmax()]), thresholds[gains.argmax()]
    branches = compute_branches(table, feature, threshold)
    positive_weights, negative_weights = (
        np.bincount(branches[part], weights[part], 2) for part in (slice(face_count), slice(face_count, None))
    )
    votes = SHRINKAGE * (positive_weights - negative_weights) / np.maximum(positive_weights + negative_weights, 1e-9)
    return Stump(feature, threshold, votes.astype(np.float32))


def _sample_by_priority(weights: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The ascending indices and unbiased weights of a priority sample of `count` patches."""
    priorities = weights / (1 - rng.random(len(weights)))
    order = np.argpartition(-priorities, count)
    sampled = np.sort(order[:count])
    return sampled, np.maximum(weights[sampled], priorities[order[count]]).astype(np.float32)
