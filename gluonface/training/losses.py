"""The two objectives: the paper's, and a quality-aware one that learns far sooner.

Each loss is written once, for the arrays of every engine. As in Gluon's `hybrid_forward`, `F` is the namespace of the
operators: `mxnet.nd`, or `gluonface.training.engines.torch.operators`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gluonface.core.anchors import SHIFT_UNIT, encode_boxes, encode_landmarks
from gluonface.data.targets import Assigner, OverlapAssigner, QualityAssigner, Targets
from gluonface.nn.decoding import columns, decode_boxes

PAPER_BOX_WEIGHT, PAPER_LANDMARK_WEIGHT = 0.25, 0.1
PAPER_CODE_SCALE = 2.5
"""Brings our codes to the usual variances of 0.1 for positions and 0.2 for log sizes."""
QUALITY_BOX_WEIGHT, QUALITY_LANDMARK_WEIGHT = 0.9, 0.35
NEGLIGIBLE_LOGIT = -7
"""Background below this logit gets a gradient of exactly 0, so that Muon leaves a level without faces unchanged."""
Array = Any
Losses = dict[str, Array]


class Counts(NamedTuple):
    """What the losses are divided by. Summed over all devices, so that a split batch has the whole one's gradient."""

    positives: float
    negatives: float
    gate_cells: float

    @classmethod
    def of(cls, targets: Targets) -> "Counts":
        negative_count = int(np.count_nonzero(targets.negative_weights))
        return cls(len(targets.positives), negative_count, len(targets.positive_cells))


def compute_paper_losses(F: Any, values: Array, anchors: np.ndarray, targets: Targets, counts: Counts) -> Losses:
    """Equation 1: cross-entropy over the mined anchors + 0.25 box + 0.1 landmark loss over the positives."""
    if not len(targets.positives):
        return {"class": values.sum() * 0}
    mined = np.concatenate([targets.positives, np.flatnonzero(targets.negative_weights.view(bool))])
    labels = _upload(F, np.arange(len(mined)) < len(targets.positives), values)
    classes = _compute_cross_entropy(F, _get_logits(F, take_rows(F, values, mined)), labels).sum()
    positives, anchors = take_rows(F, values, targets.positives), anchors[targets.positives]
    box_errors = columns(F, positives, 1, 5) - _upload(F, encode_boxes(targets.boxes, anchors), values)
    boxes = F.smooth_l1(box_errors * PAPER_CODE_SCALE, scalar=1)
    landmarks = F.smooth_l1(_compute_landmark_errors(F, positives, anchors, targets) * PAPER_CODE_SCALE, scalar=1)
    return {
        "class": classes / (counts.positives + counts.negatives),
        "box": boxes.sum() * (PAPER_BOX_WEIGHT / counts.positives),
        "landmark": landmarks.sum() * (PAPER_LANDMARK_WEIGHT / counts.positives),
    }


def compute_quality_losses(F: Any, values: Array, anchors: np.ndarray, targets: Targets, counts: Counts) -> Losses:
    """Quality focal loss toward each prediction's IoU, distance IoU for boxes, and smooth L1 for landmarks."""
    scale = 1 / max(counts.positives, 40)
    background = _sum_background_loss(F, _get_logits(F, values), targets.negative_weights)
    if not len(targets.positives):
        return {"class": background * scale}
    positives, anchors = take_rows(F, values, targets.positives), anchors[targets.positives]
    boxes = decode_boxes(F, columns(F, positives, 1, 5), _upload(F, anchors, values))
    overlaps, distances = _compare_boxes(F, boxes, _upload(F, targets.boxes, values))
    foreground = _compute_focal_loss(F, _get_logits(F, positives), 0.3 + 0.7 * overlaps.detach()).sum()
    knee = 0.02  # of an anchor's side
    landmarks = F.smooth_l1(_compute_landmark_errors(F, positives, anchors, targets) * (SHIFT_UNIT / knee), scalar=1)
    return {
        "class": (background + foreground) * scale,
        "box": (1 - overlaps + distances).sum() * (QUALITY_BOX_WEIGHT * scale),
        "landmark": landmarks.sum() * (QUALITY_LANDMARK_WEIGHT * knee * scale),
    }


