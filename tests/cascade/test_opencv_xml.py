import contextlib
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gluonface.cascade import opencv_xml
from gluonface.cascade.finder import open_cascade
from gluonface.cascade.opencv_xml import read_opencv_xml, write_opencv_xml
from gluonface.cascade.scanner import Scanner
from gluonface.core.errors import InputError

CURRENT = """<?xml version="1.0"?>
<!------ A tree of two nodes, and a stump. ------>
<opencv_storage><cascade>
<stageType>BOOST</stageType><featureType>HAAR</featureType><height>10</height><width>12</width>
<stages><_><stageThreshold>0.5</stageThreshold><weakClassifiers>
  <_><internalNodes>0 1 0 0.25 -1 -2 1 -0.125</internalNodes><leafValues>1. 2. 3.</leafValues></_>
  <_><internalNodes>0 -1 1 0.75</internalNodes><leafValues>-4. 5.</leafValues></_>
</weakClassifiers></_></stages>
<features>
  <_><rects><_>0 0 12 10 -1.</_><_>0 5 12 5 2.</_></rects></_>
  <_><rects><_>6 1 4 4 -1.</_><_>6 1 2 4 2.</_></rects><tilted>1</tilted></_>
</features></cascade></opencv_storage>
"""
UPRIGHT = "<feature><rects><_>0 0 12 10 -1.</_><_>0 5 12 5 2.</_></rects><tilted>0</tilted></feature>"
TILTED = "<feature><rects><_>6 1 4 4 -1.</_><_>6 1 2 4 2.</_></rects><tilted>1</tilted></feature>"
LEGACY = f"""<opencv_storage><any_name type_id="opencv-haar-classifier"><size>12 10</size><stages><_><trees>
<_><_>{UPRIGHT}<threshold>0.25</threshold><left_val>1</left_val><right_node>1</right_node></_>
   <_>{TILTED}<threshold>-0.125</threshold><left_val>2</left_val><right_val>3</right_val></_></_>
<_><_>{TILTED}<threshold>0.75</threshold><left_val>-4</left_val><right_val>5</right_val></_></_>
</trees><stage_threshold>0.5</stage_threshold></_></stages></any_name></opencv_storage>"""


def read_text(text, directory):
    (directory / "given.xml").write_bytes(text.encode())
    return read_opencv_xml(directory / "given.xml")


@pytest.mark.parametrize(
    "text", [CURRENT, LEGACY, "\ufeff" + CURRENT.replace("\n", "\r\n")], ids=["current", "older", "windows"]
)
def test_trees_and_tilted_features_are_read(text, tmp_path):
    cascade = read_text(text, tmp_path)
    assert (cascade.width, cascade.height, cascade.stage_ends.tolist()) == (12, 10, [3])
    assert cascade.votes.tolist() == [[1, 0], [2, 3], [-4, 5]]
    assert cascade.jumps.tolist() == [[2, 1], [1, 1], [1, 1]]
    assert cascade.thresholds.tolist() == [0.25, -0.125, 0.75]
    assert cascade.tilted.tolist() == [False, True, True]
    assert cascade.rectangles[2].tolist() == [[6, 1, 4, 4], [6, 1, 2, 4], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("HAAR", "LBP", "featureType is LBP"),
        ("HAAR", "HOG", "featureType is HOG"),
        ("opencv_storage", "annotation", "<annotation>"),
        ("stages>", "camera_matrix>", "holds no cascade"),
        ("</features>", "", "mismatched tag"),
        ("0 -1 1 0.75", "0 -1 2 0.75", "feature 2"),
        ("0 -1 1 0.75", "0 -1 -1 0.75", "feature -1"),
        ("0 -1 1 0.75", "0 -2 1 0.75", "leaf 2"),
        ("0 -1 1 0.75", "1 -1 1 0.75", "node 1"),
        ("0 -1 1 0.75", "0 -1 1", "four numbers"),
        ("0 -1 1 0.75", "0 -1 1 nan", "finite"),
        ("0 -1 1 0.75", "0 -1 1 1e300", "finite"),
        ("-1 -2 1", "1 -2 1", r"jumps\[1\]=\[0, 1\] must be in 1..2"),
        ("0 5 12 5", "0 6 12 5", "leaves the 12×10 window"),
        ("0 5 12 5", "-1 5 12 5", "leaves the 12×10 window"),
        ("0 5 12 5", "4294967296 5 12 5", "leaves the window"),
        ("6 1 4 4", "3 1 4 4", "leaves the 12×10 window"),
        ("6 1 4 4", "6 3 4 4", "leaves the 12×10 window"),
        ("<width>12", "<width>9999", "sides must be"),
    ],
)
def test_other_and_damaged_files_are_refused_by_name(old, new, cause, tmp_path):
    with pytest.raises(InputError, match=f"given.xml.*{cause}"):
        read_text(CURRENT.replace(old, new), tmp_path)


@settings(max_examples=150)
@given(st.sampled_from([CURRENT, LEGACY]), st.integers(0, 99), st.integers(-20, 20) | st.integers() | st.floats())
def test_any_number_is_refused_or_safe_to_scan(tmp_path_factory, text, index, number):
    spans = [found.span() for found in re.finditer(r"-?[\d.]+(?=[ <])", text)]
    start, end = spans[index % len(spans)]
    with contextlib.suppress(InputError):
        cascade = read_text(f"{text[:start]}{number}{text[end:]}", tmp_path_factory.getbasetemp())
        boxes = Scanner(cascade).scan(np.random.default_rng(0).integers(0, 256, (22, 22), np.uint8)).boxes
        assert ((boxes >= 0) & (boxes <= 22)).all()


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(opencv_xml, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        read_text(CURRENT, tmp_path)


def test_an_export_reads_back_with_the_same_windows_and_margins(gray, tmp_path):
    cascade = open_cascade("viola_jones")
    write_opencv_xml(cascade, tmp_path / "ours.xml")
    expected, found = Scanner(cascade).scan(gray), Scanner(read_opencv_xml(tmp_path / "ours.xml")).scan(gray)
    assert len(expected.boxes) > 10
    np.testing.assert_array_equal(found.boxes, expected.boxes)
    np.testing.assert_array_equal(found.margins, expected.margins)


def test_trees_are_not_exported(tmp_path):
    with pytest.raises(InputError, match="has trees"):
        write_opencv_xml(read_text(CURRENT, tmp_path), tmp_path / "out.xml")
