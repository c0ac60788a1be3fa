"""OpenCV's XML files of Haar cascades: reading the current and the legacy layout, and writing the current one."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from gluonface.cascade.model import MAX_SIDE, NODE_ARRAYS, Cascade
from gluonface.core.errors import InputError
from gluonface.core.files import atomic_path

MAX_BYTES = 64 * 2**20
"""OpenCV's largest cascade has under 3 MB."""
COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
"""Many cascades have runs of hyphens in their licence comment, which OpenCV allows and XML does not."""


class _Feature(NamedTuple):
    rectangles: list[list[int]]
    weights: list[float]
    tilted: bool


class _Node(NamedTuple):
    """Each branch is the index of another node of the tree (an int), or a leaf's vote (a float)."""

    feature: _Feature
    threshold: float
    branches: list[int | float]


_Stage = tuple[list[list[_Node]], float]
"""Trees and a threshold."""


def read_opencv_xml(path: str | os.PathLike[str]) -> Cascade:
    """The Haar cascade in one of OpenCV's files. Any other XML raises InputError."""
    if Path(path).stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB for a cascade")
    try:
        root = ElementTree.fromstring(COMMENT.sub(lambda found: b"\n" * found[0].count(b"\n"), Path(path).read_bytes()))
        if root.tag != "opencv_storage":
            raise InputError(f"its root element is <{root.tag}>, not <opencv_storage>")
        top = _get_child(root, "*[stages]", "cascade")
        return _read_legacy(top) if top.find("size") is not None else _read_current(top)
    except (ElementTree.ParseError, ValueError, LookupError, ArithmeticError) as error:
        raise InputError(f"{path} is not a usable OpenCV Haar cascade: {error}") from error


def _get_child(parent: Element, tag: str, name: str = "") -> Element:
    child = parent.find(tag)
    if child is None:
        raise InputError(f"<{parent.tag}> holds no {name or f'<{tag}>'}")
    return child


def _get_text(parent: Element, tag: str) -> str:
    return (_get_child(parent, tag).text or "").strip()


def _check_index(index: int, count: int, kind: str) -> int:
    if not 0 <= index < count:
        raise InputError(f"a node refers to {kind} {index}, but there are {count}")
    return index


def _read_feature(element: Element) -> _Feature:
    rows = [(rectangle.text or "").split() for rectangle in _get_child(element, "rects")]
    if not 1 <= len(rows) <= 3 or any(len(row) != 5 for row in rows):
        raise InputError("a feature must have one to three rectangles of five numbers")
    if any(abs(int(token)) > MAX_SIDE for row in rows for token in row[:4]):
        raise InputError("a rectangle leaves the window")
    rows += [["0"] * 5] * (3 - len(rows))
    tilted = bool(int(element.findtext("tilted", "0")))
    return _Feature([[int(token) for token in row[:4]] for row in rows], [float(row[4]) for row in rows], tilted)


def _read_current(top: Element) -> Cascade:
    for tag, expected in (("featureType", "HAAR"), ("stageType", "BOOST")):
        if _get_text(top, tag) != expected:
            raise InputError(f"its {tag} is {_get_text(top, tag)}, not {expected}")
    features = [_read_feature(element) for element in _get_child(top, "features")]
    stages = [
        (
            [_read_tree(tree, features) for tree in _get_child(stage, "weakClassifiers")],
            float(_get_text(stage, "stageThreshold")),
        )
        for stage in _get_child(top, "stages")
    ]
    return _build_cascade(int(_get_text(top, "width")), int(_get_text(top, "height")), stages)


def _read_tree(element: Element, features: list[_Feature]) -> list[_Node]:
    tokens = _get_text(element, "internalNodes").split()
    leaves = [float(token) for token in _get_text(element, "leafValues").split()]
    if len(tokens) % 4:
        raise InputError("<internalNodes> must hold four numbers for each node")
    nodes = []
    for start in range(0, len(tokens), 4):
        *children, feature = (int(token) for token in tokens[start : start + 3])
        branches = [child if child > 0 else leaves[_check_index(-child, len(leaves), "leaf")] for child in children]
        nodes.append(
            _Node(features[_check_index(feature, len(features), "feature")], float(tokens[start + 3]), branches)
        )
    return nodes


