import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gluonface.data.degradation import degrade_image


@settings(max_examples=60, deadline=None, derandomize=True)
@given(height=st.integers(1, 40), width=st.integers(1, 40), face_size=st.floats(4, 900), seed=st.integers(0, 999))
def test_the_result_has_the_same_shape_and_depends_only_on_the_seed(height, width, face_size, seed):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    original = image.copy()
    first, second = (degrade_image(image, face_size, np.random.default_rng(seed)) for _ in range(2))
    assert (first.shape, first.dtype) == (image.shape, np.uint8)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(image, original)


def test_small_faces_are_degraded_less(portrait):
    image = np.ascontiguousarray(portrait[50:180, 160:290])

    def measure_change(face_size):
        results = [degrade_image(image, face_size, np.random.default_rng(seed)) for seed in range(40)]
        return np.abs(np.array(results, float) - image).mean()

    assert 0 < 3 * measure_change(8) < measure_change(100)
