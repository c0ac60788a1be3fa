"""The compiled search for each feature's best threshold, by histogram rather than by sorting."""

import numba
import numpy as np

from gluonface.cascade.features import compute_feature_values
from gluonface.cascade.jit import compile_kernel

BINS = 32
SPREAD = 2.5
"""The bins cover this many standard deviations on each side of a feature's mean. The outer two take the rest."""


@compile_kernel(fastmath=True, error_model="numpy")
def search_stumps(
    table: np.ndarray, faces: int, weights: np.ndarray, entries: np.ndarray, factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's best split of a table's patches, of which the first `faces` are faces.

    Returns the (F,) gains and the (F,) thresholds. A gain is the reduction in the weighted squared error of
    predicting the labels +1 and -1 by each branch's mean. `weights` is (N,) float32.
    """
    gains, thresholds = np.zeros(len(entries), np.float32), np.zeros(len(entries), np.float32)
    values, bins = np.empty(len(weights), np.float32), np.empty((2, len(weights)), np.uint16)
    lowest, bin_width = np.empty(2), np.empty(2)
    histograms = np.empty((2, 2, BINS), np.float32)
    for first in range(0, len(entries), 2):
        pair = first, min(first + 1, len(entries) - 1)
        for index, feature in enumerate(pair):
            compute_feature_values(table, entries[feature], factors[feature], values)
            lowest[index], bin_width[index] = _assign_bins(values, bins[index])
        _fill_histograms(bins[0, :faces], bins[1, :faces], weights[:faces], histograms[0])
        _fill_histograms(bins[0, faces:], bins[1, faces:], weights[faces:], histograms[1])
        for index, feature in enumerate(pair):
            gains[feature], edge = _find_best_edge(histograms[0, index], histograms[1, index])
            thresholds[feature] = lowest[index] + edge * bin_width[index]
    return gains, thresholds


@numba.njit(fastmath=True, error_model="numpy")
def _assign_bins(values: np.ndarray, bins: np.ndarray) -> tuple[float, float]:
    total = squares = np.float32(0)
    for index in range(len(values)):
        total += values[index]
        squares += values[index] * values[index]
    mean = total / len(values)
    deviation = np.sqrt(max(float(squares / len(values) - mean * mean), 1e-12))
    lowest, per_bin = np.float32(mean - SPREAD * deviation), np.float32(BINS / (2 * SPREAD * deviation))
    for index in range(len(values)):
        bins[index] = min(max(np.int32((values[index] - lowest) * per_bin), np.int32(0)), np.int32(BINS - 1))
    return float(lowest), 1 / float(per_bin)


@numba.njit(fastmath=True)
def _fill_histograms(first: np.ndarray, second: np.ndarray, weights: np.ndarray, histograms: np.ndarray) -> None:
    """Fill two features' (2, BINS) histograms. Scattered additions are the cost, and a joint histogram halves them."""
    for index in range(len(first)):
        first[index] = first[index] * BINS + second[index]
    joint = np.zeros(BINS * BINS, np.float32)
    for index in range(len(first)):
        joint[first[index]] += weights[index]
    histograms[:] = 0
    for row in range(BINS):
        row_sum = np.float32(0)
        for column in range(BINS):
            row_sum += joint[row * BINS + column]
            histograms[1, column] += joint[row * BINS + column]
        histograms[0, row] = row_sum


@numba.njit(fastmath=True, error_model="numpy")
def _find_best_edge(positive_histogram: np.ndarray, negative_histogram: np.ndarray) -> tuple[float, int]:
    positive_total, negative_total = positive_histogram.sum(), negative_histogram.sum()
    faces = negative_weight = best_gain = 0.0
    best_edge = 0
    for edge in range(1, BINS):
        faces += positive_histogram[edge - 1]
        negative_weight += negative_histogram[edge - 1]
        gain = _compute_branch_gain(faces, negative_weight) + _compute_branch_gain(
            positive_total - faces, negative_total - negative_weight
        )
        if gain > best_gain:
            best_gain, best_edge = gain, edge
    return best_gain, best_edge


@numba.njit(fastmath=True, error_model="numpy")
def _compute_branch_gain(faces: float, negative_weight: float) -> float:
    return (faces - negative_weight) ** 2 / (abs(faces + negative_weight) + 1e-6)
