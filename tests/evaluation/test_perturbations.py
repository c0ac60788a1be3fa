import cv2
import numpy as np
import pytest

from gluonface.evaluation.perturbations import add_grain, add_stripes, set_roll

GREY_IMAGE = np.full((200, 300, 3), 100, np.uint8)


def test_grain_has_the_stated_standard_deviation_in_luminance():
    noisy = add_grain(GREY_IMAGE, np.random.default_rng(0))
    assert (noisy.mean(), noisy.mean(axis=2).std()) == pytest.approx((100, 25), abs=0.3)


def test_stripes_have_the_stated_amplitude():
    striped = add_stripes(GREY_IMAGE, np.random.default_rng(0))
    assert (striped.min(), striped.max()) == (80, 120)


@pytest.mark.parametrize("degrees", [-60, 0, 60])
def test_roll_sets_the_eye_line_and_moves_landmarks_with_the_pixels(degrees):
    landmarks = np.float32([[120, 70], [170, 80], [145, 100], [120, 120], [160, 130]])
    image = np.zeros_like(GREY_IMAGE)
    for index, point in enumerate(landmarks.astype(int).tolist()):
        cv2.circle(image, point, 3, (50 * (index + 1), 0, 0), -1)
    rotated, points = set_roll(image, landmarks, degrees)
    delta_x, delta_y = points[1] - points[0]
    assert np.degrees(np.arctan2(delta_y, delta_x)) == pytest.approx(degrees, abs=0.01)
    assert [rotated[y, x, 0] for x, y in np.rint(points).astype(int)] == [50, 100, 150, 200, 250]
