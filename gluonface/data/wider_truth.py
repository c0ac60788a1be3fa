"""The ground truth of WIDER FACE's official evaluation tools."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gluonface.data.matlab import read_variables

SUBSETS = ("easy", "medium", "hard")


class Truth(NamedTuple):
    """The labels of one validation image.

    Attributes:
        name: `event/stem`, without a suffix.
        boxes: (N, 4) float64, x1 y1 x2 y2. A few have no area, and some of those count.
        counted: (N, 3) bool, whether each face counts in each of `SUBSETS`. The others are ignored there.
    """

    name: str
    boxes: np.ndarray
    counted: np.ndarray


def read_truth(root: str | os.PathLike[str]) -> list[Truth]:
    """Every validation image of the widerface directory `root`, in the official order."""
    directory = Path(root) / "eval_tools" / "ground_truth"
    events, stems, faces = read_variables(directory / "wider_face_val.mat", "event_list", "file_list", "face_bbx_list")
    names = [f"{event[0]}/{stem[0]}" for event, own in zip(events.flat, stems.flat, strict=True) for stem in own.flat]
    lists = [_flatten_events(*read_variables(directory / f"wider_{subset}_val.mat", "gt_list")) for subset in SUBSETS]
    return [
        _make_truth(name, rows, numbers)
        for name, rows, *numbers in zip(names, _flatten_events(faces), *lists, strict=True)
    ]


def _flatten_events(events: np.ndarray) -> list[np.ndarray]:
    """A cell array of events, each a cell array of images, as one list."""
    return [image for event in events.flat for image in event.flat]


def _make_truth(name: str, rows: np.ndarray, counted_numbers: list[np.ndarray]) -> Truth:
    boxes = rows.astype(np.float64).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    counted = np.zeros((len(boxes), len(SUBSETS)), bool)
    for subset, numbers in enumerate(counted_numbers):
        counted[numbers.astype(int).ravel() - 1, subset] = True
    return Truth(name, boxes, counted)
