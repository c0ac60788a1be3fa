from pathlib import Path

import numpy as np
import pytest

from gluonface.data.sample import Sample
from gluonface.inference.interfaces import HeadOutput
from gluonface.inference.network import NetworkFinder
from gluonface.training.calibration import calibrate


def face_named(name):
    return Sample(Path(name), np.float32([[32, 32, 96, 96]]), np.full((1, 5, 2), np.nan), np.array([False]))


class OneFace:
    """Finds a 64-pixel face at the cell in row 4 and column 4 of stride 16, where the gate gives `gate_score`."""

    def __init__(self, gate_score):
        self.gate_score = gate_score

    def run(self, image, gate_threshold):
        values = np.zeros((1, 3, 15), np.float32)
        values[..., 0] = 1, -9, -9
        passing = int(self.gate_score >= gate_threshold)
        return HeadOutput(np.int32([[16, 4, 4]])[:passing], values[:passing])


@pytest.mark.parametrize(("gate_score", "threshold"), [(0.9, 0.3), (0.16, 0.15), (0.075, 0.07), (0.01, 0)])
def test_the_gate_is_as_high_as_the_faces_allow(gate_score, threshold):
    finder = calibrate(
        NetworkFinder(OneFace(gate_score), 0, 0.5), [face_named("face")], lambda _: np.zeros((128, 128, 3), np.uint8)
    )
    assert (finder.gate_threshold, finder.default_threshold) == (threshold, 0.73)


class GateByBrightness:
    """`OneFace`, with the image's grey level as the gate's score in percent."""

    def run(self, image, gate_threshold):
        return OneFace(image[0, 0, 0] / 100).run(image, gate_threshold)


@pytest.mark.parametrize(("faint_faces", "threshold"), [(1, 0.3), (2, 0.1)])
def test_the_gate_may_lose_one_face_in_a_thousand_but_not_two(faint_faces, threshold):
    samples = [face_named("11")] * faint_faces + [face_named("90")] * (1000 - faint_faces)
    finder = calibrate(
        NetworkFinder(GateByBrightness(), 0, 0.5),
        samples,
        lambda sample: np.full((128, 128, 3), int(sample.path.name), np.uint8),
    )
    assert finder.gate_threshold == threshold
