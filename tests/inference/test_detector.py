"""FaceDetector with the shipped weights, on the compiled path."""

import json
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

from gluonface import FaceDetector, InputError
from gluonface.core.boxes import iou

FACE = np.array([180, 65, 272, 177])
"""In the portrait. Model-labelled."""


@pytest.fixture(scope="module")
def detector():
    return FaceDetector()


def assert_same(found, expected):
    assert [faces.to_list() for faces in found] == [faces.to_list() for faces in expected]


def assert_one_face(faces, box):
    assert len(faces) == 1 and iou(faces.boxes[0], np.array(box)) > 0.55


def test_the_portrait_has_one_face_with_ordered_landmarks(detector, portrait):
    faces = detector.detect(portrait)
    assert_one_face(faces, FACE)
    expected = [[204, 101], [247, 103], [224, 127], [202, 140], [245, 143]]
    assert np.abs(faces.landmarks[0] - expected).max() < 15


def test_the_same_face_however_the_picture_arrives(detector, portrait, tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(np.rot90(portrait)).save(tmp_path / "a.tif", exif=exif)
    images = [tmp_path / "a.tif", Image.fromarray(portrait).convert("RGBA"), portrait.astype(np.uint16) * 257]
    found = [*detector.detect_batch(images), detector.detect(portrait[..., ::-1], channel_order="bgr")]
    assert_same(found, [detector.detect(portrait)] * 4)
    assert_one_face(detector.detect(cv2.cvtColor(portrait, cv2.COLOR_RGB2GRAY)), FACE)


def test_a_batch_keeps_its_order_and_its_faceless_images(detector, portrait):
    images = [portrait[:1, :1], portrait, np.zeros((90, 90), np.uint8), portrait[:4], np.hstack([portrait] * 2)]
    assert [len(faces) for faces in detector.detect_batch(iter(images))] == [0, 1, 0, 0, 2]
    assert detector.detect_batch([]) == []
    for single in "a.jpg", portrait:
        with pytest.raises(InputError, match="use detect"):
            detector.detect_batch(single)


@pytest.mark.parametrize("height", [200, 480, 700, 1500, 4000])
def test_a_face_that_fills_the_frame_is_found_once(detector, portrait, height):
    scale = height / 128
    image = cv2.resize(portrait[56:184, 130:322], None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    assert_one_face(detector.detect(image), (FACE - [130, 56, 130, 56]) * scale)


@pytest.mark.parametrize("scale", [4, 8, 14])
def test_a_soft_enlargement_has_no_false_face(detector, portrait, scale):
    image = cv2.resize(portrait, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    assert_one_face(detector.detect(image), FACE * scale)


def test_a_crowd_of_12_pixel_faces_across_tiles(detector, portrait):
    person = cv2.resize(portrait[:284, 84:368], (37, 37), interpolation=cv2.INTER_AREA)
    faces = detector.detect(np.tile(person, (3, 100, 1)))
    people = (faces.boxes[:, :2] + faces.boxes[:, 2:]) // (2 * 37)
    assert len(np.unique(people, axis=0)) == len(faces) >= 0.95 * 300


def test_rotations_find_an_upside_down_face_once(portrait):
    faces = FaceDetector(rotations=True).detect(portrait[::-1, ::-1])
    assert_one_face(faces, 512 - FACE[[2, 3, 0, 1]])
    assert faces.landmarks[0, 0, 1] > faces.landmarks[0, 3, 1]


def test_threads_get_the_serial_results(detector, portrait):
    images = [portrait[: 200 + 13 * step, 5 * step :] for step in range(24)]
    with ThreadPoolExecutor(4) as pool:
        assert_same(pool.map(detector.detect, images), detector.detect_batch(images))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("method", "threads"), [("fork", 1), ("fork", 2), ("spawn", 1)])
def test_a_used_detector_can_be_sent_to_other_processes(portrait, method, threads):
    detector = FaceDetector(threshold=0.3, threads=threads)
    images = [portrait, portrait[:250]]
    expected = detector.detect_batch(images)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_same(pool.map_async(detector.detect, images).get(120), expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("threads", [1, 2])
def test_a_forked_child_can_use_its_parents_detector(portrait, threads):
    detector, image = FaceDetector(threads=threads), np.tile(portrait, (2, 2, 1))
    expected = detector.detect(image)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(detector.detect(image)), daemon=True).start()
    assert_same([results.get(timeout=120)], [expected])


def test_the_command_on_a_photo_loads_no_framework_and_no_video_library(detector, portrait, tmp_path):
    Image.fromarray(portrait).save(tmp_path / "a.jpg")
    command = [sys.executable, "-X", "importtime", "-m", "gluonface", "detect", tmp_path / "a.jpg"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(run.stdout)["faces"] == detector.detect(tmp_path / "a.jpg").to_list()
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "numpy" in loaded and not loaded & {"av", "mxnet", "tvm", "numba", "scipy", "matplotlib"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"threshold": 50}, "between 0 and 1"),
        ({"threshold": float("nan")}, "between 0 and 1"),
        ({"threads": 0}, "at least 1"),
        ({"backend": "onnx"}, "tvm, mxnet"),
        ({"model": "pyramidkey"}, "pyramidkey_mnetv2_025"),
        ({"model": "viola_jones", "backend": "mxnet"}, "cannot run"),
    ],
)
def test_bad_settings_name_the_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        FaceDetector(**settings)
