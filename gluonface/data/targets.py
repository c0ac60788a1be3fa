"""Target assignment: which anchors predict which faces.

An assigner's constructor does the work that depends only on the labels, so that it can run in a loader process.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gluonface.core.anchors import ANCHOR_SIDES, ANCHORS_PER_CELL, anchor_boxes, decode_boxes
from gluonface.core.boxes import area, iou
from gluonface.data.anchor_layout import AnchorLayout
from gluonface.data.crop import Crop

POSITIVE_IOU, NEGATIVE_IOU = 0.5, 0.3
NEGATIVES_PER_POSITIVE = 3
ANCHORS_PER_FACE = 7
CANDIDATES_PER_FACE = 32
SMALLEST_FACE = 5
BACKGROUND = -1
BACKGROUND_WEIGHTS = {4: 10, 8: 2}
"""By stride, the loss weight of background. Mosaics show the fine levels far less background than photos do."""


@dataclass(frozen=True, eq=False)
class Targets:
    """Per-anchor class, box and landmark targets for one batch.

    Attributes:
        positives: (P,) the indices of the anchors that should predict a face, in ascending order.
        boxes: (P, 4) their faces.
        landmarks: (P, 5, 2), NaN where unlabelled.
        negative_weights: (A,) uint8, each anchor's weight as background in the class loss; 0 for the positives.
        gate_negative_weights: (A / 3,) uint8, each cell's weight as background in the gate loss.
    """

    positives: np.ndarray
    boxes: np.ndarray
    landmarks: np.ndarray
    negative_weights: np.ndarray
    gate_negative_weights: np.ndarray

    @property
    def positive_cells(self) -> np.ndarray:
        return np.unique(self.positives // ANCHORS_PER_CELL)


class Assigner(Protocol):
    """Assigns the targets of one batch.

    Attributes:
        anchor_indices: The anchors whose predictions `assign_targets` needs, or None for all.
        value_count: How many of each anchor's 15 predicted values it needs.
    """

    anchor_indices: np.ndarray | None
    value_count: int

    def __init__(self, crops: Sequence[Crop], layout: AnchorLayout) -> None: ...

    def assign_targets(self, predictions: np.ndarray, layout: AnchorLayout) -> Targets:
        """`predictions` has one row of `value_count` values for each of `anchor_indices`."""


class OverlapAssigner:
    """The paper's rule: positive above IoU 0.5, background below 0.3, and of that each image's hardest, at 1:3."""

    anchor_indices: np.ndarray | None = None
    value_count = 1

    def __init__(self, crops: Sequence[Crop], layout: AnchorLayout) -> None:
        owners = np.full(layout.anchor_count, BACKGROUND, np.int32)
        best = np.zeros(layout.anchor_count, np.float32)
        first_face = 0
        for image, crop in enumerate(crops):
            for face, box in enumerate(crop.boxes, first_face):
                for level in layout.get_image_levels(image):
                    _claim_anchors(layout, level, image, box, face, owners, best)
            first_face += len(crop.boxes)
        positive = best > POSITIVE_IOU
        positive[positive] = ~np.concatenate([crop.cut for crop in crops])[owners[positive]]
        self._positives = np.flatnonzero(positive)
        self._boxes, self._landmarks = (labels[owners[self._positives]] for labels in _concatenate_labels(crops))
        self._background = (best < NEGATIVE_IOU) & ~_mark_ignored_regions(crops, layout)
        self._gate_weights = _reduce_to_cells(self._background.view(np.uint8))
        self._negative_counts = [
            min(
                NEGATIVES_PER_POSITIVE * int(np.count_nonzero(layout.gather_image(positive, image))),
                int(np.count_nonzero(layout.gather_image(self._background, image))),
            )
            for image in range(len(crops))
        ]

    def assign_targets(self, predictions: np.ndarray, layout: AnchorLayout) -> Targets:
        costs = np.where(self._background, -predictions[:, 0], np.float32(np.inf))
        weights = np.zeros(layout.anchor_count, np.uint8)
        for image, count in enumerate(self._negative_counts):
            if count:
                hardest = np.argpartition(layout.gather_image(costs, image), count - 1)[:count]
                weights[layout.locate_in_batch(hardest, image)] = 1
        return Targets(self._positives, self._boxes, self._landmarks, weights, self._gate_weights)


def _claim_anchors(
    layout: AnchorLayout, level: int, image: int, box: np.ndarray, face: int, owners: np.ndarray, best: np.ndarray
) -> None:
    """Give `face` the anchors of one level that overlap it more than any earlier face."""
    smallest, largest = (layout.strides[level] * ANCHOR_SIDES[k] for k in (0, -1))
    if not NEGATIVE_IOU * smallest**2 <= area(box) <= largest**2 / NEGATIVE_IOU:
        return
    window = layout.window(level, box, largest / 2)
    overlaps = iou(anchor_boxes(layout.grid(layout.anchors, level, image)[window]), box)
    so_far = layout.grid(best, level, image)[window]
    layout.grid(owners, level, image)[window][overlaps > so_far] = face
    np.maximum(so_far, overlaps, out=so_far)


class QualityAssigner:
    """Each face takes its best anchors by placement, predicted box and score. All other anchors are background.

    A face is skipped if it is cut, or too small for the levels that run on its image. Its anchors get no loss.
    """

    anchor_indices: np.ndarray | None
    value_count = 5

    def __init__(self, crops: Sequence[Crop], layout: AnchorLayout) -> None:
        self._boxes, self._landmarks = _concatenate_labels(crops)
        level_weights = np.array([BACKGROUND_WEIGHTS.get(stride, 1) for stride in layout.strides], np.uint8)
        self._weights = np.repeat(level_weights, np.diff(layout.starts)) * ~_mark_ignored_regions(crops, layout)
        per_image = [self._select_candidates(crop, layout, image) for image, crop in enumerate(crops)]
        self._candidates, self._placements, self._skipped = (np.concatenate(x) for x in zip(*per_image, strict=True))
        self._anchors = layout.anchors[self._candidates]
        self.anchor_indices = self._candidates.ravel()

    def _select_candidates(self, crop: Crop, layout: AnchorLayout, image: int) -> tuple[np.ndarray, ...]:
        """For N faces: the (N, K) best placed anchors, best first, their placement scores, and (N,) skipped flags."""
        finest = layout.get_image_levels(image)[0]
        smallest = 0.85 * ANCHOR_SIDES[0] * layout.strides[finest] if finest else SMALLEST_FACE
        skipped = crop.cut | (area(crop.boxes) < smallest**2)
        centres = (crop.boxes[:, :2] + crop.boxes[:, 2:]) / 2
        nearby, exists = layout.near(image, centres)
        anchors = layout.anchors[nearby]
        overlaps = iou(anchor_boxes(anchors), crop.boxes[:, None]) * exists
        self._weights[nearby[skipped[:, None] & (overlaps > 0.2)]] = 0
        distances = np.hypot(anchors[..., 0] - centres[:, :1], anchors[..., 1] - centres[:, 1:]) / anchors[..., 2]
        placements = overlaps * np.exp(-2 * distances)
        ranks = np.argsort(-placements, 1)[:, :CANDIDATES_PER_FACE]
        padding = ((0, 0), (0, CANDIDATES_PER_FACE - ranks.shape[1]))  # one level alone has only 27 nearby anchors
        return *(np.pad(np.take_along_axis(values, ranks, 1), padding) for values in (nearby, placements)), skipped

    def assign_targets(self, predictions: np.ndarray, layout: AnchorLayout) -> Targets:
        predictions = predictions.reshape(*self._candidates.shape, self.value_count)
        overlaps = iou(decode_boxes(predictions[..., 1:], self._anchors), self._boxes[:, None]) * (self._placements > 0)
        scores = (1 + np.tanh(predictions[..., 0] / 2)) / 2
        merits = self._placements * (overlaps + 0.1) ** 2 * np.sqrt(scores + 0.02)
        # The best placed anchor is always taken, or a level that scores low would never be taught to score high.
        merits[:, 0] += merits.max(1)
        ranks = np.argpartition(-merits, ANCHORS_PER_FACE - 1, 1)[:, :ANCHORS_PER_FACE].ravel()
        faces = np.repeat(np.arange(len(merits)), ANCHORS_PER_FACE)
        claims = np.flatnonzero((merits[faces, ranks] > 0) & ~self._skipped[faces])
        claims = claims[np.argsort(-overlaps[faces[claims], ranks[claims]])]  # np.unique keeps an anchor's first claim
        positives, first_claims = np.unique(self._candidates[faces[claims], ranks[claims]], return_index=True)
        owners = faces[claims[first_claims]]
        weights = self._weights.copy()
        weights[positives] = 0
        weights[self._candidates[self._skipped[:, None] & (overlaps > 0.4)]] = 0
        return Targets(positives, self._boxes[owners], self._landmarks[owners], weights, _reduce_to_cells(weights))


def _mark_ignored_regions(crops: Sequence[Crop], layout: AnchorLayout) -> np.ndarray:
    """(A,) bool, the anchors centred in or next to an ignored region."""
    inside = np.zeros(layout.anchor_count, bool)
    for image, crop in enumerate(crops):
        for region in crop.regions:
            for level in layout.get_image_levels(image):
                layout.grid(inside, level, image)[layout.window(level, region, layout.strides[level] / 2)] = True
    return inside


def _reduce_to_cells(weights: np.ndarray) -> np.ndarray:
    """The smallest of each cell's per-anchor `weights`."""
    return np.minimum.reduce([weights[index::ANCHORS_PER_CELL] for index in range(ANCHORS_PER_CELL)])


def _concatenate_labels(crops: Sequence[Crop]) -> tuple[np.ndarray, np.ndarray]:
    """The (N, 4) boxes and (N, 5, 2) landmarks of all crops."""
    return np.concatenate([crop.boxes for crop in crops]), np.concatenate([crop.landmarks for crop in crops])
