"""Samplers of the boxes that a crop is centred on: labelled boxes, and mined hard negatives."""

import math
from collections.abc import Sequence

import numpy as np

from gluonface.core.boxes import area
from gluonface.data.crop import View

MIN_SCALE, MAX_SCALE = 0.55, 1.6
"""A large face that is shrunk further is crisper than the small faces of real photos."""
MIN_CANDIDATE_FRACTION = 0.05
"""The minimum fraction of the boxes to draw from. If fewer suit a side, the next larger ones are added."""
MIN_LARGE_CANDIDATE_FRACTION = 0.01
"""Where even the largest boxes are fewer than this fraction, the next smaller ones are enlarged too."""
CROWD_DISCOUNT = 0.25
NEGATIVE_SIDE_RATIO = 1.4
"""The maximum ratio between a hard negative's side, as it was detected, and the requested side."""
NEGATIVE_SCALE_JITTER = 1.13


class BoxSampler:
    """Boxes in the training images, drawn by size. A crowd's boxes count for less each than a portrait's."""

    def __init__(self, boxes_by_image: Sequence[np.ndarray], image_weights: Sequence[float] | float = 1) -> None:
        counts = np.array([len(boxes) for boxes in boxes_by_image])
        boxes = np.concatenate(boxes_by_image)
        order = np.argsort(area(boxes), kind="stable")
        self._images = np.repeat(np.arange(len(counts)), counts)[order]
        self._centres = (boxes[order, :2] + boxes[order, 2:]) / 2
        self._sides = np.sqrt(area(boxes[order]), dtype=float)  # or each search would convert them all
        box_weights = np.maximum(counts, 1) ** -CROWD_DISCOUNT * image_weights
        self._cumulative = np.concatenate([[0], np.cumsum(box_weights[self._images])])

    def __len__(self) -> int:
        return len(self._sides)

    def draw(self, side: float, rng: np.random.Generator) -> tuple[int, View]:
        """An image's index, and a view that centres one of its boxes at this side, by a moderate scale if any can."""
        first, last = np.searchsorted(self._sides, (side / MAX_SCALE, side / MIN_SCALE))
        last = min(max(last, first + math.ceil(MIN_CANDIDATE_FRACTION * len(self))), len(self))
        first = min(first, last - math.ceil(MIN_LARGE_CANDIDATE_FRACTION * len(self)))
        mass = rng.uniform(self._cumulative[first], self._cumulative[last])
        index = min(int(np.searchsorted(self._cumulative, mass, "right")) - 1, len(self) - 1)
        x, y = self._centres[index]
        return int(self._images[index]), View(x, y, side / self._sides[index])


class HardNegatives:
    """False detections, from each image's (N, 5) boxes with the scale at which the image was scanned.

    They are shown near that scale, since at another one the same region may not cause a false detection.
    """

    def __init__(self, rows_by_image: Sequence[np.ndarray]) -> None:
        rows = np.concatenate(rows_by_image)
        sides = np.sqrt(area(rows[:, :4]), dtype=float) * rows[:, 4]
        order = np.argsort(sides, kind="stable")
        self._images = np.repeat(np.arange(len(rows_by_image)), [len(own) for own in rows_by_image])[order]
        self._rows, self._sides = rows[order], sides[order]

    def draw(self, side: float, rng: np.random.Generator) -> tuple[int, View] | None:
        """An image's index and a view that centres a hard negative of about this side, or None if there is none."""
        first, last = np.searchsorted(self._sides, (side / NEGATIVE_SIDE_RATIO, side * NEGATIVE_SIDE_RATIO))
        if first == last:
            return None
        index = rng.integers(first, last)
        x1, y1, x2, y2, scale = self._rows[index].tolist()
        return int(self._images[index]), View(
            (x1 + x2) / 2, (y1 + y2) / 2, scale * NEGATIVE_SCALE_JITTER ** rng.uniform(-1, 1)
        )
