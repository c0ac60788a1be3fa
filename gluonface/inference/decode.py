"""From the head's raw predictions to faces."""

import numpy as np

from gluonface.core.anchors import VALUES_PER_ANCHOR, cell_anchors, decode_boxes, decode_landmarks
from gluonface.core.boxes import area, clip, iou
from gluonface.core.faces import Faces
from gluonface.core.overlaps import SUPPRESSION_IOU, surviving
from gluonface.core.pairs import overlapping_pairs
from gluonface.inference.interfaces import HeadOutput

MIN_LOGIT = -80.0
"""Lower logits would overflow the exponential in float32."""
MIN_WEIGHT_SUM = np.finfo(float).tiny
BLEND_SHARE = 0.25
"""The share of a face's score that a duplicate needs to move it. Being relative, it is the same at every threshold."""


def decode(
    head_output: HeadOutput, width: int, height: int, threshold: float, max_candidates: int | None = None
) -> Faces:
    """The faces that score at least `threshold`, best first.

    Greedy suppression picks one anchor for each face, which is then blended with its duplicates. With
    `max_candidates`, only so many of the best anchors go into that.
    """
    if not head_output.values.size or _compute_scores(head_output.values[..., 0].max(keepdims=True)) < threshold:
        return Faces.empty()
    found = candidates(head_output, width, height, BLEND_SHARE * threshold, max_candidates)
    passing = (found.scores >= threshold).nonzero()[0]
    if not len(passing):
        return Faces.empty()
    return _blend(found.select(passing[surviving(found.boxes[passing], found.scores[passing])]), found)


def candidates(head_output: HeadOutput, width: int, height: int, threshold: float, limit: int | None = None) -> Faces:
    """The anchors that score at least `threshold` and whose boxes, cut to the image, have an area. In no order."""
    values = head_output.values.reshape(-1, VALUES_PER_ANCHOR)
    scores = _compute_scores(values[:, 0])
    passing = (scores >= threshold).nonzero()[0]
    if not len(passing):
        return Faces.empty()
    if limit and len(passing) > limit:
        passing = passing[np.argpartition(-scores[passing], limit)[:limit]]
    # In column-major order, NumPy's inner loops run over the anchors and not over two coordinates.
    values, anchors = (np.asfortranarray(rows.take(passing, 0)) for rows in (values, cell_anchors(head_output.cells)))
    boxes = clip(decode_boxes(values[:, 1:5], anchors), width, height)
    found, has_area = Faces(boxes, scores[passing], decode_landmarks(values[:, 5:], anchors)), area(boxes) > 0
    return found if has_area.all() else found.select(has_area)


def _compute_scores(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logits, MIN_LOGIT)))


def _blend(faces: Faces, duplicates: Faces) -> Faces:
    """Move each box and its landmarks to a weighted mean of the `duplicates`, which include the faces themselves.

    A duplicate counts only for the best face that it overlaps, or a faint face would be drawn onto a clear neighbour.
    Its weight falls smoothly to 0 at the least score and overlap.
    """
    in_faces, in_duplicates = overlapping_pairs(faces.boxes, duplicates.boxes, SUPPRESSION_IOU)
    best_faces = np.empty(len(duplicates), np.intp)
    best_faces[in_duplicates[::-1]] = in_faces[::-1]  # for a repeated index, the last value is assigned
    is_best = best_faces[in_duplicates] == in_faces
    in_faces, in_duplicates = in_faces[is_best], in_duplicates[is_best]
    coordinates = _coordinates(faces)
    own, other = coordinates.take(in_faces, 1), _coordinates(duplicates).take(in_duplicates, 1)
    overlap = iou(own[:4].T, other[:4].T) - SUPPRESSION_IOU
    confidence = np.maximum(duplicates.scores[in_duplicates] - BLEND_SHARE * faces.scores[in_faces], 0)
    weights = overlap.astype(np.float64) * confidence
    weights /= np.maximum(np.bincount(in_faces, weights), MIN_WEIGHT_SUM)[in_faces]
    bins = np.arange(0, coordinates.size, len(faces))[:, None] + in_faces
    shifts = np.bincount(bins.ravel(), ((other - own) * weights).ravel(), coordinates.size)
    moved = (coordinates + shifts.reshape(coordinates.shape)).T
    return Faces(
        moved[:, :4].astype(np.float32, "C"), faces.scores, moved[:, 4:].astype(np.float32, "C").reshape(-1, 5, 2)
    )


def _coordinates(faces: Faces) -> np.ndarray:
    """(14, N) edges and landmark coordinates."""
    return np.concatenate([faces.boxes.T, faces.landmarks.reshape(-1, 10).T])
