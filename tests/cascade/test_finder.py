import numpy as np
import pytest

from gluonface import FaceDetector
from gluonface.cascade.merging import merge_windows
from gluonface.cascade.scanner import Windows
from gluonface.core.errors import InputError


def assert_one_face_at_the_portraits(faces):
    assert len(faces) == 1
    np.testing.assert_allclose(faces.boxes[0].reshape(2, 2).mean(0), [225, 120], atol=15)
    assert 80 < faces.boxes[0, 2] - faces.boxes[0, 0] < 150
    assert faces.scores[0] > 0.7
    assert faces.landmarks.shape == (1, 5, 2) and np.isnan(faces.landmarks).all()


def test_the_shipped_cascade_finds_the_face(portrait):
    assert_one_face_at_the_portraits(FaceDetector("viola_jones").detect(portrait))


def test_opencvs_cascade_finds_the_face(portrait, opencv_directory):
    assert_one_face_at_the_portraits(
        FaceDetector(opencv_directory / "haarcascade_frontalface_default.xml").detect(portrait)
    )


@pytest.mark.parametrize("shape", [(100, 100), (23, 500), (500, 9)])
def test_flat_and_narrow_images_have_no_faces(shape):
    faces = FaceDetector("viola_jones", threshold=0).detect(np.full(shape, 128, np.uint8))
    assert faces.boxes.shape == (0, 4)


def test_a_missing_file_is_named():
    with pytest.raises(InputError, match=r"absent\.xml: there is no such"):
        FaceDetector("absent.xml")


def test_each_group_of_windows_becomes_its_weighted_mean():
    boxes = np.array([[100, 100, 124, 124], [0, 0, 24, 24], [4, 0, 28, 24]], np.float32)
    faces = merge_windows(Windows(boxes, np.array([1, 0, 2], np.float32)))
    assert faces.boxes.tolist() == [[3, 0, 27, 24], [100, 100, 124, 124]]
    assert 1 > faces.scores[0] > faces.scores[1] > 0