def _read_legacy(top: Element) -> Cascade:
    width, height = (int(token) for token in _get_text(top, "size").split())
    stages = [
        (
            [[_read_legacy_node(node) for node in tree] for tree in _get_child(stage, "trees")],
            float(_get_text(stage, "stage_threshold")),
        )
        for stage in _get_child(top, "stages")
    ]
    return _build_cascade(width, height, stages)


def _read_legacy_node(node: Element) -> _Node:
    branches = [
        float(_get_text(node, f"{side}_val"))
        if node.find(f"{side}_node") is None
        else int(_get_text(node, f"{side}_node"))
        for side in ("left", "right")
    ]
    return _Node(_read_feature(_get_child(node, "feature")), float(_get_text(node, "threshold")), branches)


@np.errstate(over="ignore")  # Cascade rejects values that overflowed to infinity
def _build_cascade(width: int, height: int, stages: list[_Stage]) -> Cascade:
    """Concatenate the trees, so that a leaf jumps to the next tree's root."""
    if not stages:
        raise InputError("it has no stages")
    rows, ends = [], []
    for trees, _ in stages:
        for tree in trees:
            for index, (feature, threshold, branches) in enumerate(tree):
                votes = [0 if isinstance(side, int) else side for side in branches]
                targets = [
                    _check_index(side, len(tree), "node") if isinstance(side, int) else len(tree) for side in branches
                ]
                rows.append((*feature, threshold, votes, [target - index for target in targets]))
        ends.append(len(rows))
    nodes: dict[str, Any] = {
        name: np.array([row[column] for row in rows], dtype).reshape(-1, *shape)
        for column, (name, (dtype, shape)) in enumerate(NODE_ARRAYS.items())
    }
    thresholds = np.array([threshold for _, threshold in stages], np.float32)
    return Cascade(width, height, stage_ends=np.array(ends, np.int32), stage_thresholds=thresholds, **nodes)


def write_opencv_xml(cascade: Cascade, path: str | os.PathLike[str]) -> None:
    """Write a cascade of stumps for `cv2.CascadeClassifier`.

    OpenCV starts each stage's sum from 0, so the stages of a cumulative cascade repeat the stumps before them.
    """
    if (cascade.jumps > 1).any():
        raise InputError("only cascades of stumps can be exported, and this one has trees")
    stages = [range(nodes.stop) if cascade.cumulative else nodes for nodes in cascade.get_stage_ranges()]
    root = Element("opencv_storage")
    top = SubElement(root, "cascade", type_id="opencv-cascade-classifier")
    _add_elements(top, stageType=["BOOST"], featureType=["HAAR"], height=[cascade.height], width=[cascade.width])
    _add_elements(SubElement(top, "stageParams"), maxWeakCount=[max(map(len, stages), default=0)])
    _add_elements(SubElement(top, "featureParams"), maxCatCount=[0])
    _add_elements(top, stageNum=[len(stages)])
    stage_list, feature_list = SubElement(top, "stages"), SubElement(top, "features")
    for nodes, threshold in zip(stages, cascade.stage_thresholds, strict=True):
        stage = SubElement(stage_list, "_")
        _add_elements(stage, maxWeakCount=[len(nodes)], stageThreshold=[threshold])
        trees = SubElement(stage, "weakClassifiers")
        for node in nodes:
            stump = [0, -1, node, cascade.thresholds[node]]
            _add_elements(SubElement(trees, "_"), internalNodes=stump, leafValues=cascade.votes[node])
    for rectangles, weights, tilted in zip(cascade.rectangles, cascade.weights, cascade.tilted, strict=True):
        feature = SubElement(feature_list, "_")
        rectangle_list = SubElement(feature, "rects")
        for index in range(3 if weights[2] else 2):
            _add_elements(rectangle_list, _=[*rectangles[index], weights[index]])
        _add_elements(feature, tilted=[int(tilted)])
    ElementTree.indent(root, " ")
    with atomic_path(path) as partial:
        partial.write_bytes(b'<?xml version="1.0"?>\n' + ElementTree.tostring(root) + b"\n")


def _add_elements(parent: Element, **children: Iterable[object]) -> None:
    """Add one element of space-separated values for each keyword. Nine digits round-trip a float32."""
    for tag, values in children.items():
        tokens = (f"{value:.8e}" if isinstance(value, np.floating) else str(value) for value in values)
        SubElement(parent, tag).text = " ".join(tokens)
