import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gluonface.cascade.features import WINDOW_SIZE, compute_feature_values, compute_integral_table, get_all_features

PATCHES = np.random.default_rng(0).integers(20, 100, (37, WINDOW_SIZE, WINDOW_SIZE), np.uint8)


def compute_values(patches, feature):
    values = np.empty(len(patches), np.float32)
    compute_feature_values(
        compute_integral_table(patches),
        get_all_features().entries[feature],
        get_all_features().factors[feature],
        values,
    )
    return values


def test_the_set_is_complete_and_inside_the_window():
    rectangles, weights = get_all_features().rectangles, get_all_features().weights
    assert len({row.tobytes() for row in rectangles}) == 162_336
    kinds = (weights[:, 1] == 2) & (weights[:, 2] == 0), weights[:, 1] == 3, weights[:, 2] == 2
    assert [kind.sum() for kind in kinds] == [2 * 43_200, 2 * 27_600, 20_736]
    assert rectangles.min() == 0 and (rectangles[..., :2] + rectangles[..., 2:]).max() == WINDOW_SIZE


@given(st.integers(0, 162_335))
def test_a_value_is_the_normalised_sum_of_weighted_rectangles(feature):
    total = sum(
        weight * PATCHES[:, y : y + height, x : x + width].sum((1, 2))
        for (x, y, width, height), weight in zip(
            get_all_features().rectangles[feature], get_all_features().weights[feature], strict=True
        )
    )
    expected = total / (22 * 22 * PATCHES[:, 1:-1, 1:-1].std((1, 2)))
    np.testing.assert_allclose(compute_values(PATCHES, feature), expected, atol=1e-5)


@given(st.integers(0, 162_335))
def test_brightness_and_contrast_do_not_change_a_value(feature):
    np.testing.assert_allclose(compute_values(2 * PATCHES + 30, feature), compute_values(PATCHES, feature), atol=1e-5)
