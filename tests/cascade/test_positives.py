import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluonface.cascade.positives import (
    CROP_SIDE,
    TEMPLATE,
    augment_crops,
    compute_mean_face,
    fit_frontal_windows,
    load_wider_crops,
)
from gluonface.data.wider import read_wider


def make_landmarks(centre, edge, nose=0.5 + 0.52j):
    points = centre + edge * (np.insert(TEMPLATE, 2, nose) - (0.5 + 0.5j))
    return np.stack([points.real, points.imag], 1)[None]


@given(st.complex_numbers(max_magnitude=1000), st.floats(23, 500), st.floats(-0.5, 0.5))
def test_the_window_follows_the_landmarks(centre, side, roll):
    edge = side * np.exp(1j * roll)
    assert fit_frontal_windows(make_landmarks(centre, edge)) == [pytest.approx((centre, edge), abs=1e-6)]


@pytest.mark.parametrize(
    "points",
    [
        make_landmarks(0, 15),
        make_landmarks(0, 50j),
        make_landmarks(0, 50, nose=0.7 + 0.5j),
        make_landmarks(0, 0),
        make_landmarks(np.nan, 50),
    ],
    ids=["small", "lying", "turned", "collapsed", "unlabelled"],
)
def test_unusable_faces_are_left_out(points):
    assert fit_frontal_windows(points) == []


def test_jitter_stays_centred_and_mirrors_half():
    crop = np.zeros((1, CROP_SIDE, CROP_SIDE), np.uint8)
    crop[0, 28:36, 16:24] = 200
    patches = augment_crops(crop, 400, np.random.default_rng(0)).astype(float)
    x, y = (patches.sum(axis) @ (np.arange(24) + 0.5) / patches.sum((1, 2)) for axis in (1, 2))
    assert np.mean(x > 12) == pytest.approx(0.5, abs=0.1)
    assert (np.mean(abs(x - 12)), y.mean()) == pytest.approx((6, 12), abs=0.15)


def test_wider_faces_are_aligned(data_root):
    root = data_root / "widerface"
    face = compute_mean_face(np.array(load_wider_crops(root, read_wider(root, "train", allow_missing=True)[:40])))
    eyes, cheeks, bridge = face[14:18, [15, 16, 31, 32]], face[23:27, [15, 16, 31, 32]], face[14:18, 23:25]
    assert eyes.mean() + 15 < min(cheeks.mean(), bridge.mean())
