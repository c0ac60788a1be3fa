import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gluonface.inference.search import TILE_OVERLAP, TILE_SIDE, drop_surroundings, search, search_rotations, tile_spans
from tests.squares import SquareFinder, faces_at, scene


def in_order(boxes):
    return sorted(np.asarray(boxes).tolist())


def test_a_vga_frame_takes_one_pass():
    finder = SquareFinder()
    assert search(finder, scene(640, 480, (5, 5, 25, 30)), 0.5).boxes.tolist() == [[5, 5, 25, 30]]
    assert finder.shapes == [(480, 640)]


def test_a_face_that_fills_24_megapixels_is_found_once_beside_a_tiny_one():
    boxes = [[20, 20, 32, 32], [1280, 64, 4800, 3904]]
    finder = SquareFinder()
    assert in_order(search(finder, scene(6000, 4000, *boxes), 0.5).boxes) == boxes
    assert max(max(shape) for shape in finder.shapes) <= TILE_SIDE
    assert sum(height * width for height, width in finder.shapes) < 1.15 * 24e6


@pytest.mark.parametrize("side", [12, 240, 260, 470])
def test_faces_on_a_seam_are_found_once_and_whole(side):
    (_, end), (start, _) = tile_spans(3400)
    lefts = range(start - side - 12, end + 12, (side + 280) // 7)
    boxes = [[left, 8 + row * (side + 16), left + side, 8 + row * (side + 16) + side] for row, left in enumerate(lefts)]
    found = search(SquareFinder(), scene(3400, boxes[-1][3] + 8, *boxes), 0.5)
    np.testing.assert_allclose(in_order(found.boxes), boxes, atol=0 if side <= 240 else 8)


def test_a_large_face_on_the_seam_of_a_low_panorama():
    box = [1504, 40, 1840, 376]
    assert search(SquareFinder(), scene(3400, 400, box), 0.5).boxes.tolist() == [box]


def test_a_face_keeps_the_landmarks_of_the_finer_pass_even_if_the_coarser_scores_higher():
    class Finder(SquareFinder):
        def find(self, image, threshold):
            self.score = 0.7 if len(image) == 600 else 0.9
            return super().find(image, threshold)

    assert search(Finder(), scene(600, 600, (3, 3, 333, 333)), 0.5).boxes.tolist() == [[3, 3, 333, 333]]


def test_a_huge_box_counts_only_if_the_shrunk_pass_finds_it():
    class Finder:
        def find(self, image, threshold):
            return faces_at([[0, 0, 700, 700], [800, 0, 1300, 500]], [0.9, 0.8]).select(np.full(2, len(image) == 800))

    assert search(Finder(), scene(1400, 800), 0.5).boxes.tolist() == [[800, 0, 1300, 500]]


def test_a_crowd_of_12_pixel_faces():
    boxes = [[x, y, x + 12, y + 12] for x in range(0, 3380, 61) for y in range(0, 3380, 63)]
    assert in_order(search(SquareFinder(), scene(3400, 3400, *boxes), 0.5).boxes) == boxes


@given(st.integers(1, 100_000))
def test_tiles_cover_a_side_with_aligned_overlaps(length):
    spans = tile_spans(length)
    assert spans[0][0] == 0 and spans[-1][1] == length
    assert all(start % TILE_OVERLAP == 0 and 0 < end - start <= TILE_SIDE for start, end in spans)
    assert all(end - start == TILE_OVERLAP for (_, end), (start, _) in itertools.pairwise(spans))


@pytest.mark.parametrize("size", [(1, 1), (5000, 3), (2, 700)])
def test_specks_and_strips_are_empty(size):
    finder = SquareFinder()
    assert len(search_rotations(finder, scene(*size), 0.5)) == 0
    assert finder.shapes == []


def test_a_part_of_a_better_face_is_dropped_but_a_neighbour_is_not():
    class Finder:
        def find(self, image, threshold):
            boxes = [[150, 150, 180, 180], [0, 0, 300, 300], [100, 100, 130, 130], [270, 0, 299, 30]]
            return faces_at(boxes, [0.9, 0.8, 0.6, 0.55])

    np.testing.assert_allclose(search(Finder(), scene(400, 400), 0.5).scores, [0.9, 0.8, 0.55])


@pytest.mark.parametrize(("scores", "kept"), [([0.9, 0.5], 1), ([0.9, 0.7], 2), ([0.6, 0.3], 2)])
def test_only_a_doubtful_box_around_a_clear_face_is_dropped(scores, kept):
    faces = drop_surroundings(faces_at([[100, 100, 150, 150], [0, 0, 300, 300]], scores))
    assert faces.scores.tolist() == pytest.approx(scores[:kept])


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotations_find_a_turned_face_and_keep_its_landmark_order(turns):
    image, expected = scene(120, 90, (10, 20, 50, 70)), faces_at([10, 20, 50, 70])
    for _ in range(turns):
        image, expected = np.ascontiguousarray(np.rot90(image, -1)), expected.turned(len(image))
    assert len(search(SquareFinder(), image, 0.5)) == 0
    found = search_rotations(SquareFinder(), image, 0.5)
    np.testing.assert_array_equal(found.boxes, expected.boxes)
    np.testing.assert_allclose(found.landmarks, expected.landmarks, atol=1e-4)
