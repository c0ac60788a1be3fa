"""Test-time augmentation: passes at several scales, with and without a horizontal flip, fused by mean score."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from gluonface.core.boxes import area, iou
from gluonface.core.faces import Faces
from gluonface.core.overlaps import suppress
from gluonface.core.pairs import overlapping_pairs
from gluonface.core.pixels import resize

CLUSTER_IOU = 0.4
FULL_WEIGHT_HEIGHTS = (24, 64)
"""A pass has weight 1 for a face whose height in that pass is in this range, in pixels. The weight is proportional to
the height below the range, and inversely proportional above it. Chosen on WIDER FACE training images."""

Detect = Callable[[np.ndarray], Faces]
"""Maps a contiguous (H, W, 3) uint8 RGB image to its faces, down to a low score."""


def detect_at_scale(detect: Detect, image: np.ndarray, scale: float) -> Faces:
    """Run `detect` on `image` resized by `scale`, and return the faces in the coordinates of `image`."""
    height, width = image.shape[:2]
    scaled = np.ascontiguousarray(resize(image, scale))
    return detect(scaled).moved((width / scaled.shape[1], height / scaled.shape[0])).clipped(width, height)


def detect_augmented(detect: Detect, image: np.ndarray, scales: Sequence[float]) -> Faces:
    """Run `detect` at each of `scales` on `image` and on its horizontal flip, and fuse the passes."""
    flipped = cv2.flip(image, 1)
    passes = [detect_at_scale(detect, image, scale) for scale in scales]
    passes += [detect_at_scale(detect, flipped, scale).mirrored(image.shape[1]) for scale in scales]
    return fuse_passes(passes, [*scales, *scales])


def fuse_passes(passes: Sequence[Faces], scales: Sequence[float]) -> Faces:
    """Fuse the detections of `passes`, which ran at `scales` and share one coordinate system. Best score first.

    Non-maximum suppression selects one detection per cluster, and every other joins the one it overlaps most. A
    cluster's score is the weighted mean over all passes, where a pass without a member counts as 0. Its box and
    landmarks are the score-weighted means of its members.
    """
    passes = [faces.select((area(faces.boxes) > 0) & (faces.scores > 0)) for faces in passes]
    detections = Faces.join(passes)
    if not len(detections):
        return detections
    seeds = suppress(detections, CLUSTER_IOU)
    cluster_indices, member_indices = _assign_clusters(seeds.boxes, detections.boxes)
    members = detections.select(member_indices)
    pass_indices = np.repeat(np.arange(len(passes)), [len(faces) for faces in passes])[member_indices]

    pass_scores = np.zeros((len(seeds), len(passes)))
    np.maximum.at(pass_scores, (cluster_indices, pass_indices), members.scores)
    heights = np.outer(seeds.boxes[:, 3] - seeds.boxes[:, 1], scales)
    pass_weights = np.minimum(heights / FULL_WEIGHT_HEIGHTS[0], FULL_WEIGHT_HEIGHTS[1] / heights).clip(max=1)
    scores = np.average(pass_scores, axis=1, weights=pass_weights).astype(np.float32)

    coordinates = np.concatenate([members.boxes, members.landmarks.reshape(-1, 10)], 1, dtype=np.float64)
    sums = np.stack([np.bincount(cluster_indices, members.scores * column) for column in coordinates.T], 1)
    means = (sums / np.bincount(cluster_indices, members.scores)[:, None]).astype(np.float32)
    return Faces(means[:, :4], scores, means[:, 4:].reshape(-1, 5, 2)).select(np.argsort(-scores, kind="stable"))


def _assign_clusters(seeds: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return index pairs into (N, 4) `seeds` and (M, 4) `boxes`: each box with the seed of highest IoU."""
    seed_indices, box_indices = overlapping_pairs(seeds, boxes, CLUSTER_IOU)
    order = np.argsort(-iou(seeds[seed_indices], boxes[box_indices]), kind="stable")
    best = order[np.unique(box_indices[order], return_index=True)[1]]
    return seed_indices[best], box_indices[best]