def compute_gate_loss(F: Any, gates: Array, targets: Targets, counts: Counts) -> Array:
    """Focal loss of the (cells,) gate logits, toward 1 in the cells that hold a positive anchor."""
    loss = _sum_background_loss(F, gates, targets.gate_negative_weights)
    if len(targets.positives):
        loss = loss + _compute_focal_loss(F, take_rows(F, gates, targets.positive_cells), 1).sum()
    return loss * (0.4 / max(counts.gate_cells, 20))


class Objective(NamedTuple):
    """An assignment and its losses. Unless `gate_shapes_features`, the gate learns without changing the detector."""

    assigner_type: type[Assigner]
    compute_losses: Callable[[Any, Array, np.ndarray, Targets, Counts], Losses]
    gate_shapes_features: bool


OBJECTIVES = {
    "paper": Objective(OverlapAssigner, compute_paper_losses, False),
    "quality": Objective(QualityAssigner, compute_quality_losses, True),
}


def take_rows(F: Any, values: Array, indices: np.ndarray) -> Array:
    """`values[indices]`. MXNet has no empty arrays, so `indices` must not be empty."""
    return F.take(values, F.array(indices, _get_device(values), "int32"))


def _get_device(array: Array) -> Any:
    return array.context if hasattr(array, "context") else array.device


def _upload(F: Any, array: np.ndarray, like: Array) -> Array:
    """`array` as float32 on the device of `like`."""
    return F.array(array, _get_device(like), "float32")


def _get_logits(F: Any, values: Array) -> Array:
    return columns(F, values, 0, 1).reshape(-1)


def _compute_cross_entropy(F: Any, logits: Array, expected: Array | float) -> Array:
    return F.Activation(logits, "softrelu") - logits * expected


def _compute_focal_loss(F: Any, logits: Array, expected: Array | float) -> Array:
    """Cross-entropy times the squared error of the score."""
    return _compute_cross_entropy(F, logits, expected) * (logits.sigmoid() - expected).square()


def _sum_background_loss(F: Any, logits: Array, weights: np.ndarray) -> Array:
    significant_weights = _upload(F, weights, logits) * (logits.detach() >= NEGLIGIBLE_LOGIT)
    return (_compute_focal_loss(F, logits, 0) * significant_weights).sum()


def _compute_landmark_errors(F: Any, positives: Array, anchors: np.ndarray, targets: Targets) -> Array:
    """(P, 10) differences of codes, zero where a landmark has no label."""
    codes = encode_landmarks(targets.landmarks, anchors)
    labelled = ~np.isnan(codes)
    errors = columns(F, positives, 5, 15) - _upload(F, np.where(labelled, codes, 0), positives)
    return errors * _upload(F, labelled, positives)


def _compare_boxes(F: Any, a: Array, b: Array) -> tuple[Array, Array]:
    """For (P, 4) pairs, the IoU and the squared distance of the centres over the enclosing box's squared diagonal."""
    (a1, a2), (b1, b2) = F.split(a, 2), F.split(b, 2)

    def compute_area(sides: Array) -> Array:
        width, height = F.split(sides, 2)
        return (width * height).reshape(-1)

    intersection = compute_area((F.minimum(a2, b2) - F.maximum(a1, b1)).relu())
    union = compute_area(a2 - a1) + compute_area(b2 - b1) - intersection
    diagonal = (F.maximum(a2, b2) - F.minimum(a1, b1)).square().sum(1)
    return intersection / union, ((a1 + a2 - b1 - b2) / 2).square().sum(1) / diagonal
