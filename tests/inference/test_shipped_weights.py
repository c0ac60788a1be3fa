from functools import partial

import cv2
import numpy as np
import pytest

from gluonface.core.boxes import iou
from gluonface.core.model_file import ModelFile, shipped_models
from gluonface.evaluation.wider import evaluate_wider
from gluonface.inference.finders import network_finder
from gluonface.inference.protocols import run_protocol

FACE = np.array([83, 58, 175, 175])
"""In the portrait from x = 95 on, about 104 pixels a side. Model-labelled."""
SAMPLE_IMAGE_COUNT = 101
SAMPLE_AP = {
    "pyramidkey_mnetv2_025": {"easy": 86.54, "medium": 82.44, "hard": 75.40},
    "pyramidkey_mnetv2_100": {"easy": 91.27, "medium": 88.17, "hard": 83.16},
    "pyramidkey_nano": {"easy": 80.26, "medium": 75.13, "hard": 66.60},
}
"""Measured on the WIDER FACE validation images of the sample data. New weights need new values."""


@pytest.fixture(scope="module", params=shipped_models())
def finder(request):
    return network_finder(ModelFile.load(request.param), "tvm")


@pytest.mark.parametrize("stride", [4, 8, 16, 32, 64, 128])
def test_each_level_passes_and_scores_a_face_of_its_size(finder, portrait, stride):
    scale = 4.5 * stride / 104
    image = cv2.resize(portrait[:260, 95:355], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    cells, values = finder.backend.run(image, finder.gate_threshold)
    assert (1 / (1 + np.exp(-values[cells[:, 0] == stride, :, 0])) > finder.default_threshold).any()
    (box,) = finder.find(image, finder.default_threshold).boxes
    assert iou(box, FACE * scale) > 0.6


@pytest.mark.parametrize("name", shipped_models())
def test_average_precision_on_the_sample_data(name, data_root):
    image_count = len(list((data_root / "widerface" / "WIDER_val").rglob("*.jpg")))
    if image_count != SAMPLE_IMAGE_COUNT:
        pytest.skip(f"the expected AP is for the {SAMPLE_IMAGE_COUNT} sample images, and {data_root} has {image_count}")
    predict = partial(run_protocol, network_finder(ModelFile.load(name)), protocol="original")
    result = evaluate_wider(data_root / "widerface", predict, allow_missing=True)
    assert result.average_precision == pytest.approx(SAMPLE_AP[name], abs=0.5)
