"""Every two-, three- and four-rectangle feature of the training window, and their values on patches."""

import itertools
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba.np.unsafe import ndarray as unsafe

from gluonface.cascade.jit import compile_kernel
from gluonface.cascade.simd import LANES, broadcast, load, store

WINDOW_SIZE = 24
"""The side of the training window."""
MAX_TERM_COUNT = 9
"""The most entries of an integral image that a feature reads."""
PATTERNS = ([[-1, 1]], [[-1], [1]], [[-1, 2, -1]], [[-1], [2], [-1]], [[1, -1], [-1, 1]])
"""The weights of each kind of feature's equal cells. They add up to 0, so brightness does not matter."""

to_fixed_tuple: Any = unsafe.to_fixed_tuple


class Features(NamedTuple):
    """Features in two equivalent forms: as a `Cascade` stores them, and as a weighted sum of integral image entries.

    Attributes:
        rectangles: (F, 3, 4) int32 x, y, width, height.
        weights: (F, 3) float32.
        entries: (F, MAX_TERM_COUNT) int32 indices into the flattened (WINDOW_SIZE + 1, WINDOW_SIZE + 1) integral image.
        factors: (F, MAX_TERM_COUNT) float32, 0 for an unused term.
    """

    rectangles: np.ndarray
    weights: np.ndarray
    entries: np.ndarray
    factors: np.ndarray


@cache
def get_all_features() -> Features:
    """The 162,336 features: each pattern at every size and position."""
    kinds = [_enumerate_features(np.array(pattern)) for pattern in PATTERNS]
    return Features(*(np.concatenate(arrays) for arrays in zip(*kinds, strict=True)))


def _list_spans(cells: int) -> list[tuple[int, int]]:
    """Each start and cell size at which `cells` cells fit along a side of the window."""
    return [(start, size) for start in range(WINDOW_SIZE) for size in range(1, (WINDOW_SIZE - start) // cells + 1)]


def _enumerate_features(pattern: np.ndarray) -> Features:
    rows, columns = pattern.shape
    y, height, x, width = np.array(list(itertools.product(_list_spans(rows), _list_spans(columns)))).reshape(-1, 4).T
    # OpenCV allows three rectangles: the whole feature with weight -1, and the cells with another weight.
    rectangles, weights = np.zeros((len(x), 3, 4), np.int32), np.zeros((len(x), 3), np.float32)
    rectangles[:, 0], weights[:, 0] = np.stack([x, y, columns * width, rows * height], 1), -1
    for index, (row, column) in enumerate(np.argwhere(pattern > 0), 1):
        rectangles[:, index] = np.stack([x + column * width, y + row * height, width, height], 1)
        weights[:, index] = pattern[row, column] + 1
    corner_factors = np.diff(np.diff(np.pad(pattern, 1), axis=0), axis=1)
    entries, factors = np.zeros((len(x), MAX_TERM_COUNT), np.int32), np.zeros((len(x), MAX_TERM_COUNT), np.float32)
    for index, ((row, column), factor) in enumerate(np.ndenumerate(corner_factors)):
        entries[:, index], factors[:, index] = (y + row * height) * (WINDOW_SIZE + 1) + x + column * width, factor
    return Features(rectangles, weights, entries, factors)


def compute_integral_table(patches: np.ndarray) -> np.ndarray:
    """The variance-normalised integral images of (N, WINDOW_SIZE, WINDOW_SIZE) uint8 patches, as (625, N) float32."""
    table = np.zeros((WINDOW_SIZE + 1, WINDOW_SIZE + 1, len(patches)), np.float32)
    pixels = table[1:, 1:]
    pixels[:] = patches.transpose(1, 2, 0)
    inset = pixels[1:-1, 1:-1]
    pixels -= inset.mean((0, 1))
    pixels /= np.maximum(np.sqrt(np.einsum("yxn,yxn->n", inset, inset)) * (WINDOW_SIZE - 2), 1)
    for index in range(WINDOW_SIZE):  # many times faster than cumsum along a leading axis
        table[index + 1] += table[index]
    for index in range(WINDOW_SIZE):
        table[:, index + 1] += table[:, index]
    return table.reshape((WINDOW_SIZE + 1) ** 2, -1)


@compile_kernel(fastmath=True)
def compute_feature_values(table: np.ndarray, entries: np.ndarray, factors: np.ndarray, values: np.ndarray) -> None:
    """Fill (N,) float32 `values` with one feature, given by its `entries` and `factors`, on a table's patches."""
    starts = to_fixed_tuple(entries.astype(np.int64) * table.shape[1], MAX_TERM_COUNT)  # tuples stay in registers
    scales = to_fixed_tuple(factors, MAX_TERM_COUNT)
    vector_end = len(values) - len(values) % LANES
    for first in range(0, vector_end, LANES):
        total = broadcast(np.float32(0))
        for term in range(MAX_TERM_COUNT):
            if scales[term]:
                total = total + load(table, starts[term] + first) * scales[term]
        store(values, first, total)
    for patch in range(vector_end, len(values)):
        values[patch] = 0
        for term in range(MAX_TERM_COUNT):
            values[patch] += table[entries[term], patch] * factors[term]
