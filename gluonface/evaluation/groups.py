"""Recall by group on WIDER FACE validation. A group is the set of faces that share one attribute value."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from gluonface.core.errors import InputError
from gluonface.core.images import read_image
from gluonface.data.face_attributes import FaceAttributes
from gluonface.data.wider import get_image_directory, select_present_files
from gluonface.data.wider_truth import Truth, read_truth
from gluonface.evaluation.recall import Recall, mark_detected
from gluonface.evaluation.running import Predict, map_images


def evaluate_groups(
    root: Path,
    attributes: Sequence[FaceAttributes],
    predict: Predict,
    min_height: float,
    allow_missing: bool = False,
    jobs: int = 1,
) -> dict[str, dict[str, Recall]]:
    """Return the recall by attribute name and value, over the faces that are at least `min_height` pixels high.

    Args:
        root: The widerface directory.
        predict: Detects faces at the threshold to evaluate.
        allow_missing: Whether to evaluate the images that are present, if some are not.
        jobs: The number of threads that call `predict`.
    """
    truths = {f"{truth.name}.jpg": truth for truth in read_truth(root)}
    faces_by_image = defaultdict(list)
    for (name, face_index), face in _index_faces(attributes, truths).items():
        _, top, _, bottom = truths[name].boxes[face_index]
        if bottom - top >= min_height:
            faces_by_image[name].append(face)
    if not faces_by_image:
        raise InputError(f"no face with attributes is at least min_height={min_height:g} pixels high")
    directory = get_image_directory(root, "val")
    names = select_present_files(directory, list(faces_by_image), allow_missing)
    detected_masks = map_images(
        lambda name: mark_detected(predict(read_image(directory / name)), truths[name].boxes), names, jobs
    )
    outcomes: dict[str, dict[str, list[np.bool_]]] = defaultdict(lambda: defaultdict(list))
    for name, detected in zip(names, detected_masks, strict=True):
        for face in faces_by_image[name]:
            for attribute, value in face.values.items():
                outcomes[attribute][value].append(detected[face.face_index])
    return {
        attribute: {value: Recall.from_outcomes(groups[value]) for value in sorted(groups, key=str.casefold)}
        for attribute, groups in sorted(outcomes.items())
    }


def _index_faces(
    attributes: Sequence[FaceAttributes], truths: Mapping[str, Truth]
) -> dict[tuple[str, int], FaceAttributes]:
    """Validate each row against `truths`, and key it by its image name there and its face index."""
    names_by_stem = {_get_stem(name): name for name in truths}
    faces: dict[tuple[str, int], FaceAttributes] = {}
    for face in attributes:
        name = names_by_stem.get(_get_stem(face.file_name))
        if name is None:
            raise InputError(f"{face.location}: file={face.file_name!r} is not a WIDER FACE validation image")
        box_count = len(truths[name].boxes)
        if face.face_index >= box_count:
            raise InputError(f"{face.location}: face={face.face_index} must be in 0..{box_count - 1} for {name}")
        first = faces.setdefault((name, face.face_index), face)
        if first.values != face.values:
            raise InputError(f"{face.location}: face={face.face_index} of {name} conflicts with {first.location}")
    return faces


def _get_stem(file_name: str) -> str:
    """Return the case-folded stem, which is unique in WIDER FACE. Both path separators are accepted."""
    return PureWindowsPath(file_name).stem.casefold()
