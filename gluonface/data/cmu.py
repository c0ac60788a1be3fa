"""The MIT+CMU frontal face test set (Rowley, Baluja and Kanade; Sung and Poggio)."""

import logging
import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gluonface.core.errors import InputError
from gluonface.data.label_lines import read_lines

logger = logging.getLogger(__name__)

IMAGE_COUNT = 130
IMAGE_SUFFIXES = (".gif", ".jpg", ".jpeg", ".png", ".pgm")
POINTS = "x and y of both eyes, the nose, and the mouth's left corner, centre and right corner"


class CmuImage(NamedTuple):
    """An image and the (N, 6, 2) float32 `POINTS` of its faces."""

    path: Path
    points: np.ndarray


def read_cmu(directory: str | os.PathLike[str], allow_missing: bool = False) -> list[CmuImage]:
    """Every image in `directory`/images, with its faces from `directory`/landmarks.txt.

    Labels and images are paired by stem, in any letter case. The labels also cover a set of rotated faces, which is
    normally absent. Fewer than 130 images are an error without `allow_missing`.
    """
    images = Path(directory) / "images"
    faces = defaultdict(list)
    for line in read_lines(Path(directory) / "landmarks.txt"):
        name, *numbers = line.text.split()
        faces[Path(name).stem.lower()].append(
            line._replace(text=" ".join(numbers)).numbers(12, f"{POINTS}, after a name")
        )
    paths = sorted(path for path in images.glob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    stems = [path.stem.lower() for path in paths]
    if len(set(stems)) < len(stems):
        raise InputError(f"{images} holds {max(stems, key=stems.count)} twice, under different endings")
    if not faces.keys() & stems:
        raise InputError(f"{images} holds no image that landmarks.txt names")
    if len(paths) < IMAGE_COUNT:
        message = f"{images} holds only {len(paths)} of the {IMAGE_COUNT} images"
        if not allow_missing:
            raise InputError(f"{message}; pass --allow-missing to use those")
        logger.warning(message)
    return [
        CmuImage(path, np.array(faces[stem], np.float32).reshape(-1, 6, 2))
        for path, stem in zip(paths, stems, strict=True)
    ]
