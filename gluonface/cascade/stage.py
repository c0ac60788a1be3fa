"""Adding one stage to a cumulative cascade."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from gluonface.cascade.boosting import Stump, compute_boosting_weights, select_best_stump
from gluonface.cascade.features import compute_integral_table, get_all_features
from gluonface.cascade.model import STAGE_TOLERANCE, Cascade
from gluonface.cascade.scanner import Scanner
from gluonface.cascade.settings import Settings


class Stage(NamedTuple):
    """The stumps that a stage adds, its threshold, and the fractions of held-out faces and negatives that pass."""

    stumps: list[Stump]
    threshold: np.float32
    detection_rate: float
    false_positive_rate: float


class Patches(NamedTuple):
    """(N, WINDOW_SIZE, WINDOW_SIZE) uint8 patches that pass all current stages, and their (N,) float64 vote sums."""

    pixels: np.ndarray
    sums: np.ndarray

    @classmethod
    def select_accepted(cls, cascade: Cascade, pixels: np.ndarray) -> "Patches":
        sums = Scanner(cascade).score_patches(pixels)
        passed = ~np.isnan(sums)
        return cls(pixels[passed], sums[passed].astype(np.float64))


def train_stage(
    faces: Patches, held_out: Patches, negatives: Patches, settings: Settings, rng: np.random.Generator
) -> Stage:
    """Boost until the threshold that keeps enough of the held-out faces also rejects enough of the negatives."""
    table, sums = (
        compute_integral_table(np.concatenate([faces.pixels, negatives.pixels])),
        np.r_[faces.sums, negatives.sums],
    )
    held_out_table, held_out_sums = compute_integral_table(held_out.pixels), held_out.sums.copy()
    face_count = len(faces.sums)
    max_miss_count = int((1 - settings.detection_rate) * len(held_out_sums))
    stumps: list[Stump] = []
    with tqdm(desc="Boosting", unit="stump", leave=False, disable=None) as bar:
        while True:
            weights = compute_boosting_weights(sums, face_count)
            stumps.append(
                select_best_stump(table, face_count, weights, settings.feature_share, settings.round_patches, rng)
            )
            sums += stumps[-1].compute_votes(table)
            held_out_sums += stumps[-1].compute_votes(held_out_table)
            threshold = np.float32(np.partition(held_out_sums, max_miss_count)[max_miss_count])
            rate = float(np.mean(sums[face_count:] >= threshold - STAGE_TOLERANCE))
            bar.set_postfix_str(f"false positives {rate:.3f}", refresh=False)
            bar.update()
            if rate <= settings.false_positive_rate or len(stumps) >= settings.max_stumps:
                return Stage(stumps, threshold, float(np.mean(held_out_sums >= threshold - STAGE_TOLERANCE)), rate)


def append_stage(cascade: Cascade, stage: Stage) -> Cascade:
    """The cascade with one more stage."""
    features, feature_indices = get_all_features(), [stump.feature for stump in stage.stumps]
    added = {
        "rectangles": features.rectangles[feature_indices],
        "weights": features.weights[feature_indices],
        "tilted": np.zeros(len(feature_indices), bool),
        "thresholds": np.array([stump.threshold for stump in stage.stumps]),
        "votes": np.array([stump.votes for stump in stage.stumps]),
        "jumps": np.ones((len(feature_indices), 2), np.int32),
        "stage_ends": np.array([len(cascade.thresholds) + len(feature_indices)], np.int32),
        "stage_thresholds": np.array([stage.threshold]),
    }
    return replace(cascade, **{name: np.concatenate([getattr(cascade, name), rows]) for name, rows in added.items()})
