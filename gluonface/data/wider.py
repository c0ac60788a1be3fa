"""WIDER FACE: the official box lists, and RetinaFace's landmark labels for the training split."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gluonface.core.errors import InputError
from gluonface.data.label_lines import Line, read_lines, read_next_line
from gluonface.data.sample import Sample

logger = logging.getLogger(__name__)

BOX_COLUMNS = "x y w h blur expression illumination invalid occlusion pose"
INVALID_COLUMN = BOX_COLUMNS.split().index("invalid")
LandmarksByBox = dict[tuple[float, ...], np.ndarray]
"""One image's (5, 2) landmarks by their face's x y w h."""


def read_wider(root: str | os.PathLike[str], split: str, allow_missing: bool = False) -> list[Sample]:
    """The images of the "train" or "val" split under the widerface directory `root`, in the order of the official list.

    Faces marked invalid are `ignored`. Only "train" has landmarks. Images that are listed but absent are an error, or
    with `allow_missing` are left out.
    """
    if split not in ("train", "val"):
        raise InputError(f"WIDER FACE has labels for the splits train and val, not {split!r}")
    root = Path(root)
    faces = read_box_list(root / "wider_face_split" / f"wider_face_{split}_bbx_gt.txt")
    directory = get_image_directory(root, split)
    names = select_present_files(directory, list(faces), allow_missing)
    landmarks = read_landmark_list(root / "retinaface_gt_v1.1" / "train" / "label.txt") if split == "train" else {}
    unmatched = sum(
        len(landmarks.get(name, {}).keys() - set(map(tuple, faces[name][:, :4].tolist()))) for name in names
    )
    if unmatched:
        logger.warning("The landmarks of %d faces are left out: their boxes are not in the official list", unmatched)
    return [_make_sample(directory / name, faces[name], landmarks.get(name, {})) for name in names]


def get_image_directory(root: Path, split: str) -> Path:
    return root / f"WIDER_{split}" / "images"


def select_present_files(
    directory: Path, names: Sequence[str], allow_missing: bool, description: str = "images"
) -> list[str]:
    """The `names` that are files under `directory`, after saying how many are not."""
    present = [name for name in names if (directory / name).is_file()]
    if len(present) < len(names):
        message = f"{len(names) - len(present):,} of {len(names):,} {description} are missing from {directory}"
        if not present:
            raise InputError(f"{message}, for example {names[0]}")
        if not allow_missing:
            raise InputError(f"{message}; --allow-missing uses the other {len(present):,}")
        logger.warning("%s; using the other %s", message, f"{len(present):,}")
    return present


def read_box_list(path: Path) -> dict[str, np.ndarray]:
    """A `*_bbx_gt.txt` file as image name to (N, 10) rows of `BOX_COLUMNS`."""
    faces: dict[str, np.ndarray] = {}
    lines = read_lines(path)
    rows: list[list[float]] | None = None
    for line in lines:
        if rows == [] and set(line.text.split()) == {"0"}:
            continue  # the official list gives an image without faces one row of zeros
        name = _parse_image_name(line, line.text)
        if name in faces:
            raise line.error("an image that is not listed yet")
        count = read_next_line(lines, line, "the number of faces").face_count()
        expected = f"all {count} faces of {name}"
        rows = [read_next_line(lines, line, expected).numbers(10, BOX_COLUMNS) for _ in range(count)]
        faces[name] = np.array(rows).reshape(-1, 10)
    if not faces:
        raise InputError(f"{path} lists no images")
    return faces


def read_landmark_list(path: Path) -> dict[str, LandmarksByBox]:
    """RetinaFace's `label.txt` as image name to the faces that have landmarks. Occluded points are kept."""
    images: dict[str, LandmarksByBox] = {}
    faces = None
    for line in read_lines(path):
        if line.text.startswith("#"):
            faces = images.setdefault(_parse_image_name(line, line.text[1:].strip()), {})
        elif faces is None:
            raise line.error("'# ' and the name of an image")
        else:
            row = line.numbers(20, "x y w h, five times x y flag, blur")
            if max(row[6:19:3]) >= 0:
                points = np.array(row[4:19], np.float32).reshape(5, 3)
                faces[tuple(row[:4])] = np.where(points[:, 2:] >= 0, points[:, :2], np.nan)
    if not images:
        raise InputError(f"{path} lists no images")
    return images


def _parse_image_name(line: Line, text: str) -> str:
    if not text.lower().endswith((".jpg", ".jpeg", ".png")):
        raise line.error("the name of an image")
    return text.replace("\\", "/")


def _make_sample(path: Path, rows: np.ndarray, labelled: LandmarksByBox) -> Sample:
    landmarks = np.full((len(rows), 5, 2), np.nan, np.float32)
    for index, box in enumerate(map(tuple, rows[:, :4].tolist())):
        if box in labelled:
            landmarks[index] = labelled[box]
    boxes = np.concatenate([rows[:, :2], rows[:, :2] + rows[:, 2:4]], 1).astype(np.float32)
    return Sample(path, boxes, landmarks, rows[:, INVALID_COLUMN] != 0)
