"""Choosing a model's two thresholds, on training images."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gluonface.data.sample import Sample
from gluonface.evaluation.average_precision import Matches, precision_recall
from gluonface.evaluation.running import map_images
from gluonface.evaluation.samples import match_sample
from gluonface.inference.network import NetworkFinder
from gluonface.inference.protocols import run_protocol

GATE_THRESHOLDS = (0.3, 0.25, 0.225, 0.2, 0.175, 0.15, 0.125, 0.1, 0.09, 0.08, 0.07, 0.06, 0.05, 0.0)
"""From the quickest to run to the open gate."""
GATE_AP_BUDGET = 0.15
"""Half of the 0.3 AP that the gate may cost: a few crowds hold most lost faces, and a sample can show half the loss."""
MIN_HEIGHTS = (10, 30, 60)
"""The sets of faces whose AP is watched, in pixels; roughly WIDER FACE's hard, medium and easy."""
RECALL_WEIGHT = 0.5
"""The β of the F-score that the default threshold maximises: a false face annoys more than a missed 10-pixel one."""


def calibrate(
    finder: NetworkFinder, samples: Sequence[Sample], images: Callable[[Sample], np.ndarray]
) -> NetworkFinder:
    """The finder with the highest gate threshold that stays within the budget, and the best default score."""

    def matches(gate_threshold: float) -> list[Matches]:
        gated = replace(finder, gate_threshold=gate_threshold)
        return map_images(
            lambda sample: match_sample(run_protocol(gated, images(sample), "original"), sample, MIN_HEIGHTS),
            samples,
        )

    def compute_precisions(found: list[Matches]) -> np.ndarray:
        return np.array([curve.average_precision for curve in precision_recall(found)])

    dense = matches(0)
    floor = compute_precisions(dense) - GATE_AP_BUDGET

    def is_within_budget(gate_threshold: float) -> bool:
        return bool((compute_precisions(matches(gate_threshold)) >= floor).all())

    chosen = GATE_THRESHOLDS[bisect_left(GATE_THRESHOLDS[:-1], True, key=is_within_budget)]
    return replace(
        finder, gate_threshold=chosen, default_threshold=select_score_threshold(dense) or finder.default_threshold
    )


def select_score_threshold(matches: Sequence[Matches]) -> float | None:
    """The threshold with the best F-score on the first subset, or None if no face was found."""
    scores = np.concatenate([image.scores[image.judged[:, 0]] for image in matches])
    true = np.concatenate([image.true[image.judged[:, 0], 0] for image in matches])
    if not true.any():
        return None
    order = np.argsort(-scores)
    faces = sum(image.faces[0] for image in matches)
    merit = np.cumsum(true[order]) / (np.arange(1, len(order) + 1) + RECALL_WEIGHT**2 * faces)
    return float(np.floor(100 * scores[order][merit.argmax()]) / 100)
