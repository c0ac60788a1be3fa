import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from gluonface.core.boxes import intersection, iou
from gluonface.core.pairs import BOXES_AT_ONCE, overlapping_pairs, touching_pairs
from tests.squares import random_boxes


def listed(pairs):
    return sorted(np.column_stack(pairs).tolist())


@given(st.integers(0, 99), st.integers(0, 400), st.integers(0, 400))
def test_touching_pairs_are_those_of_a_full_comparison(seed, count_a, count_b):
    random = np.random.default_rng(seed)
    a, b = random_boxes(random, count_a).round(), random_boxes(random, count_b).round()
    assert listed(touching_pairs(a, b)) == np.argwhere(intersection(a[:, None], b) > 0).tolist()


@given(
    st.integers(0, 99),
    st.integers(0, 400),
    st.integers(0, 400),
    st.sampled_from([0.05, 0.3, 0.4, 0.5, 0.9]),
    st.sampled_from([0.02, 1, 300]),
    st.sampled_from([1, 30]),
)
@example(0, 2 * BOXES_AT_ONCE + 1, 100, 0.4, 1, 1)
def test_overlapping_pairs_are_those_of_a_full_comparison(seed, count_a, count_b, min_iou, scale, stretch):
    random = np.random.default_rng(seed)
    factors = np.float32([scale * stretch, scale] * 2)
    a, b = ((random_boxes(random, count, 60) / 4).round() * factors for count in (count_a, count_b))  # some are flat
    pairs = overlapping_pairs(a, b, min_iou)
    assert listed(pairs) == np.argwhere(iou(a[:, None], b) > min_iou).tolist()
    assert (np.diff(pairs[0]) >= 0).all()
