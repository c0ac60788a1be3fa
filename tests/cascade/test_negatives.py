from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from gluonface.cascade.model import Cascade
from gluonface.cascade.negatives import is_background, make_background_sample, mine_negatives


@pytest.mark.parametrize("seed", range(4))
def test_mining_excludes_labelled_regions_however_the_image_is_mirrored(seed, tmp_path):
    image = np.random.default_rng(0).integers(0, 120, (60, 300), np.uint8)
    image[:, :100] += 135
    Image.fromarray(image).save(tmp_path / "scene.png")
    region = {"boxes": np.array([[0, 0, 100, 60]], np.float32), "ignored": np.array([True])}
    sample = replace(make_background_sample(tmp_path / "scene.png"), **region)
    mined = mine_negatives(Cascade.create_empty(24), [sample], 200, 1e-6, np.random.default_rng(seed))
    assert mined.patches.shape == (200, 24, 24)
    assert (mined.patches > 127).mean((1, 2)).max() < 0.35
    assert 0.4 < mined.rate < 0.8


def test_a_small_part_of_a_face_is_background_but_a_near_miss_is_not(tmp_path):
    sample = replace(
        make_background_sample(tmp_path), boxes=np.array([[0, 0, 100, 100]], np.float32), ignored=np.array([False])
    )
    windows = np.array([[20, 20, 44, 44], [30, 30, 130, 130], [90, 0, 190, 100]], np.float32)
    assert is_background(windows, sample).tolist() == [True, False, True]
