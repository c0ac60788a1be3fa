"""Compiled grouping of overlapping windows. A cascade of few stages accepts millions, and each touches thousands."""

import numba
import numpy as np

from gluonface.cascade.jit import compile_kernel

GROUP_IOU = 0.3
CENTRE_MARGIN = (0.5 - GROUP_IOU) / GROUP_IOU
"""A box that overlaps another by `GROUP_IOU` has its centre within this many of the other's sides from its edge."""
CELL_SIZE = 16


@compile_kernel()
def group_windows(boxes: np.ndarray) -> np.ndarray:
    """The (N,) group indices of (N, 4) boxes inside an image, which are sorted by descending score.

    A box whose IoU with every earlier representative is at most `GROUP_IOU` represents a new group. Every box then
    joins the representative with the highest IoU. Each grid cell has a linked list of the nearby representatives.
    """
    list_heads = np.zeros((int(boxes[:, 3].max()) // CELL_SIZE + 1, int(boxes[:, 2].max()) // CELL_SIZE + 1), np.int64)
    links = [(0, 0)]  # a representative's index and the next link; link 0 ends every list
    group_indices, count = np.zeros(len(boxes), np.int64), 0
    for index, (left, top, right, bottom) in enumerate(boxes):
        if _find_representative(boxes, index, list_heads, links) < 0:
            group_indices[index], count = count, count + 1
            for row in _get_cell_range(top, bottom, list_heads.shape[0]):
                for column in _get_cell_range(left, right, list_heads.shape[1]):
                    links.append((index, list_heads[row, column]))
                    list_heads[row, column] = len(links) - 1
    return np.array(
        [group_indices[_find_representative(boxes, index, list_heads, links)] for index in range(len(boxes))]
    )


@numba.njit
def _get_cell_range(start: float, end: float, cells: int) -> range:
    margin = CENTRE_MARGIN * (end - start)
    return range(max(int(start - margin) // CELL_SIZE, 0), min(int(end + margin) // CELL_SIZE + 1, cells))


@numba.njit
def _find_representative(boxes: np.ndarray, index: int, list_heads: np.ndarray, links: list[tuple[int, int]]) -> int:
    """The earliest representative with the highest IoU with box `index`, or -1 if no IoU exceeds `GROUP_IOU`."""
    left, top, right, bottom = boxes[index]
    nearest, best_iou, link = (
        -1,
        GROUP_IOU + 1e-9,
        list_heads[int(top + bottom) // (2 * CELL_SIZE), int(left + right) // (2 * CELL_SIZE)],
    )
    while link:
        representative, link = links[link]
        x1, y1, x2, y2 = (
            boxes[representative, 0],
            boxes[representative, 1],
            boxes[representative, 2],
            boxes[representative, 3],
        )
        intersection = max(min(right, x2) - max(left, x1), 0) * max(min(bottom, y2) - max(top, y1), 0)
        overlap = intersection / ((right - left) * (bottom - top) + (x2 - x1) * (y2 - y1) - intersection)
        if overlap >= best_iou:
            nearest, best_iou = representative, overlap
    return nearest
