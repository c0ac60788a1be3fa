"""The positions in one data set that a mosaic's tile can be centred on."""

from bisect import bisect
from itertools import accumulate

import numpy as np

from gluonface.core.boxes import area
from gluonface.data.box_samplers import BoxSampler, HardNegatives
from gluonface.data.crop import View
from gluonface.data.data_sets import DataSet
from gluonface.data.sample import Sample

MIN_BOX_SIDE = 4


def select_faces(sample: Sample) -> np.ndarray:
    """The (N, 4) face boxes that are not ignored and have sides of at least `MIN_BOX_SIDE`."""
    return sample.boxes[~sample.ignored & (sample.boxes[:, 2:] - sample.boxes[:, :2] >= MIN_BOX_SIDE).all(1)]


class TileSource:
    """Samples the faces, hard negatives and images of a data set.

    Attributes:
        mined_negatives: The hard negatives of the last mining pass, if any.
    """

    def __init__(self, data_set: DataSet) -> None:
        self.config = data_set.config
        self.samples = data_set.samples
        weights = [sample.weight for sample in self.samples]
        self.faces = BoxSampler([select_faces(sample) for sample in self.samples], weights)
        self.mined_negatives: HardNegatives | None = None
        negatives = [sample.hard_negatives[area(sample.hard_negatives) >= MIN_BOX_SIDE**2] for sample in self.samples]
        self._labelled_negatives = BoxSampler(negatives, weights)
        self._cumulative_weights = list(accumulate(weights))

    def draw_image_index(self, rng: np.random.Generator) -> int:
        return bisect(self._cumulative_weights, rng.random() * self._cumulative_weights[-1], hi=len(self.samples) - 1)

    def draw_hard_negative(self, side: float, rng: np.random.Generator) -> tuple[int, View] | None:
        """An image index and a view of a mined or a labelled hard negative of about `side` pixels, or None."""
        mined = self.mined_negatives.draw(side, rng) if self.mined_negatives else None
        if not self._labelled_negatives or (mined and rng.random() < 0.5):
            return mined
        return self._labelled_negatives.draw(side, rng)
