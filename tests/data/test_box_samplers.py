import numpy as np
import pytest

from gluonface.data.box_samplers import NEGATIVE_SCALE_JITTER, BoxSampler, HardNegatives


def test_boxes_are_drawn_near_their_own_size_and_else_the_nearest():
    spots = BoxSampler([np.float32([[0, 0, 10, 10]]), np.zeros((0, 4), np.float32), np.float32([[0, 0, 200, 200]])])
    rng = np.random.default_rng(0)
    drawn = [spots.draw(side, rng) for side in (1, 12, 100, 5000)]
    assert [(image, view.x, view.scale) for image, view in drawn] == [
        (0, 5, pytest.approx(0.1)),
        (0, 5, pytest.approx(1.2)),
        (2, 100, 0.5),
        (2, 100, 25),
    ]


def test_a_hard_negative_is_drawn_by_the_side_and_at_the_scale_that_it_was_found_with():
    nothing = np.zeros((0, 5), np.float32)
    hard_negatives = HardNegatives([np.float32([[0, 0, 100, 100, 0.2]]), nothing, np.float32([[10, 0, 50, 40, 1]])])
    rng = np.random.default_rng(0)
    for side, expected, scale in [(16, (0, 50, 50), 0.2), (50, (2, 30, 20), 1)] * 20:
        image, view = hard_negatives.draw(side, rng)
        assert (image, view.x, view.y) == expected
        assert scale / NEGATIVE_SCALE_JITTER <= view.scale <= scale * NEGATIVE_SCALE_JITTER
    assert hard_negatives.draw(100, rng) is None
    assert HardNegatives([nothing]).draw(20, rng) is None


def drawn_images(sides, side):
    spots = BoxSampler([np.float32([[0, 0, own, own]]) for own in sides])
    rng = np.random.default_rng(0)
    return {spots.draw(side, rng)[0] for _ in range(200)}


def test_a_small_face_is_not_made_from_a_large_one_while_there_are_small_ones():
    assert drawn_images([9, 10, 12, 16, 30, 40], 10) == {0, 1, 2, 3}


def test_a_set_of_portraits_gives_more_than_its_smallest_face_for_small_sides():
    assert drawn_images(range(200, 300), 10) == {0, 1, 2, 3, 4}
