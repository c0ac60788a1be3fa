"""Data sets with one 68-point face per file: AFLW2000's `.mat`, and iBUG's `.pts` (AFW, LFPW, 300-W).

Neither labels a box, so a face's box is the tightest one around its 68 points.
"""

import os
from pathlib import Path

import numpy as np

from gluonface.core.errors import InputError
from gluonface.data.label_lines import read_lines
from gluonface.data.matlab import read_variables
from gluonface.data.sample import Sample
from gluonface.data.wider import select_present_files

FIVE_OF_68 = [[36, 39], [42, 45], [30, 30], [48, 48], [54, 54]]
"""Each landmark is the mean of two points: an eye lies between its corners."""
FIVE_OF_21 = [7, 10, 14, 17, 19]
"""The same among AFLW's own 21 points. A few files add two more at the end."""
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
PTS_HEADER = ("version: 1", "n_points: 68", "{")


def read_landmark_set(directory: str | os.PathLike[str], allow_missing: bool = False) -> list[Sample]:
    """One sample for each `.mat` or `.pts` file directly in `directory`, with the image of the same stem."""
    directory = Path(directory)
    files = sorted(path for path in directory.iterdir() if not path.name.startswith("."))
    images = {path.stem: path.name for path in files if path.suffix.lower() in IMAGE_SUFFIXES}
    labels = {images.get(path.stem, f"{path.stem}.jpg"): path for path in files if path.suffix.lower() in READERS}
    if not labels:
        raise InputError(f"{directory} holds no AFLW2000 .mat files and no iBUG .pts files")
    return [
        _make_sample(directory / name, labels[name])
        for name in select_present_files(directory, list(labels), allow_missing)
    ]


def read_pts(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The (68, 2) points and (5, 2) landmarks of an iBUG file, made zero-based."""
    lines = list(read_lines(path))
    for line, expected in zip(lines, PTS_HEADER, strict=False):
        if "".join(line.text.lower().split()) != "".join(expected.split()):
            raise line.error(repr(expected))
    points = np.array([line.numbers(2, "x y") for line in lines[3:71]]) - 1
    if len(lines) < 72:
        raise InputError(f"{path}, line {lines[-1].number if lines else 1}: the file ends before its closing brace")
    if lines[71].text != "}":
        raise lines[71].error("'}' after 68 points")
    return points, points[FIVE_OF_68].mean(1)


def read_aflw2000(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The fitted (68, 2) points of an AFLW2000 file, and AFLW's own (5, 2) landmarks, NaN where hidden. Zero-based."""
    fitted, labelled = read_variables(path, "pt3d_68", "pt2d")
    if fitted.shape != (3, 68) or not np.isfinite(fitted).all() or len(labelled) != 2 or labelled.shape[1] < 21:
        raise InputError(f"{path}: expected pt3d_68 as 3×68 numbers and pt2d as 2×21")
    landmarks = labelled.T[FIVE_OF_21].astype(np.float64)
    return fitted[:2].T - 1, np.where((landmarks < 0).any(1, keepdims=True), np.nan, landmarks - 1)


READERS = {".pts": read_pts, ".mat": read_aflw2000}


def _make_sample(image: Path, label: Path) -> Sample:
    points, landmarks = READERS[label.suffix.lower()](label)
    box = np.concatenate([points.min(0), points.max(0)])
    return Sample(image, box[None].astype(np.float32), landmarks[None].astype(np.float32), np.zeros(1, bool))
