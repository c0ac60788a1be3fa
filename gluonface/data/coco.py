"""Users' own faces, from a COCO JSON file with or without keypoints."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from gluonface.core.boxes import MIRRORED_LANDMARKS
from gluonface.core.errors import InputError
from gluonface.data.sample import Sample
from gluonface.data.wider import select_present_files

FACE_CATEGORIES = ("face", "faces", "human face", "human_face")
KEYPOINT_WORDS = ("eye", "eye", "nose", "mouth", "mouth")


def read_coco(path: str | os.PathLike[str], images: Path | None = None, allow_missing: bool = False) -> list[Sample]:
    """The labelled images, whose file names are relative to `images` or else to the JSON file's directory.

    Faces are the only category in use, or else the one called "face". Crowds are `ignored`. Keypoints must be five:
    eyes, nose and mouth corners, in that order unless the category's names give another.
    """
    path = Path(path)
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    try:
        names, labels = _parse_document(document)
    except KeyError as error:
        raise InputError(f"{path} is not in COCO's format: {error} is missing") from error
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error
    directory = images or path.parent
    present = set(select_present_files(directory, list(names.values()), allow_missing))
    return [_make_sample(directory / name, labels[key]) for key, name in names.items() if name in present]


def _parse_document(document: Any) -> tuple[dict[Any, str], dict[Any, list[np.ndarray]]]:
    """By image id, the file name and the rows of 4 box, 10 landmark and 1 crowd values."""
    if not isinstance(document, dict):
        raise ValueError('expected an object with "images" and "annotations"')
    names = {image["id"]: image["file_name"].replace("\\", "/") for image in document["images"]}
    if not names or len(names) < len(document["images"]):
        raise ValueError('"images" must list one or more images, each with an id of its own')
    categories = _find_face_categories(document)
    labels: dict[Any, list[np.ndarray]] = {key: [] for key in names}
    for position, annotation in enumerate(document["annotations"]):
        try:
            if annotation.get("category_id") in categories:
                if annotation["image_id"] not in labels:
                    raise ValueError(f"no image has the id {annotation['image_id']!r}")
                labels[annotation["image_id"]].append(
                    _parse_annotation(annotation, categories[annotation.get("category_id")])
                )
        except (KeyError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(f"annotation {annotation.get('id', f'number {position + 1}')}: {cause}") from error
    return names, labels


def _find_face_categories(document: dict[str, Any]) -> dict[Any, list[int]]:
    """By the id of each category that means a face, where its keypoints list the eyes, nose and mouth corners."""
    described = {category["id"]: category for category in document.get("categories", [])}
    used = {annotation.get("category_id") for annotation in document["annotations"]}
    name_of = {key: str(described.get(key, {}).get("name", key)) for key in used}
    faces = [key for key in used if len(used) == 1 or name_of[key].strip().lower() in FACE_CATEGORIES]
    if used and not faces:
        raise ValueError(f'of the categories {", ".join(sorted(name_of.values()))}, none is called "face"')
    return {key: _find_keypoint_order(described.get(key, {}).get("keypoints") or []) for key in faces}


def _find_keypoint_order(names: list[str]) -> list[int]:
    order = [i for word in dict.fromkeys(KEYPOINT_WORDS) for i, name in enumerate(names) if word in str(name).lower()]
    if not order:
        return list(range(5))
    if (
        len(order) != 5
        or len(names) != 5
        or any(w not in names[i].lower() for i, w in zip(order, KEYPOINT_WORDS, strict=True))
    ):
        raise ValueError(f"the keypoints must be two eyes, the nose and two mouth corners, not {', '.join(names)}")
    return order


def _parse_annotation(annotation: dict[str, Any], order: list[int]) -> np.ndarray:
    box = np.array(annotation["bbox"], np.float32)
    if box.shape != (4,) or not np.isfinite(box).all() or (box[2:] < 0).any():
        raise ValueError(f"bbox must be x, y, width, height, not {annotation['bbox']}")
    keypoints = np.array(annotation.get("keypoints") or [0] * 15, np.float32)
    if keypoints.size != 15 or not np.isfinite(keypoints).all():
        raise ValueError(f"keypoints must be five times x, y, visibility, not {annotation['keypoints']}")
    keypoints = keypoints.reshape(5, 3)[order]
    points = _order_left_first(np.where(keypoints[:, 2:] > 0, keypoints[:, :2], np.nan))
    crowd = float(annotation.get("iscrowd") or 0) or float(annotation.get("ignore") or 0)
    return np.concatenate([box[:2], box[:2] + box[2:], points.ravel(), [crowd]])


def _order_left_first(points: np.ndarray) -> np.ndarray:
    """Labelling tools differ on whose left "left" is, so go by where the points lie, as the face's own axis sees it."""
    down = points[3:].mean(0) - points[:2].mean(0)
    right = np.array([down[1], -down[0]]) if np.isfinite(down).all() else np.array([1, 0])
    if np.nansum([(points[1] - points[0]) @ right, (points[4] - points[3]) @ right]) < 0:
        return points[MIRRORED_LANDMARKS]
    return points


def _make_sample(path: Path, rows: list[np.ndarray]) -> Sample:
    table = np.array(rows, np.float32).reshape(-1, 15)
    return Sample(path, table[:, :4], table[:, 4:14].reshape(-1, 5, 2), table[:, 14] != 0)
