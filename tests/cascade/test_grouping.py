import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gluonface.cascade.grouping import GROUP_IOU, group_windows
from gluonface.core.boxes import iou
from gluonface.core.overlaps import surviving


@given(st.integers(0, 2**32 - 1), st.integers(1, 300))
def test_group_representatives_are_the_boxes_that_nms_keeps(seed, count):
    rng = np.random.default_rng(seed)
    origins = rng.uniform(0, 200, (count, 2))
    boxes = np.concatenate([origins, origins + rng.uniform(10, 150, (count, 2))], 1).astype(np.float32)
    leaders = boxes[surviving(boxes, -np.arange(count), GROUP_IOU)]
    np.testing.assert_array_equal(group_windows(boxes), iou(boxes[:, None], leaders).argmax(1))
