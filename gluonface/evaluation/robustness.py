"""Seeded measurements of recall on masked, rolled, noisy and striped faces, on images that training excludes.

Each function takes one `Predict` per model, generates every image once, and returns one `Recall` per model for each
measurement name.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gluonface.core.faces import Faces
from gluonface.core.images import read_image
from gluonface.core.pixels import resize
from gluonface.data.holdout import is_held_out
from gluonface.data.landmark_sets import read_landmark_set
from gluonface.data.mask_sets import MASK_SETS, read_masked_boxes
from gluonface.data.sample import Sample
from gluonface.data.wider import read_wider
from gluonface.evaluation.perturbations import add_grain, add_stripes, set_roll
from gluonface.evaluation.recall import Recall, mark_detected
from gluonface.evaluation.running import Predict, map_images

MASK_MIN_IOU = 0.3
"""Below WIDER FACE's 0.5, because the mask sets use other box conventions."""
ROLL_DEGREES = 60
ROLL_SCALE_RANGE = (0.3, 1.0)
MIN_EYE_SPAN_FRACTION = 0.3
"""Of the box height. Excludes profiles, whose eye span approaches zero."""
MAX_LANDMARK_ERROR = 0.2
"""The mean distance of the five landmarks from their labels, as a fraction of the eye span."""
LARGE_FACE_HEIGHT = 128

Measurements = dict[str, list[Recall]]
Outcomes = dict[str, list[np.ndarray]]
"""For one image: by measurement name and model index, one bool per face."""


def measure_masks(people_directory: Path, predictors: Sequence[Predict]) -> Measurements:
    """Measure the recall of masked faces on the held-out images of the `MASK_SETS`, in total and per set."""

    def evaluate_image(path: Path) -> Outcomes:
        image = read_image(path)
        boxes = read_masked_boxes(path, image.shape[1], image.shape[0])
        detected = [mark_detected(predict(image), boxes, MASK_MIN_IOU) for predict in predictors]
        return {"masked": detected, f"masked/{path.parent.parent.name}": detected}

    paths = [path for name in MASK_SETS for path in sorted((people_directory / name / "images").iterdir())]
    return _sum_outcomes(map_images(evaluate_image, list(filter(is_held_out, paths))))


def measure_roll(directory: Path, predictors: Sequence[Predict], image_count: int, seed: int) -> Measurements:
    """Measure the fraction of AFLW2000 faces that are detected with accurate landmarks, rolled and upright."""
    random = np.random.default_rng(seed)

    def evaluate_sample(sample: Sample) -> Outcomes:
        original = read_image(sample.path)
        image = resize(original, random.uniform(*ROLL_SCALE_RANGE))
        landmarks = sample.landmarks[0] * (image.shape[1] / original.shape[1])
        outcomes = {}
        for name, degrees in (("rolled", random.choice([-ROLL_DEGREES, ROLL_DEGREES])), ("upright", 0)):
            rotated, expected = set_roll(image, landmarks, float(degrees))
            outcomes[name] = [np.array([has_accurate_landmarks(predict(rotated), expected)]) for predict in predictors]
        return outcomes

    samples = list(filter(_is_frontal, read_landmark_set(directory)))
    return _sum_outcomes(map_images(evaluate_sample, _choose_samples(samples, image_count, random)))


def measure_noise(root: Path, predictors: Sequence[Predict], image_count: int, seed: int) -> Measurements:
    """Measure, of the large WIDER FACE validation faces that a model finds, those found under grain and stripes."""
    random = np.random.default_rng(seed)

    def evaluate_sample(sample: Sample) -> Outcomes:
        def mark_large_faces(image: np.ndarray) -> list[np.ndarray]:
            return [mark_detected(predict(image), sample.boxes)[_select_large(sample)] for predict in predictors]

        image = read_image(sample.path)
        outcomes = {"large": mark_large_faces(image)}
        for name, perturb in (("grain", add_grain), ("stripes", add_stripes)):
            pairs = zip(outcomes["large"], mark_large_faces(perturb(image, random)), strict=True)
            outcomes[name] = [perturbed[clean] for clean, perturbed in pairs]
        return outcomes

    samples = [sample for sample in read_wider(root, "val", allow_missing=True) if _select_large(sample).any()]
    return _sum_outcomes(map_images(evaluate_sample, _choose_samples(samples, image_count, random)))


def has_accurate_landmarks(detections: Faces, expected: np.ndarray) -> bool:
    """Return whether any detection is within `MAX_LANDMARK_ERROR` of the (5, 2) `expected` landmarks."""
    errors = np.linalg.norm(detections.landmarks - expected, axis=2).mean(1)
    return bool((errors <= MAX_LANDMARK_ERROR * _compute_eye_span(expected)).any())


def _compute_eye_span(landmarks: np.ndarray) -> float:
    return float(np.linalg.norm(landmarks[1] - landmarks[0]))


def _is_frontal(sample: Sample) -> bool:
    landmarks, (_, top, _, bottom) = sample.landmarks[0], sample.boxes[0]
    return bool(np.isfinite(landmarks).all() and _compute_eye_span(landmarks) >= MIN_EYE_SPAN_FRACTION * (bottom - top))


def _select_large(sample: Sample) -> np.ndarray:
    return (sample.boxes[:, 3] - sample.boxes[:, 1] >= LARGE_FACE_HEIGHT) & ~sample.ignored


def _choose_samples(samples: Sequence[Sample], count: int, random: np.random.Generator) -> list[Sample]:
    return [samples[index] for index in random.permutation(len(samples))[:count]]


def _sum_outcomes(images: Sequence[Outcomes]) -> Measurements:
    measurements = {}
    for name in dict.fromkeys(name for outcomes in images for name in outcomes):
        by_model = zip(*(outcomes[name] for outcomes in images if name in outcomes), strict=True)
        measurements[name] = [Recall.from_outcomes(np.concatenate(masks)) for masks in by_model]
    return measurements
