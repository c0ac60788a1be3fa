"""Recall at a fixed score threshold."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gluonface.core.faces import Faces
from gluonface.evaluation.average_precision import MIN_IOU, assign_faces


class Recall(NamedTuple):
    """The fraction `found / faces`, which is None for zero faces, and both counts."""

    recall: float | None
    found: int
    faces: int

    @classmethod
    def from_outcomes(cls, outcomes: Iterable[bool | np.bool_]) -> "Recall":
        """Count one outcome per face, true if the face was found."""
        values = list(map(bool, outcomes))
        return cls(sum(values) / len(values) if values else None, sum(values), len(values))

    def format_counts(self) -> str:
        percentage = "n/a" if self.recall is None else f"{self.recall:.1%}"
        return f"{percentage:>6}  {self.found:>6,} of {self.faces:<6,}"


def mark_detected(detections: Faces, boxes: np.ndarray, min_iou: float = MIN_IOU) -> np.ndarray:
    """Return an (M,) mask of the (M, 4) labelled `boxes` that a detection matches. A detection matches at most one."""
    return np.isin(np.arange(len(boxes)), assign_faces(detections.boxes, boxes, min_iou))
