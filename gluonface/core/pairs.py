"""Finding the pairs of boxes that overlap, in time and memory that grow about linearly with their number."""

import numpy as np

from gluonface.core.boxes import intersection, iou, longer_side

FEW_PAIRS = 8192
"""Up to this many, comparing all pairs is faster than finding the near ones."""
BOXES_AT_ONCE = 2048


def touching_pairs(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices into (N, 4) boxes `a` and into (M, 4) boxes `b` of the pairs that share some area, each pair once."""
    if len(a) * len(b) <= FEW_PAIRS:
        in_a, in_b = np.nonzero(intersection(a[:, None], b) > 0)
        return in_a, in_b
    # Boxes meet on a grid. With cells of their root-mean-square side, a box covers at most nine on average.
    both = np.concatenate([a, b]).astype(np.float64)
    side = max(np.sqrt(np.mean((both[:, 2:] - both[:, :2]).max(1) ** 2)), 1e-3)
    spans = ((both - np.tile(both[:, :2].min(0), 2)) / side).astype(np.int64)
    columns = spans[:, 2].max() + 1
    (owners_a, cells_a), (owners_b, cells_b) = (_covered_cells(part, columns) for part in np.split(spans, [len(a)]))
    order = np.argsort(cells_b, kind="stable")
    first, last = (np.searchsorted(cells_b[order], cells_a, end) for end in ("left", "right"))
    entry, step = _expand(last - first)
    in_a, in_b = owners_a[entry], owners_b[order[first[entry] + step]]
    corner = np.maximum(spans[in_a, :2], spans[len(a) + in_b, :2])
    first_meeting = corner[:, 1] * columns + corner[:, 0] == cells_a[entry]
    in_a, in_b = in_a[first_meeting], in_b[first_meeting]
    touching = intersection(a[in_a], b[in_b]) > 0
    return in_a[touching], in_b[touching]


def overlapping_pairs(a: np.ndarray, b: np.ndarray, min_iou: float) -> tuple[np.ndarray, np.ndarray]:
    """Indices into (N, 4) boxes `a` and (M, 4) boxes `b` of the pairs with an IoU over a positive `min_iou`.

    The pairs come in the order of `a`. Among boxes of many sizes, far fewer are tried than touch.
    """
    if len(a) * len(b) <= FEW_PAIRS:
        in_a, in_b = np.nonzero(iou(a[:, None], b) > min_iou)
        return in_a, in_b
    index, found = _CentreIndex(b), []
    for start in range(0, len(a), BOXES_AT_ONCE):
        some = a[start : start + BOXES_AT_ONCE]
        in_some, in_b = index.near(some, min_iou)
        overlapping = iou(some.take(in_some, 0), b.take(in_b, 0)) > min_iou
        found.append((in_some[overlapping] + start, in_b[overlapping]))
    in_a, in_b = np.concatenate(found, 1)
    return in_a, in_b


class _CentreIndex:
    """Boxes sorted by their octave of size, then by the band that their centre is in, and then from left to right."""

    def __init__(self, boxes: np.ndarray) -> None:
        centres = _centres(boxes)
        self._origin, self._end = centres.min(0), centres.max(0)
        self._columns, self._rows = self._pixels(self._end) + 1
        (x, y), octaves = self._pixels(centres).T, _octave(longer_side(boxes))
        keys = self._band_start(octaves, y >> (octaves + 1)) + x
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def near(self, boxes: np.ndarray, min_iou: float) -> tuple[np.ndarray, np.ndarray]:
        """Indices into (N, 4) `boxes` and into the index's own, of the pairs whose sizes and centres allow this IoU."""
        centres, sides = _centres(boxes), longer_side(boxes)
        reach = (boxes[:, 2:] - boxes[:, :2]) * max(1 - min_iou, (1 / min_iou - 1) / 2)
        (left, top), (right, bottom) = self._pixels(centres - reach).T, self._pixels(centres + reach).T
        smallest = _octave(sides * min_iou)
        box, step = _expand(_octave(sides / min_iou) - smallest + 1)
        octaves = smallest[box] + step
        first_band = top[box] >> (octaves + 1)
        entry, step = _expand(np.maximum((bottom[box] >> (octaves + 1)) - first_band + 1, 0))
        box, starts = box[entry], self._band_start(octaves[entry], first_band[entry] + step)
        first = np.searchsorted(self._keys, starts + left[box])
        entry, step = _expand(np.maximum(np.searchsorted(self._keys, starts + right[box], "right") - first, 0))
        return box[entry], self._order[first[entry] + step]

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        return (np.clip(points, self._origin, self._end) - self._origin).astype(np.int64)

    def _band_start(self, octaves: np.ndarray, bands: np.ndarray) -> np.ndarray:
        return (octaves * self._rows + bands) * self._columns


def _centres(boxes: np.ndarray) -> np.ndarray:
    return np.add(boxes[:, :2], boxes[:, 2:], dtype=np.float64) / 2


def _octave(sides: np.ndarray) -> np.ndarray:
    return np.log2(np.maximum(sides, 1)).astype(np.int64)


def _covered_cells(spans: np.ndarray, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) first and last grid columns and rows, to the box and the cell number of every cell covered."""
    widths, heights = np.maximum(spans[:, 2:] - spans[:, :2] + 1, 0).T
    owner, step = _expand(widths * heights)
    row, column = np.divmod(step, widths[owner])
    return owner, (spans[owner, 1] + row) * columns + spans[owner, 0] + column


def _expand(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (i, j) with j < counts[i], as two arrays."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
