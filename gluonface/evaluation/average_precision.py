"""Average precision by the rules of WIDER FACE's official evaluation tools."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gluonface.core.boxes import iou
from gluonface.core.faces import Faces

MIN_IOU = 0.5
THRESHOLDS = 1 - np.arange(1, 1001) / 1000
"""The normalised scores at which the curve is sampled."""
INCLUSIVE_CORNER = np.array([0.0, 0.0, 1.0, 1.0])
"""The official tools count the pixels at x2 and y2 as part of a box."""
DETECTIONS_PER_STEP = 1024
"""Bounds the memory of a crowd's table of overlaps."""


class Curve(NamedTuple):
    """Recall and precision, from 0 to 1, at each of the `THRESHOLDS`."""

    recall: np.ndarray
    precision: np.ndarray

    @property
    def average_precision(self) -> float:
        """The area under the curve's running maximum from the right, in percent."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return 100 * float(np.diff(self.recall, prepend=0) @ envelope)


class Matches(NamedTuple):
    """The fate of one image's N detections in each of S subsets of its faces.

    Attributes:
        scores: (N,) float64.
        true: (N, S) bool, the first to find a face that counts.
        judged: (N, S) bool, true or false, as opposed to dropped for finding an ignored face.
        faces: (S,) the number of faces that count.
    """

    scores: np.ndarray
    true: np.ndarray
    judged: np.ndarray
    faces: np.ndarray


def match(found: Faces, boxes: np.ndarray, counted: np.ndarray) -> Matches:
    """Match detections to an image's (M, 4) labelled `boxes`, of which (M, S) `counted` says where each counts.

    A detection takes the face that it overlaps most, even a claimed or ignored one.
    """
    order = np.argsort(-found.scores, kind="stable")
    taken = assign_faces(found.boxes[order], boxes)
    hits = np.flatnonzero(taken >= 0)
    judged = np.ones((len(found), counted.shape[1]), bool)
    judged[hits] = counted[taken[hits]]
    first_hits = hits[np.unique(taken[hits], return_index=True)[1]]
    true = np.zeros_like(judged)
    true[first_hits] = judged[first_hits]
    return Matches(found.scores[order].astype(np.float64), true, judged, counted.sum(0))


def precision_recall(images: Iterable[Matches]) -> list[Curve]:
    """One curve for each subset, over one or more images."""
    all_scores, all_true, all_judged, all_faces = zip(*images, strict=True)
    steps = np.searchsorted(-THRESHOLDS, -_normalised(np.concatenate(all_scores)))
    face_counts = np.vstack(all_faces).sum(0)
    curves = []
    for true, judged, faces in zip(np.vstack(all_true).T, np.vstack(all_judged).T, face_counts, strict=True):
        correct, reported = (np.bincount(steps[mask], minlength=len(THRESHOLDS)).cumsum() for mask in (true, judged))
        curves.append(Curve(correct / max(faces, 1), correct / np.maximum(reported, 1)))
    return curves


def assign_faces(detections: np.ndarray, faces: np.ndarray, min_iou: float = MIN_IOU) -> np.ndarray:
    """For each of (N, 4) detections the index of the face that it overlaps most, or -1 below `min_iou`."""
    best = np.full(len(detections), -1)
    if len(faces):
        for start in range(0, len(detections), DETECTIONS_PER_STEP):
            step = slice(start, start + DETECTIONS_PER_STEP)
            overlaps = iou(detections[step, None] + INCLUSIVE_CORNER, faces + INCLUSIVE_CORNER)
            best[step] = np.where(overlaps.max(1) >= min_iou, overlaps.argmax(1), -1)
    return best


def _normalised(scores: np.ndarray) -> np.ndarray:
    if not len(scores) or scores.min() == scores.max():
        return np.ones_like(scores)
    return (scores - scores.min()) / (scores.max() - scores.min())
