"""The compiled scanner: the cascade evaluates sixteen adjacent windows together, until all are rejected.

The arithmetic repeats OpenCV's, operation by operation and in the same precision, so both accept the same windows.
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from gluonface.cascade import simd
from gluonface.cascade.jit import compile_kernel
from gluonface.cascade.model import MIN_DEVIATION
from gluonface.cascade.simd import LANES, broadcast, load, pack_mask, select_lanes


class ScanPlan(NamedTuple):
    """A `Cascade` whose rectangles are offsets into one layout of the integral images.

    Attributes:
        offsets: (N × 3, 4) int64, of each rectangle's corners from the window's origin.
        inset_offsets: (2, 4) int64, of the inset window's corners in the sums and in the squares.
        inset_area: Its pixel count.
        pass_marks: (S,) float64, the minimum sum that passes each stage.
        has_trees: Whether any jump exceeds 1.
    """

    offsets: np.ndarray
    inset_offsets: np.ndarray
    inset_area: float
    weights: np.ndarray
    thresholds: np.ndarray
    votes: np.ndarray
    jumps: np.ndarray
    stage_ends: np.ndarray
    stage_thresholds: np.ndarray
    cumulative: bool
    has_trees: bool


@compile_kernel()
def deinterleave_columns(integral: np.ndarray, table: np.ndarray, plane: int) -> None:
    """Copy integral[y, x] to table[y, plane, x % step, x // step], so that windows `step` (1 or 2) apart adjoin."""
    for y in range(len(integral)):
        row, even, odd = integral[y], table[y, plane, 0], table[y, plane, -1]
        if table.shape[2] == 1:
            for x in range(len(row)):
                even[x] = row[x]
        else:
            for x in range(len(row) // 2):
                even[x], odd[x] = row[2 * x], row[2 * x + 1]
            if len(row) % 2:
                even[len(row) // 2] = row[-1]


@numba.njit(inline="always")
def _sum_rectangles(table: np.ndarray, origin: int, offsets: np.ndarray, rectangle: int) -> Any:
    a, b, c, d = offsets[rectangle, 0], offsets[rectangle, 1], offsets[rectangle, 2], offsets[rectangle, 3]
    return load(table, origin + a) - load(table, origin + b) - load(table, origin + c) + load(table, origin + d)


@numba.njit(inline="always")
def _compute_normalisers(table: np.ndarray, origin: int, offsets: np.ndarray, area: float) -> tuple[Any, int]:
    """1 / (area × deviation) of each window, and the bits of the windows with enough contrast."""
    sums = simd.unsigned_to_double(_sum_rectangles(table, origin, offsets, 0))
    squares = simd.unsigned_to_double(_sum_rectangles(table, origin, offsets, 1))
    factors = simd.double_to_single(broadcast(1.0) / simd.compute_sqrt(squares * area - sums * sums))
    return factors, pack_mask(simd.single_to_double(factors) * area < 1 / MIN_DEVIATION)


@numba.njit(inline="always")
def _compute_skip_mask(rejected: int, skip_first: int) -> int:
    """The windows that OpenCV never tries: each one after a window that it tried and that the first stage rejected.

    Bit `LANES` of the result is the next block's `skip_first`.
    """
    skipped = skip_first
    for lane in range(LANES):
        skipped |= (rejected & ~skipped & (1 << lane)) << 1
    return skipped


@compile_kernel()
def scan_rows(table: np.ndarray, row_pitch: int, plan: ScanPlan, sums: np.ndarray) -> None:
    """Run the cascade on a grid of windows, of which (row, column) has its origin at row × row_pitch + column.

    `sums` is (rows, columns) float32. Each accepted window's entry becomes its last stage's sum.
    """
    offsets, inset_offsets, area, weights, thresholds, votes, jumps, ends, stage_thresholds, cumulative, has_trees = (
        plan
    )
    lane_sums = np.empty(LANES, np.float64)
    rows, columns = sums.shape
    for row in range(rows):
        skipped = 0
        for column in range(0, columns, LANES):
            origin = row * row_pitch + column
            factors, active = _compute_normalisers(table, origin, inset_offsets, area)
            active &= (1 << min(columns - column, LANES)) - 1
            skipped >>= LANES
            total, remaining_jump = broadcast(0.0), broadcast(np.int32(1))
            for stage in range(len(ends)):
                if not active:
                    break
                if not cumulative:
                    total = broadcast(0.0)
                for node in range(np.uint32(ends[stage - 1] if stage else 0), np.uint32(ends[stage])):
                    value = simd.int_to_single(_sum_rectangles(table, origin, offsets, 3 * node)) * weights[node, 0]
                    second = simd.int_to_single(_sum_rectangles(table, origin, offsets, 3 * node + 1))
                    value = value + second * weights[node, 1]
                    if weights[node, 2]:
                        third = simd.int_to_single(_sum_rectangles(table, origin, offsets, 3 * node + 2))
                        value = value + third * weights[node, 2]
                    below = value * factors < thresholds[node]
                    vote = select_lanes(below, broadcast(votes[node, 0]), broadcast(votes[node, 1]))
                    if has_trees:  # a lane that jumped gets no votes from the skipped nodes
                        at_node = remaining_jump == 1
                        vote = select_lanes(at_node, vote, broadcast(np.float32(0)))
                        remaining_jump = select_lanes(
                            at_node,
                            select_lanes(below, broadcast(jumps[node, 0]), broadcast(jumps[node, 1])),
                            remaining_jump - 1,
                        )
                    total = total + simd.single_to_double(vote)
                rejected = pack_mask(total < stage_thresholds[stage]) & active
                if stage == 0:
                    skipped = _compute_skip_mask(rejected, skipped)
                active &= ~(rejected | skipped)
            if active:
                simd.store(lane_sums, 0, total)
                for lane in range(LANES):
                    if active >> lane & 1:
                        sums[row, column + lane] = lane_sums[lane]
