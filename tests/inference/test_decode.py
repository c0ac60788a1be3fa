import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluonface.core.anchors import cell_anchors, encode_boxes, encode_landmarks, pyramid_cells
from gluonface.inference.decode import decode
from gluonface.inference.interfaces import HeadOutput
from tests.squares import faces_at, random_boxes


def predicting(faces, spread=7):
    """A head output in which every `spread`-th anchor predicts one of these faces."""
    cells = pyramid_cells(128, 128, (4, 8))
    values = np.full((len(cells) * 3, 15), -200, np.float32)
    rows = np.arange(len(faces)) * spread
    anchors = cell_anchors(cells)[rows]
    logits = np.log(faces.scores / (1 - faces.scores))
    values[rows] = np.c_[logits, encode_boxes(faces.boxes, anchors), encode_landmarks(faces.landmarks, anchors)]
    return HeadOutput(cells, values.reshape(-1, 3, 15))


@pytest.mark.filterwarnings("error")
def test_faces_come_once_best_first_and_inside_the_image():
    boxes = [[11, 11, 31, 31], [11, 11, 31, 31], [90, -5, 110, 20], [50, 50, 60, 60], [120, 50, 140, 70]]
    predicted = faces_at(boxes, [0.6, 0.7, 0.9, 0.4, 0.95])
    faces = decode(predicting(predicted), 100, 80, 0.5)
    np.testing.assert_allclose(faces.boxes, [[90, 0, 100, 20], [11, 11, 31, 31]], atol=1e-3)
    np.testing.assert_allclose(faces.scores, [0.9, 0.7], atol=1e-5)
    np.testing.assert_allclose(faces.landmarks, predicted.landmarks[[2, 1]], atol=1e-3)
    assert faces.boxes.dtype == faces.scores.dtype == faces.landmarks.dtype == np.float32


def test_a_face_moves_toward_its_duplicates_by_their_score_and_overlap():
    best, duplicate, faint, neighbour = [10, 10, 40, 30], [20, 10, 50, 30], [8, 10, 38, 30], [10, 20, 40, 40]
    faces = decode(predicting(faces_at([best, duplicate, faint, neighbour], [0.8, 0.4, 0.19, 0.45])), 100, 80, 0.5)
    own_weight, weight = (0.8 - 0.2) * (1 - 0.4), (0.4 - 0.2) * (0.5 - 0.4)
    expected = faces_at(best, [0.8]).moved(shift=(10 * weight / (own_weight + weight), 0))
    np.testing.assert_allclose(faces.boxes, expected.boxes, atol=1e-3)
    np.testing.assert_allclose(faces.landmarks, expected.landmarks, atol=1e-3)
    np.testing.assert_allclose(faces.scores, expected.scores, atol=1e-5)


def test_a_faint_face_is_not_drawn_toward_the_duplicates_of_a_clear_neighbour():
    clear, between, faint = [10, 10, 30, 30], [15, 10, 35, 30], [20, 10, 40, 30]
    faces = decode(predicting(faces_at([faint, between, clear], [0.1, 0.8, 0.9])), 100, 80, 0.05)
    assert 10.5 < faces.boxes[0, 0] < 12.5
    np.testing.assert_allclose(faces.boxes[1], faint, atol=1e-3)


@given(st.integers(0, 99), st.floats(0.05, 0.9))
def test_the_threshold_picks_faces_and_moves_none(seed, threshold):
    random = np.random.default_rng(seed)
    output = predicting(faces_at(random_boxes(random, 400, 100) + 50, random.uniform(0.01, 0.99, 400)))
    some, every = decode(output, 100, 80, threshold), decode(output, 100, 80, 0)
    assert len(some) == (every.scores >= threshold).sum()
    np.testing.assert_allclose(some.boxes, every.boxes[: len(some)], atol=1e-4)
    np.testing.assert_allclose(some.landmarks, every.landmarks[: len(some)], atol=1e-4)
    assert (every.boxes >= 0).all() and (every.boxes <= [100, 80, 100, 80]).all()


def test_a_face_half_hidden_behind_another_stays():
    predicted = faces_at([[10, 10, 30, 30], [19.5, 10, 39.5, 30]], [0.9, 0.7])  # IoU 0.36
    np.testing.assert_allclose(decode(predicting(predicted), 100, 80, 0.5).boxes, predicted.boxes, atol=1e-3)


def test_there_is_no_cap_on_the_number_of_faces():
    corners = np.indices((50, 50)).reshape(2, -1).T * 12
    assert len(decode(predicting(faces_at(np.c_[corners, corners + 10]), spread=1), 600, 600, 0.5)) == 2500


def test_no_cells_or_no_visible_box_is_an_empty_result():
    nothing = HeadOutput(np.zeros((0, 3), np.int32), np.zeros((0, 3, 15), np.float32))
    for output in (nothing, predicting(faces_at([20, 20, 40, 40]))):
        faces = decode(output, 9, 9, 0.5)
        assert (faces.boxes.shape, faces.scores.shape, faces.landmarks.shape) == ((0, 4), (0,), (0, 5, 2))


def test_a_limit_on_candidates_keeps_the_best():
    predicted = faces_at([[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]], [0.6, 0.9, 0.7])
    np.testing.assert_allclose(decode(predicting(predicted), 100, 80, 0.5, 2).scores, [0.9, 0.7], atol=1e-5)
