"""The register-tiled GEMM with caller-defined addressing, so that kernels read and write feature maps in place.

`product` is the TE version, for operands that are contiguous in scratch memory.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import NamedTuple

from tvm import tirx

from gluonface.compiler.kernels.builder import Code, Pointer, Value, splat
from gluonface.compiler.stages import Layer
from gluonface.compiler.targets import LINE_FLOATS

MAX_UNROLL = 4
MAX_UNROLLED_ACCUMULATORS = 16
"""A larger tile is not unrolled: LLVM would load several terms at once on NEON, and spill the accumulators."""
MAX_UNROLLED_SEGMENT = 8
"""A segment of up to this many terms is unrolled completely if a loop over segments encloses it."""
PREFETCH_DISTANCE = 1024
"""In floats of the weights."""

StoreVector = Callable[[Value, Value], None]
"""Stores one vector of a cell's result, given its first channel and its value."""


class Segment(NamedTuple):
    """A run of one cell's input terms: term i is at `data + i × step`."""

    data: Pointer
    step: Value = 1


class Submatrix(NamedTuple):
    """The terms of a matrix that a GEMM reads: `length` for each segment, from `first + segment × step`."""

    first: Value
    length: int
    step: int


class RegisterTile:
    """A matrix of vector accumulators. All indices are constants, so LLVM keeps it in registers."""

    def __init__(self, code: Code, initial_values: Sequence[Sequence[Value]]) -> None:
        self.code = code
        self.sums = [[code.local(code.cpu.lanes) for _ in row] for row in initial_values]
        for sums, values in zip(self.sums, initial_values, strict=True):
            for accumulator, value in zip(sums, values, strict=True):
                code.store(accumulator, value)

    def add_outer_product(self, scalars: Sequence[Pointer], vectors: Sequence[Pointer]) -> None:
        """Add `scalars[i] × vectors[j]` to accumulator (i, j)."""
        code, lanes = self.code, self.code.cpu.lanes
        factors = [code.let(vector.load(lanes)) for vector in vectors]
        for sums, scalar in zip(self.sums, scalars, strict=True):
            broadcast = code.let(splat(scalar.load(), lanes))
            for accumulator, factor in zip(sums, factors, strict=True):
                code.store(accumulator, broadcast * factor + accumulator.load(lanes))

    def get_row(self, row: int) -> list[Value]:
        return [accumulator.load(self.code.cpu.lanes) for accumulator in self.sums[row]]


@dataclass(frozen=True, eq=False)
class Gemm:
    """Multiplies cells by the packed matrix of a channels-last `layer`. It accesses no cell beyond the count.

    Attributes:
        get_segment: From a cell index and a segment index to that part of the cell's inputs.
        make_store: From a cell index to the function that applies the epilogue and stores the cell's vectors.
        segment_count: The number of equally long segments of a cell's inputs.
        submatrix: The terms to read, or None for all of them.
        has_bias: Whether the sums start from the biases and not from 0.
        prefetches_weights: For weights that are used too few times to amortise their cache misses.
    """

    layer: Layer
    weights: Pointer
    get_segment: Callable[[Value, Value], Segment]
    make_store: Callable[[Value], StoreVector]
    segment_count: int = 1
    submatrix: Submatrix | None = None
    has_bias: bool = True
    prefetches_weights: bool = False

    def emit(self, code: Code, cell_count: Value) -> None:
        """Full register tiles, and then the shortest of three tile heights that covers the remaining cells."""
        layer, row_count = self.layer, self.layer.tile[0]
        remainder = code.let(tirx.truncmod(cell_count, row_count))
        full_count = code.let(cell_count - remainder)
        heights = sorted({0, row_count // 3, 2 * row_count // 3, row_count - 1})
        with code.loop(layer.result.depth, step=layer.panel, unroll=False) as channel:
            with code.loop(full_count, step=row_count) as first:
                self._emit_tile(code, channel, [first + row for row in range(row_count)], is_full=True)
            for shorter, height in pairwise(heights):
                with code.when(tirx.all(remainder > shorter, remainder <= height)):
                    cells = [code.let(tirx.min(full_count + row, cell_count - 1)) for row in range(height)]
                    self._emit_tile(code, channel, cells, is_full=False)

    def _emit_tile(self, code: Code, channel: Value, cells: list[Value], is_full: bool) -> None:
        """A partial tile repeats its last cell, which is then stored more than once with the same value."""
        layer, lanes = self.layer, code.cpu.lanes
        offsets = range(0, layer.panel, lanes)
        panel = code.fix(self.weights + channel * (layer.terms + 1))
        biases = [code.let((panel + offset).load(lanes) if self.has_bias else splat(0.0, lanes)) for offset in offsets]
        tile = RegisterTile(code, [biases] * len(cells))
        length = layer.terms // self.segment_count
        first, length, step = self.submatrix or (0, length, length)
        unroll = self._choose_unroll(length) if is_full else 1
        with code.loop(self.segment_count, unroll=False) as segment_index:
            segments = [self.get_segment(cell, segment_index) for cell in cells]
            with code.loop(length, step=unroll, unroll=False) as first_term:
                for term in (first_term + offset for offset in range(unroll)):
                    weights = panel + (1 + first + segment_index * step + term) * layer.panel
                    if self.prefetches_weights:
                        for offset in range(0, layer.panel, LINE_FLOATS):
                            code.prefetch(weights + (PREFETCH_DISTANCE + offset))
                    scalars = [segment.data + term * segment.step for segment in segments]
                    tile.add_outer_product(scalars, [weights + offset for offset in offsets])
        for row, cell in enumerate(cells):
            store = self.make_store(cell)
            for offset, value in zip(offsets, tile.get_row(row), strict=True):
                store(channel + offset, value)

    def _choose_unroll(self, length: int) -> int:
        """A loop always remains: otherwise LLVM hoists the weights out of the tile loop and spills them."""
        if self.segment_count > 1 and length <= MAX_UNROLLED_SEGMENT:
            return length
        limit = min(MAX_UNROLL, length // 2) if prod(self.layer.tile) <= MAX_UNROLLED_ACCUMULATORS else 1
        return max((count for count in range(1, limit + 1) if length % count == 0), default=1)
