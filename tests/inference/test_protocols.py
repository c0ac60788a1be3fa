import numpy as np
import pytest

from gluonface import InputError
from gluonface.inference.protocols import PROTOCOLS, run_protocol
from tests.squares import SquareFinder, faces_at, scene

BOX = (100, 40, 160, 120)
PASSES = {
    "original": [(200, 1280)],
    "vga": [(100, 640)],
    "paper": [(100, 640), (140, 896), (200, 1280), (280, 1792), (400, 2560)] * 2,
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_faint_face_comes_back_once_in_the_pixels_of_the_file(protocol):
    finder = SquareFinder(score=0.03)
    faces = run_protocol(finder, scene(1280, 200, BOX), protocol)
    assert finder.shapes == PASSES[protocol]
    np.testing.assert_allclose(faces.boxes, [BOX], atol=0.5)
    np.testing.assert_allclose(faces.landmarks, faces_at(BOX).landmarks, atol=0.5)
    assert len(run_protocol(finder, scene(30, 30), protocol)) == 0


def test_vga_never_enlarges():
    finder = SquareFinder()
    run_protocol(finder, scene(300, 200), "vga")
    assert finder.shapes == [(200, 300)]


def test_paper_drops_boxes_under_five_pixels():
    class Finder:
        def find(self, image, threshold):
            return faces_at(np.array([[48, 10, 52, 14.9], [48, 50, 52, 55.1]]) * len(image) / 100)

    np.testing.assert_allclose(run_protocol(Finder(), scene(100, 100), "paper").boxes, [[48, 50, 52, 55.1]], atol=1e-4)


def test_paper_ranks_a_consistent_detection_above_a_higher_score_in_one_scale():
    class Finder:
        def find(self, image, threshold):
            faces = faces_at(np.array([[35, 0, 65, 30], [35, 50, 65, 80]]) * len(image) / 100, [0.5, 0.9])
            return faces if len(image) == 200 else faces.select(slice(1))

    faces = run_protocol(Finder(), scene(100, 100), "paper")
    np.testing.assert_allclose(faces.boxes[:, 1], [0, 50], atol=1e-4)
    assert faces.scores[0] == pytest.approx(0.5)


def test_an_unknown_protocol_lists_the_known_ones():
    with pytest.raises(InputError, match="original, vga, paper"):
        run_protocol(SquareFinder(), scene(9, 9), "best")
