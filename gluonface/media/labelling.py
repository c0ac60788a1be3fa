"""Model-labelling an image with a teacher, as one record of the format that `gluonface.data.json_lines` reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gluonface.inference.fusion import detect_augmented
from gluonface.inference.interfaces import Finder
from gluonface.inference.protocols import EVALUATION_THRESHOLD
from gluonface.inference.search import search


@dataclass(frozen=True)
class Labeller:
    """Labels images with a teacher's detections, fused over scales and flips. Threads may share an instance.

    Attributes:
        scales: The resize factors. Each runs with and without a horizontal flip.
        face_threshold: The minimum fused score of a `face`.
        ignore_threshold: The minimum fused score of any box. Boxes below `face_threshold` are `ignore`.
        no_faces: Whether the images contain no faces, so that every box is a `hard_negative`.
    """

    teacher: Finder
    scales: Sequence[float]
    face_threshold: float
    ignore_threshold: float
    no_faces: bool = False

    def label_image(self, image: np.ndarray) -> dict[str, Any]:
        """Return the `width`, `height` and `boxes` fields for an upright (H, W, 3) uint8 RGB image."""
        detect = partial(search, self.teacher, threshold=min(EVALUATION_THRESHOLD, self.ignore_threshold))
        faces = detect_augmented(detect, image, self.scales)
        detections = faces.select(faces.scores >= self.ignore_threshold).to_list()
        return {"width": image.shape[1], "height": image.shape[0], "boxes": list(map(self._label_box, detections))}

    def _label_box(self, detection: dict[str, Any]) -> dict[str, Any]:
        kind = "hard_negative" if self.no_faces else "face" if detection["score"] >= self.face_threshold else "ignore"
        label = {"box": detection["box"], "kind": kind, "score": detection["score"]}
        if kind == "face" and detection["landmarks"] is not None:
            label["landmarks"] = np.ravel(detection["landmarks"]).tolist()
        return label
