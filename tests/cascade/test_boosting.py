import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluonface.cascade.boosting import MAX_WEIGHT, compute_boosting_weights, compute_branches, select_best_stump
from gluonface.cascade.features import WINDOW_SIZE, compute_integral_table, get_all_features
from gluonface.cascade.stump_search import search_stumps

FACE_COUNT, PATCH_COUNT = 150, 403


@pytest.fixture(scope="module")
def table():
    """Noise, in which the faces have a dark band above a bright one."""
    patches = np.random.default_rng(0).integers(60, 190, (PATCH_COUNT, WINDOW_SIZE, WINDOW_SIZE), np.uint8)
    patches[:FACE_COUNT, 6:10, 4:20] -= 20
    patches[:FACE_COUNT, 10:14, 4:20] += 20
    return compute_integral_table(patches)


def compute_gain(branches, weights):
    signed = np.where(np.arange(PATCH_COUNT) < FACE_COUNT, weights, -weights)
    return np.sum(np.bincount(branches, signed, 2) ** 2 / (np.bincount(branches, weights, 2) + 1e-6))


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1), st.integers(1, 5))
def test_the_search_reports_true_gains_near_the_best_that_sorting_finds(table, seed, count):
    rng, features = np.random.default_rng(seed), get_all_features()
    chosen, weights = rng.choice(162_336, count), compute_boosting_weights(rng.normal(size=PATCH_COUNT), FACE_COUNT)
    gains, thresholds = search_stumps(table, FACE_COUNT, weights, features.entries[chosen], features.factors[chosen])
    for feature, gain, threshold in zip(chosen, gains, thresholds, strict=True):
        assert gain == pytest.approx(compute_gain(compute_branches(table, feature, threshold), weights), abs=1e-4)
        values = features.factors[feature] @ table[features.entries[feature]]
        assert gain > max(compute_gain((values >= value).astype(int), weights) for value in values) - 0.06


@pytest.mark.parametrize(("feature_share", "round_patches"), [(1, PATCH_COUNT), (0.2, 100)])
def test_a_round_finds_the_planted_feature(table, feature_share, round_patches):
    weights = compute_boosting_weights(np.zeros(PATCH_COUNT), FACE_COUNT)
    stump = select_best_stump(table, FACE_COUNT, weights, feature_share, round_patches, np.random.default_rng(0))
    assert np.mean((stump.compute_votes(table) > 0) == (np.arange(PATCH_COUNT) < FACE_COUNT)) > 0.98
    x, y, width, height = get_all_features().rectangles[stump.feature, 0]
    assert x < 12 < x + width and y < 10 < y + height


def test_misclassified_patches_get_more_weight_and_each_class_gets_half():
    weights = compute_boosting_weights(np.array([1.0, -1, 1, -1, -1]), 2)
    assert weights[1] / weights[0] == pytest.approx(np.e**2) == weights[2] / weights[3]
    assert weights[:2].sum() == pytest.approx(0.5) == weights[2:].sum()


def test_an_outlier_cannot_take_all_the_weight():
    sums = np.zeros(2000)
    sums[0] = -8
    weights = compute_boosting_weights(sums, 1000)
    assert weights[0] / weights[1] == pytest.approx(MAX_WEIGHT * (np.exp(8) + 999) / 1000)
