import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gluonface.core.anchors import anchor_boxes, encode_boxes
from gluonface.core.boxes import iou
from gluonface.core.zoo import STRIDES
from gluonface.data.anchor_layout import AnchorLayout
from gluonface.data.crop import Crop
from gluonface.data.targets import OverlapAssigner, QualityAssigner


def crop(boxes=(), regions=(), cut=False):
    boxes = np.float32(boxes).reshape(-1, 4)
    landmarks = np.full((len(boxes), 5, 2), np.nan, np.float32)
    return Crop(None, boxes, landmarks, np.full(len(boxes), cut), np.float32(regions).reshape(-1, 4))


def assign_targets(assigner_type, crops, layout, values):
    assigner = assigner_type(crops, layout)
    rows = values if assigner.anchor_indices is None else values[assigner.anchor_indices]
    return assigner.assign_targets(rows[:, : assigner.value_count], layout)


def count_ignored(targets):
    return np.count_nonzero(targets.negative_weights == 0) - len(targets.positives)


def untrained(layout):
    return np.zeros((len(layout.anchors), 15), np.float32)


def test_the_papers_rule_on_a_worked_example():
    # The face is the 32-pixel anchor of the cell at (32.5, 32.5). One stride of 8 away, that anchor has IoU 24/40 and
    # the 40.3-pixel one 0.52; on the diagonal they have 0.39 and 0.43.
    layout = AnchorLayout(96, STRIDES[3], (1, 1, 1))
    values = untrained(layout)
    values[:, 0] = np.arange(len(values))  # the last anchors are the hardest
    targets = assign_targets(OverlapAssigner, [crop([16.5, 16.5, 48.5, 48.5])], layout, values)
    cross = [(32.5, 24.5), (24.5, 32.5), (32.5, 32.5), (40.5, 32.5), (32.5, 40.5)]
    expected = [(x, y, side) for x, y in cross for side in (32, 40.317)]
    np.testing.assert_allclose(layout.anchors[targets.positives], expected, atol=1e-3)
    assert np.flatnonzero(targets.negative_weights).tolist() == list(range(len(values) - 30, len(values)))


@given(st.integers(0, 2**32 - 1))
def test_the_papers_rule_equals_comparing_every_anchor_with_every_face(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 90, (6, 2))
    boxes = np.float32(np.hstack([corners, corners + np.exp(rng.uniform(1.5, 5, (6, 1)) + rng.normal(0, 0.4, (6, 2)))]))
    layout = AnchorLayout(100, STRIDES[6], (1,) * 6)
    targets = assign_targets(OverlapAssigner, [crop(boxes)], layout, untrained(layout))
    overlaps = iou(anchor_boxes(layout.anchors)[:, None], boxes)
    assert targets.positives.tolist() == np.flatnonzero(overlaps.max(1) > 0.5).tolist()
    assert (targets.gate_negative_weights == (overlaps.max(1) < 0.3).reshape(-1, 3).all(1)).all()
    assert (overlaps.max(1)[targets.negative_weights > 0] < 0.3).all()
    assert (targets.boxes == boxes[overlaps[targets.positives].argmax(1)]).all()


@given(st.floats(6, 120), st.floats(0, 1), st.floats(0, 1))
def test_every_face_gets_seven_nearby_anchors_of_its_own_image(side, x, y):
    box = np.array([x, y, x, y]) * (128 - side) + [0, 0, side, side]
    layout = AnchorLayout(128, STRIDES[6], (2,) * 6)
    targets = assign_targets(QualityAssigner, [crop(), crop(box)], layout, untrained(layout))
    second = np.concatenate([layout.grid(np.arange(len(layout.anchors)), level, 1).ravel() for level in range(6)])
    assert len(targets.positives) == 7
    assert np.isin(targets.positives, second).all()
    assert (iou(anchor_boxes(layout.anchors[targets.positives]), box) > 0.03).all()
    assert count_ignored(targets) == 0


def test_what_cannot_be_asked_for_is_not_background_either():
    layout = AnchorLayout(64, STRIDES[6], (1, 2, 2, 2, 2, 2))
    face = [22, 22, 44, 44]
    for crops in ([crop(), crop(face)], [crop(face, cut=True), crop()], [crop(regions=face), crop()]):
        targets = assign_targets(QualityAssigner, crops, layout, untrained(layout))
        assert len(targets.positives) == 0
        assert 0 < count_ignored(targets) < layout.anchor_count / 4


@given(st.integers(0, 5), st.floats(0.95, 1.5), st.floats(-0.5, 0.5))
def test_a_level_that_scores_nothing_is_still_given_the_faces_of_its_size(level, ratio, shift):
    layout = AnchorLayout(1024, STRIDES[6], (1,) * 6)
    first, last = layout.starts[level : level + 2]
    side, centre = 4.2 * ratio * layout.strides[level], 512.5 + shift * layout.strides[level] / 4
    face = centre + np.array([-side, -side, side, side]) / 2
    values = untrained(layout)
    values[:, 1:5] = encode_boxes(np.tile(face, (len(values), 1)), layout.anchors)
    values[:, 0] = 3
    values[first:last, 0] = -30
    positives = assign_targets(QualityAssigner, [crop(face)], layout, values).positives
    assert ((first <= positives) & (positives < last)).any()


def test_each_image_gets_its_own_hardest_negatives():
    layout = AnchorLayout(96, STRIDES[3], (2, 2, 2))
    values = untrained(layout)
    values[:, 0] = np.random.default_rng(0).normal(size=len(values))
    targets = assign_targets(OverlapAssigner, [crop(), crop([16.5, 16.5, 48.5, 48.5])], layout, values)
    assert not layout.gather_image(targets.negative_weights, 0).any()
    assert layout.gather_image(targets.negative_weights, 1).sum() == 3 * len(targets.positives) == 30
    assert values[targets.negative_weights > 0, 0].min() > 1.4


def test_background_counts_more_on_the_fine_levels():
    layout = AnchorLayout(64, STRIDES[6], (1,) * 6)
    targets = assign_targets(QualityAssigner, [crop()], layout, untrained(layout))
    assert targets.negative_weights[layout.starts[:-1]].tolist() == [10, 2, 1, 1, 1, 1]
    np.testing.assert_array_equal(targets.gate_negative_weights, targets.negative_weights[::3])
