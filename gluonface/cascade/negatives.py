"""Mining negatives: the windows of background that the stages so far still accept."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from gluonface.cascade.features import WINDOW_SIZE
from gluonface.cascade.model import Cascade
from gluonface.cascade.positives import read_gray
from gluonface.cascade.scanner import Scanner
from gluonface.core.boxes import area, intersection, iou
from gluonface.core.pixels import resize
from gluonface.data.sample import Sample

MAX_WINDOWS_PER_IMAGE = 100
"""The most windows that one image gives, unless there are too few images for that."""
MAX_FACE_IOU = 0.2
MAX_IGNORED_FRACTION = 0.3
"""A window is no negative if it overlaps a face by more, or has more of its area in an ignored region."""
MIN_SCALE = 0.5
"""Each scan mirrors and downscales an image at random, so that it gives new windows."""
MIN_EXPECTED_COUNT = 1000
"""The measured rate counts as reliable once the target rate predicts this many false positives."""


class MiningResult(NamedTuple):
    """(N, WINDOW_SIZE, WINDOW_SIZE) uint8 patches, and the false positive rate of the scanned windows."""

    patches: np.ndarray
    rate: float


def make_background_sample(path: Path) -> Sample:
    """A sample without faces or ignored regions."""
    return Sample(path, np.zeros((0, 4), np.float32), np.zeros((0, 5, 2), np.float32), np.zeros(0, bool))


def mine_negatives(
    cascade: Cascade, backgrounds: Sequence[Sample], count: int, target_rate: float, rng: np.random.Generator
) -> MiningResult:
    """Up to `count` false positives, from at most one pass. Stops early if the rate is down to `target_rate`."""
    scanner = Scanner(cascade)
    per_image = max(MAX_WINDOWS_PER_IMAGE, 4 * count // len(backgrounds))
    patches: list[np.ndarray] = []
    accepted, scanned = 0.0, 0
    with tqdm(desc="Mining", total=count, unit="window", leave=False, disable=None) as bar:
        for index in rng.permutation(len(backgrounds)):
            found, image_accepted, image_scanned = _mine_image(scanner, backgrounds[index], per_image, rng)
            patches += found
            accepted, scanned = accepted + image_accepted, scanned + image_scanned
            bar.update(len(found))
            if len(patches) >= count or max(accepted, MIN_EXPECTED_COUNT) <= scanned * target_rate:
                break
    return MiningResult(
        np.array(patches[:count], np.uint8).reshape(-1, WINDOW_SIZE, WINDOW_SIZE),
        accepted / scanned if scanned else 1.0,
    )


def is_background(windows: np.ndarray, sample: Sample) -> np.ndarray:
    """(N,) bool, the (N, 4) `windows` within the overlap limits for the sample's faces and ignored regions."""
    on_face = iou(windows[:, None], sample.boxes) > MAX_FACE_IOU
    ignored = (
        intersection(windows[:, None], sample.boxes[sample.ignored]) > MAX_IGNORED_FRACTION * area(windows)[:, None]
    )
    return ~on_face.any(1) & ~ignored.any(1)


def _mine_image(
    scanner: Scanner, sample: Sample, limit: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], float, int]:
    """Up to `limit` false positives of one image, how many it has in all, and how many windows were scanned."""
    original = read_gray(sample.path)
    gray = resize(original, rng.uniform(MIN_SCALE, 1))
    mirrored = rng.random() < 0.5
    if mirrored:
        gray = np.ascontiguousarray(gray[:, ::-1])
    levels = list(scanner.iterate_levels(gray.shape[1], gray.shape[0]))
    if not levels:
        return [], 0, 0
    pyramid = [level.downscale(gray) for level in levels]
    found = [scanner.scan_level(downscaled, level)[0] for downscaled, level in zip(pyramid, levels, strict=True)]
    level_indices = np.repeat(np.arange(len(levels)), [len(positions) for positions in found])
    sampled = rng.choice(len(level_indices), min(len(level_indices), 10 * limit), replace=False)
    positions, scales = (
        np.concatenate(found)[sampled],
        np.array([level.scale for level in levels])[level_indices[sampled], None],
    )
    boxes = np.concatenate([positions, positions + WINDOW_SIZE], 1) * scales * (original.shape[1] / gray.shape[1])
    if mirrored:
        boxes[:, [0, 2]] = original.shape[1] - boxes[:, [2, 0]]
    background_indices = np.flatnonzero(is_background(boxes, sample))
    patches = [
        pyramid[owner][y : y + WINDOW_SIZE, x : x + WINDOW_SIZE].copy()
        for owner, (x, y) in zip(
            level_indices[sampled[background_indices[:limit]]], positions[background_indices[:limit]], strict=True
        )
    ]
    return (
        patches,
        len(level_indices) * len(background_indices) / max(len(sampled), 1),
        sum(level.rows * level.columns for level in levels),
    )
