"""Positive examples: faces cropped once with a margin, then augmented again for every stage."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from gluonface.cascade.features import WINDOW_SIZE
from gluonface.core.images import read_image
from gluonface.data.sample import Sample
from gluonface.data.wider import BOX_COLUMNS, get_image_directory, read_box_list

CROP_SIDE = 64
CROP_WINDOW_SIDE = 48
"""A crop is a grey square of `CROP_SIDE` pixels, with a centred window of `CROP_WINDOW_SIDE`."""
CROP_WINDOW_FRACTION = 8 / 9
"""The window is this central fraction of a crop file's sides. The rest is the margin for jitter."""
TEMPLATE = np.array([0.325 + 0.33j, 0.675 + 0.33j, 0.36 + 0.69j, 0.64 + 0.69j])
"""The eyes and mouth corners in a window of side 1, as x + yj. They lie there in the mean Caltech crop."""
MIN_WINDOW = 22
"""Faces whose window has a shorter side in the image are too blurred to learn from."""
MAX_NOSE_SHIFT = 0.11
MAX_TEMPLATE_ERROR = 0.06
"""In window sides: how far a frontal face's nose is from the centre line, and its other points from the template."""
MAX_ROLL = np.radians(30)
BLUR_COLUMN, OCCLUSION_COLUMN = map(BOX_COLUMNS.split().index, ("blur", "occlusion"))
HEAVY_BLUR = 2

SHIFT, LOG_SCALE, ROLL, LOG_GAMMA, SHADING = 0.8, 0.06, np.radians(5), 0.35, 0.25
"""Jitter. The scanner steps by 2 pixels and by 10% in scale, so most faces are slightly misaligned."""


def read_gray(path: Path) -> np.ndarray:
    return cv2.cvtColor(read_image(path), cv2.COLOR_RGB2GRAY)


def load_crop_files(paths: Sequence[Path]) -> list[np.ndarray]:
    """A crop from each file, which shows one upright face from the forehead to the chin."""
    side = round(CROP_WINDOW_SIDE / CROP_WINDOW_FRACTION)
    return [
        np.pad(cv2.resize(read_gray(path), (side, side)), (CROP_SIDE - side) // 2, "edge")
        for path in tqdm(paths, "Reading crops", unit="image", leave=False, disable=None)
    ]


def load_wider_crops(root: Path, samples: Sequence[Sample]) -> list[np.ndarray]:
    """A crop of each clear frontal face in WIDER FACE's training samples, rotated and scaled to fit `TEMPLATE`.

    Occluded and heavily blurred faces are left out: stages that must keep those reject almost nothing.
    """
    labels = read_box_list(root / "wider_face_split" / "wider_face_train_bbx_gt.txt")
    crops = []
    for sample in tqdm(samples, "Aligning faces", unit="image", leave=False, disable=None):
        rows = labels[sample.path.relative_to(get_image_directory(root, "train")).as_posix()]
        is_clear = (rows[:, OCCLUSION_COLUMN] == 0) & (rows[:, BLUR_COLUMN] < HEAVY_BLUR) & ~sample.ignored
        windows = fit_frontal_windows(sample.landmarks[is_clear])
        if windows:
            gray = read_gray(sample.path)
            crops += [_warp_square(gray, centre, side / CROP_WINDOW_SIDE, CROP_SIDE) for centre, side in windows]
    return crops


def fit_frontal_windows(landmarks: np.ndarray) -> list[tuple[complex, complex]]:
    """The centre and the top edge, as x + yj, of the window on each usable face among (N, 5, 2) landmarks."""
    points = landmarks[np.isfinite(landmarks).all((1, 2))] @ np.array([1, 1j])
    outer, template = points[:, [0, 1, 3, 4]], TEMPLATE - TEMPLATE.mean()
    edges = outer @ template.conj() / np.vdot(template, template)
    centres = outer.mean(1) + edges * (0.5 + 0.5j - TEMPLATE.mean())
    usable = (abs(edges) >= MIN_WINDOW) & (abs(np.angle(edges)) <= MAX_ROLL)
    points, edges, centres = points[usable], edges[usable], centres[usable]
    fitted = (points - centres[:, None]) / edges[:, None] + (0.5 + 0.5j)
    template_error = abs(fitted[:, [0, 1, 3, 4]] - TEMPLATE).max(1)
    frontal = (abs(fitted[:, 2].real - 0.5) <= MAX_NOSE_SHIFT) & (template_error <= MAX_TEMPLATE_ERROR)
    return list(zip(centres[frontal], edges[frontal], strict=True))


def compute_mean_face(crops: np.ndarray) -> np.ndarray:
    """The mean of the crops' windows."""
    margin = (CROP_SIDE - CROP_WINDOW_SIDE) // 2
    return crops[:, margin:-margin, margin:-margin].mean(0)


def augment_crops(crops: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, WINDOW_SIZE, WINDOW_SIZE) uint8 patches from the crops: mirrored, shifted, rotated and shaded."""
    step = CROP_WINDOW_SIDE / WINDOW_SIZE
    centres = CROP_SIDE / 2 * (1 + 1j) + step * rng.uniform(-SHIFT, SHIFT, (count, 2)) @ np.array([1, 1j])
    steps = step * np.exp(rng.uniform(-LOG_SCALE, LOG_SCALE, count) + 1j * rng.normal(0, ROLL, count))
    crop_indices = np.resize(rng.permutation(len(crops)), count)
    patches = np.stack(
        [_warp_square(crops[crop_indices[index]], centres[index], steps[index], WINDOW_SIZE) for index in range(count)]
    )
    mirrored = rng.random(count) < 0.5
    patches[mirrored] = patches[mirrored, :, ::-1]
    gammas, slopes = (rng.uniform(-limit, limit, (count, 1, 1)).astype(np.float32) for limit in (LOG_GAMMA, SHADING))
    shaded = (
        255
        * (patches / np.float32(255)) ** np.exp(gammas)
        * (1 + slopes * np.linspace(-1, 1, WINDOW_SIZE, dtype=np.float32))
    )
    return np.minimum(np.rint(shaded), 255).astype(np.uint8)


def _warp_square(gray: np.ndarray, centre: complex, step: complex, side: int) -> np.ndarray:
    """A square around `centre`, in which a pixel to the right is `step` further. It aliases as the scanner does."""
    origin = centre - step * (side - 1) / 2 * (1 + 1j) - (0.5 + 0.5j)
    matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(gray, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
