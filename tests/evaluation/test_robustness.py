import itertools

import numpy as np
import pytest
from PIL import Image

from gluonface import FaceDetector
from gluonface.core.faces import Faces
from gluonface.data.holdout import is_held_out
from gluonface.data.mask_sets import MASK_SETS
from gluonface.evaluation.recall import mark_detected
from gluonface.evaluation.robustness import has_accurate_landmarks, measure_masks, measure_noise, measure_roll
from tests.squares import faces_at


def detect_nothing(image):
    return Faces.empty()


def test_a_detection_matches_at_most_one_face():
    boxes = np.float32([[0, 0, 100, 100], [0, 10, 100, 110], [0, 0, 100, 250]])
    assert mark_detected(faces_at(boxes[1]), boxes).tolist() == [False, True, False]
    assert mark_detected(faces_at(boxes[0]), boxes[2:]).tolist() == [False]
    assert mark_detected(faces_at(boxes[0]), boxes[2:], min_iou=0.3).tolist() == [True]


@pytest.mark.parametrize(("offset", "expected"), [(7.9, True), (8.1, False), (np.nan, False)])
def test_landmark_tolerance_is_a_fifth_of_the_eye_span(offset, expected):
    face = faces_at([0, 0, 100, 100])  # the eye span is 40 pixels
    assert has_accurate_landmarks(face.moved(shift=(0, offset)), face.landmarks[0]) is expected


def test_masks_are_measured_on_held_out_images_only(tmp_path):
    held_out_count = 0
    for name, index in itertools.product(MASK_SETS, range(30)):
        image_path = tmp_path / name / "images" / f"{index}.png"
        label_path = tmp_path / name / "labels" / f"{index}.txt"
        for path in (image_path, label_path):
            path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (100, 100)).save(image_path)
        label_path.write_text("0 0.2 0.2 0.2 0.2\n0 0.7 0.7 0.2 0.2\n")
        held_out_count += is_held_out(image_path)
    results = measure_masks(tmp_path, [lambda _: faces_at([10, 10, 30, 30]), detect_nothing])
    assert results["masked"] == [(0.5, held_out_count, 2 * held_out_count), (0, 0, 2 * held_out_count)]
    assert results["masked/mafa"][0].found == held_out_count / len(MASK_SETS)


def test_roll_is_reproducible_and_upright_landmarks_are_accurate(data_root):
    detect = FaceDetector().detect
    results = measure_roll(data_root / "aflw2000", [detect, detect_nothing], 8, seed=1)
    assert results["upright"][0].recall > 0.5
    assert results["rolled"][1] == (0, 0, results["upright"][0].faces)
    assert measure_roll(data_root / "aflw2000", [detect], 8, seed=1)["rolled"] == results["rolled"][:1]


def test_noise_counts_only_faces_found_in_the_clean_image(data_root):
    results = measure_noise(data_root / "widerface", [FaceDetector().detect, detect_nothing], 4, seed=0)
    assert results["grain"][0].faces == results["stripes"][0].faces == results["large"][0].found > 0
    assert results["grain"][1] == (None, 0, 0)
