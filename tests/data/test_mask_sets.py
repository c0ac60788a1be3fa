import numpy as np
import pytest

from gluonface import InputError
from gluonface.data.mask_sets import read_masked_boxes

VOC_OBJECT = (
    "<object><name>{}</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30</xmax><ymax>40</ymax></bndbox></object>"
)


def read_label(directory, name, text):
    (directory / "labels").mkdir()
    (directory / "labels" / name).write_text(text)
    return read_masked_boxes(directory / "images" / "a.b.jpg", 200, 100)


def test_voc_keeps_only_masked_faces(tmp_path):
    objects = "".join(map(VOC_OBJECT.format, ["HaveMask", "NoMask", "with_mask", "without_mask"]))
    assert read_label(tmp_path, "a.b.xml", f"<annotation>{objects}</annotation>").tolist() == [[1, 2, 30, 40]] * 2


def test_yolo_keeps_only_masked_faces_in_pixels(tmp_path):
    boxes = read_label(tmp_path, "a.b.txt", "0 0.5 0.5 0.1 0.4\n1 0.2 0.2 0.1 0.1\n")
    np.testing.assert_allclose(boxes, [[90, 30, 110, 70]])


def test_truncated_voc_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match=r"a\.b\.xml is not a valid Pascal VOC"):
        read_label(tmp_path, "a.b.xml", "<annotation>")
