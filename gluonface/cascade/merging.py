"""From overlapping windows to faces, each with a score."""

import numpy as np

from gluonface.cascade.grouping import GROUP_IOU, group_windows
from gluonface.cascade.scanner import Windows
from gluonface.core.faces import Faces
from gluonface.core.overlaps import suppress

HALF_SCORE_EVIDENCE = 15.0
"""The evidence that scores 0.5. There OpenCV's default cascade is about as strict as with OpenCV's default grouping."""


def merge_windows(windows: Windows) -> Faces:
    """One face for each group of windows, best first.

    Each window gives evidence of 1 plus its margin. A face's box is its group's mean, weighted by that.
    """
    if not len(windows.boxes):
        return Faces.empty()
    order = np.argsort(-windows.margins, kind="stable")
    boxes, evidence = windows.boxes[order], 1 + windows.margins[order].astype(np.float64)
    group = group_windows(boxes)
    totals = np.bincount(group, evidence)
    means = np.stack([np.bincount(group, evidence * edge) / totals for edge in boxes.T], 1)
    scores = totals / (totals + HALF_SCORE_EVIDENCE)
    landmarks = np.full((len(totals), 5, 2), np.nan, np.float32)
    return suppress(Faces(means.astype(np.float32), scores.astype(np.float32), landmarks), GROUP_IOU)
