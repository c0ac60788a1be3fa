"""Suppressing overlapping boxes, in time that grows about linearly with their number."""

import cv2
import numpy as np

from gluonface.core.faces import Faces
from gluonface.core.pairs import overlapping_pairs

SUPPRESSION_IOU = 0.4
"""Two faces that stand one behind the other can overlap by more than the paper's 0.3."""
FEW_BOXES = 512
"""Up to this many boxes, comparing all pairs is faster than finding the near ones."""


def suppress(faces: Faces, max_iou: float = SUPPRESSION_IOU) -> Faces:
    """The faces that `surviving` keeps."""
    return faces.select(surviving(faces.boxes, faces.scores, max_iou))


def surviving(boxes: np.ndarray, scores: np.ndarray, max_iou: float = SUPPRESSION_IOU) -> np.ndarray:
    """Greedy non-maximum suppression: the indices of the (N, 4) boxes that stay, best first, ties in input order."""
    return _greedy(boxes, np.argsort(-scores, kind="stable"), max_iou)


def _greedy(boxes: np.ndarray, ranked: np.ndarray, max_iou: float) -> np.ndarray:
    """Settle the better half of the `ranked` indices, strike out what its survivors cover, and settle the rest."""
    if len(ranked) < 2:
        return ranked
    if len(ranked) <= FEW_BOXES:
        rectangles = boxes[ranked].astype(np.float64)
        rectangles[:, 2:] -= rectangles[:, :2]
        return ranked[cv2.dnn.NMSBoxes(rectangles.tolist(), [1.0] * len(ranked), 0, max_iou)]  # sorts stably
    better, rest = np.array_split(ranked, 2)
    kept = _greedy(boxes, better, max_iou)
    _, covered = overlapping_pairs(boxes[kept], boxes[rest], max_iou)
    return np.concatenate([kept, _greedy(boxes, np.delete(rest, covered), max_iou)])
