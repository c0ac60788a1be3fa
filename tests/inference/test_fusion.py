import numpy as np
import pytest

from gluonface.core.faces import Faces
from gluonface.inference.fusion import fuse_passes
from tests.squares import faces_at, random_boxes

BOX = (0, 0, 40, 40)


def test_score_is_the_mean_and_a_pass_without_the_face_counts_as_zero():
    fused = fuse_passes([faces_at(BOX, [0.9]), faces_at(BOX, [0.6]), Faces.empty()], [1, 1, 1])
    assert fused.scores == pytest.approx([0.5])


def test_a_pass_contributes_only_its_best_score():
    assert fuse_passes([faces_at([BOX, BOX], [0.8, 0.6]), Faces.empty()], [1, 1]).scores == pytest.approx([0.4])


@pytest.mark.parametrize(("scale", "weight"), [(0.15, 0.25), (0.6, 1), (1.6, 1), (3.2, 0.5)])
def test_pass_weight_depends_on_the_face_height_in_that_pass(scale, weight):
    fused = fuse_passes([faces_at(BOX, [0.8]), Faces.empty()], [1, scale])
    assert fused.scores == pytest.approx([0.8 / (1 + weight)])


def test_boxes_and_landmarks_are_score_weighted_means():
    fused = fuse_passes([faces_at(BOX, [0.75]), faces_at((4, 0, 44, 40), [0.25])], [1, 1])
    expected = faces_at((1, 0, 41, 40))
    np.testing.assert_allclose(fused.boxes, expected.boxes)
    np.testing.assert_allclose(fused.landmarks, expected.landmarks, atol=1e-5)


def test_a_detection_between_two_faces_joins_only_the_one_it_overlaps_most():
    neighbours = faces_at([BOX, (20, 0, 60, 40)], [0.9, 0.8])
    fused = fuse_passes([neighbours, faces_at((12, 0, 52, 40), [0.6])], [1, 1])
    assert fused.scores == pytest.approx([0.7, 0.45])
    np.testing.assert_allclose(fused.boxes[1], BOX)


def test_boxes_without_area_or_score_are_removed():
    assert len(fuse_passes([faces_at([(5, 5, 5, 30), BOX], [0.9, 0])], [1])) == 0


def test_thousands_of_boxes_give_finite_sorted_results():
    random = np.random.default_rng(0)
    passes = [faces_at(random_boxes(random, 1000), random.uniform(0.02, 1, 1000)) for _ in range(4)]
    fused = fuse_passes(passes, [0.5, 1, 1, 2])
    assert 0 < len(fused) < 4000
    assert np.isfinite(fused.boxes).all()
    assert (np.diff(fused.scores) <= 0).all()
