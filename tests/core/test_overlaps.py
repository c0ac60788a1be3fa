import tracemalloc

import numpy as np
import pytest

from gluonface.core import pairs
from gluonface.core.anchors import anchor_boxes, cell_anchors, pyramid_cells
from gluonface.core.boxes import iou
from gluonface.core.overlaps import surviving
from tests.squares import random_boxes


@pytest.mark.parametrize("count", [0, 1, 2, 300, 513, 2500])
def test_suppression_is_the_plain_greedy_one(count):
    random = np.random.default_rng(count)
    boxes, scores = random_boxes(random, count), random.random(count).round(2)
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        if not (iou(boxes[kept], boxes[index]) > 0.4).any():
            kept.append(index)
    assert surviving(boxes, scores).tolist() == kept


def test_comparisons_grow_about_linearly_with_the_crowd(monkeypatch):
    compared = []
    monkeypatch.setattr(pairs, "iou", lambda a, b: compared.append(len(a)) or iou(a, b))
    totals = []
    for count in (4_000, 40_000):
        random = np.random.default_rng(0)
        assert len(surviving(random_boxes(random, count, 12 * count**0.5), random.random(count))) > count / 3
        totals.append(sum(compared))
        compared.clear()
    assert 0 < totals[1] < 15 * totals[0]


def test_every_anchor_of_a_picture_is_suppressed_in_little_memory():
    """As at a threshold of 0, where a large box touches thousands of small ones."""
    boxes = anchor_boxes(cell_anchors(pyramid_cells(256, 256, (4, 8, 16, 32, 64))))
    tracemalloc.start()
    kept = surviving(boxes, np.random.default_rng(0).random(len(boxes)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(kept) > 500
    assert peak < 3000 * len(boxes)
