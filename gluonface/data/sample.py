"""One labelled image, whichever data set it comes from."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


@dataclass(frozen=True, eq=False)
class Sample:
    """An image file and its faces, as labelled: boxes may be empty or lie outside the image.

    Attributes:
        path: The image.
        boxes: (N, 4) float32, x1 y1 x2 y2.
        landmarks: (N, 5, 2) float32, image-left first. NaN where a point has no label.
        ignored: (N,) bool, regions that count neither as a face nor as background.
        size: The width and height that the image must be resized to for the labels to apply, or None for its own.
        weight: The image's relative sampling weight within its data set.
        hard_negatives: (M, 4) float32 boxes of background that resembles a face.
    """

    path: Path
    boxes: np.ndarray
    landmarks: np.ndarray
    ignored: np.ndarray
    size: tuple[int, int] | None = None
    weight: float = 1.0
    hard_negatives: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
