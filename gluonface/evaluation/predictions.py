"""WIDER FACE's prediction files: the image's name, the number of faces, then rows of `x y w h score`."""

from pathlib import Path

import numpy as np

from gluonface.core.errors import InputError
from gluonface.core.faces import Faces
from gluonface.core.files import atomic_path
from gluonface.data.label_lines import read_lines, read_next_line


def read_prediction(path: Path) -> Faces:
    """The faces of one prediction file, best first, without landmarks. Scores may have any range."""
    lines = read_lines(path)
    name = next(lines, None)
    if name is None:
        raise InputError(f"{path} is empty: an image without faces needs its name and a count of 0")
    count_line = read_next_line(lines, name, "the number of faces")
    count = count_line.face_count()
    rows = np.array([line.numbers(5, "x y w h score") for line in lines]).reshape(-1, 5)
    if len(rows) != count:
        raise count_line.error(f"{len(rows)}, the number of rows that follow")
    rows[:, 2:4] += rows[:, :2]
    rows = rows[np.argsort(-rows[:, 4], kind="stable")].astype(np.float32)
    return Faces(rows[:, :4], rows[:, 4], np.full((count, 5, 2), np.nan, np.float32))


def write_prediction(path: Path, faces: Faces) -> None:
    """Write one image's faces, with enough digits to read the same float32 values back."""
    corners = faces.boxes.astype(np.float64)
    rows = np.column_stack([corners[:, :2], corners[:, 2:] - corners[:, :2], faces.scores])
    with atomic_path(path) as partial:
        np.savetxt(partial, rows, "%.10g", header=f"{path.stem}\n{len(faces)}", comments="", encoding="utf-8")
