"""The masked faces of three public data sets, each with `images/` and `labels/` in Pascal VOC or YOLO format."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from gluonface.core.errors import InputError
from gluonface.data.label_lines import read_lines

MASK_SETS = ("mafa", "kaggle_mask", "web_mask")
MASKED_VOC_CLASSES = ("HaveMask", "with_mask", "mask_weared_incorrect")
MASKED_YOLO_CLASS = 0


def read_masked_boxes(image_path: Path, width: int, height: int) -> np.ndarray:
    """Return the (N, 4) x1 y1 x2 y2 boxes of the masked faces in an image of `width` × `height` pixels."""
    voc_path = image_path.parent.parent / "labels" / f"{image_path.stem}.xml"
    if voc_path.is_file():
        return _read_voc_boxes(voc_path)
    lines = read_lines(voc_path.with_suffix(".txt"))
    rows = np.array([line.numbers(5, "class, centre x and y, width, height") for line in lines]).reshape(-1, 5)
    centres, sizes = np.hsplit(rows[rows[:, 0] == MASKED_YOLO_CLASS, 1:], 2)
    return np.hstack([centres - sizes / 2, centres + sizes / 2]) * (width, height, width, height)


def _read_voc_boxes(path: Path) -> np.ndarray:
    try:
        boxes = [
            [float(element.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")]
            for element in ElementTree.parse(path).iter("object")
            if element.findtext("name") in MASKED_VOC_CLASSES
        ]
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path} is not a valid Pascal VOC annotation ({error})") from error
    return np.array(boxes).reshape(-1, 4)
