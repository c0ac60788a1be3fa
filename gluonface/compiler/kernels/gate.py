"""Pointwise convolutions and a 3×3 convolution to one channel, fused over row tiles.

A ring buffer holds three rows of the last pointwise result. One output channel would fill one lane, so the 3×3
convolution accumulates a vector of partial sums for each cell, and reduces `lanes` such vectors together.
"""

from functools import partial

from tvm import tirx

from gluonface.compiler.kernels.builder import INDEX, Code, Pointer, Value, pick, splat
from gluonface.compiler.kernels.gemm import Gemm, Segment, StoreVector
from gluonface.compiler.kernels.maps import Call, activate, fill, make_epilogue, prefetch
from gluonface.compiler.kernels.row_tiles import RowTile, RowTiling
from gluonface.compiler.stages import Kernel, round_up
from gluonface.compiler.targets import LINE_FLOATS, Cpu

TILING = RowTiling(max_rows=30, max_columns=160)
MIN_ACCUMULATORS = 8
"""The latency of a multiply-add times the number of units that execute it."""


class Gate:
    """A chunk is one row tile. Scratch memory holds one row of each pointwise result, and three of the last."""

    def __init__(self, kernel: Kernel, cpu: Cpu) -> None:
        *self.pointwise_layers, self.output_layer = kernel.layers
        self.block = max(cpu.lanes, MIN_ACCUMULATORS)
        cell_count = round_up(TILING.max_columns, self.block) + 2
        self.row_sizes = [round_up(cell_count * layer.result.depth, LINE_FLOATS) for layer in self.pointwise_layers]
        self.depth = self.pointwise_layers[-1].result.depth
        self.outputs_offset = sum(self.row_sizes) + 2 * self.row_sizes[-1]
        self.scratch = self.outputs_offset + cell_count

    def chunks(self, height: Value, width: Value, listed: Value) -> Value:
        return TILING.count_tiles(height, width)

    def write(self, code: Code, call: Call) -> None:
        tile = TILING.get_tile(code, call.chunk, call.height, call.width)
        left = code.let(tirx.max(tile.left - 1, 0))
        count = code.let(tirx.min(tile.left + tile.column_count + 1, call.width) - left)
        with code.loop(tile.top + tile.row_count + 1, tile.top - 1) as row:
            hidden = self._get_hidden_row(code, call, row)
            is_inside = code.let(tirx.all(row >= 0, row < call.height))
            with code.when(is_inside):
                for column in (0, tile.column_count + 1):
                    fill(code, hidden + column * self.depth, self.depth)
                self._apply_pointwise(code, call, row, left, count, hidden + (left - tile.left + 1) * self.depth)
            with code.when(tirx.Not(is_inside)):
                fill(code, hidden, (tile.column_count + 2) * self.depth)
            with code.when(row > tile.top):
                self._convolve_hidden(code, call, tile, row - 1)

    def _get_hidden_row(self, code: Code, call: Call, row: Value) -> Pointer:
        """The ring buffer entry of a row from -1. Its first cell is the one to the left of the tile."""
        return code.fix(call.scratch + (sum(self.row_sizes[:-1]) + tirx.truncmod(row + 3, 3) * self.row_sizes[-1]))

    def _apply_pointwise(self, code: Code, call: Call, row: Value, left: Value, count: Value, hidden: Pointer) -> None:
        layers, source = self.pointwise_layers, call.sources[0]
        targets = [*(call.scratch + sum(self.row_sizes[:number]) for number in range(len(layers) - 1)), hidden]

        def get_segment(number: int, cell: Value, segment: Value) -> Segment:
            if number:
                return Segment(targets[number - 1] + cell * layers[number - 1].result.depth)
            return Segment(source.at(row, left + cell), source.channel_step)

        def make_store(number: int, cell: Value) -> StoreVector:
            target = targets[number] + cell * layers[number].result.depth
            return make_epilogue(code, call, layers[number], row, left + cell, target)

        for number, layer in enumerate(layers):
            accessors = partial(get_segment, number), partial(make_store, number)
            Gemm(layer, call.weights + layer.weights, *accessors).emit(code, count)

    def _convolve_hidden(self, code: Code, call: Call, tile: RowTile, row: Value) -> None:
        """Compute one row of the tile, and prefetch the source row that the pointwise layers read next."""
        lanes, weights, source = code.cpu.lanes, call.weights + self.output_layer.weights, call.sources[0]
        hidden_rows, outputs = code.local(3, INDEX), call.scratch + self.outputs_offset
        for down in range(3):
            code.store(hidden_rows + down, self._get_hidden_row(code, call, row + down - 1).integer_address)
        with code.loop(tile.column_count, step=self.block) as first:
            if not source.layout.planar:
                prefetch(code, code.fix(source.at(row + 2, tile.left + first)), self.block * source.layout.depth)
            sums = [code.local(lanes) for _ in range(self.block)]
            for total in sums:
                code.store(total, splat(0.0, lanes))
            with code.loop(3, unroll=False) as down, code.loop(self.depth, step=lanes, unroll=False) as channel:
                cells = code.pointer(hidden_rows[down]) + (first * self.depth + channel)
                taps = [code.let((weights + (1 + (3 * down + i) * self.depth + channel)).load(lanes)) for i in range(3)]
                for column in range(self.block + 2):
                    values = code.let((cells + column * self.depth).load(lanes))
                    for across, tap in enumerate(taps):
                        if 0 <= column - across < self.block:
                            code.store(sums[column - across], values * tap + sums[column - across].load(lanes))
            for start in range(0, self.block, lanes):
                logits = _reduce_vectors(code, [total.load(lanes) for total in sums[start : start + lanes]])
                logits = activate(self.output_layer.activation, logits + splat(weights[0], lanes))
                code.store(outputs + (first + start), logits)
        _copy_exactly(code, outputs, code.fix(call.result.at(row, tile.left)), tile.column_count)


def _reduce_vectors(code: Code, vectors: list[Value]) -> Value:
    """The vector whose lane i is the sum of the lanes of `vectors[i]`.

    The first two rounds add neighbouring lanes within groups of four, and the others add neighbouring groups.
    """
    lanes, first_count = code.cpu.lanes, len(vectors)
    while len(vectors) > 1:
        if first_count < 4 * len(vectors):
            indices, distance = [group + i for group in range(0, lanes, 4) for i in (0, 2, lanes, lanes + 2)], 1
        else:
            indices, distance = [group + i for group in range(0, 2 * lanes, 8) for i in range(4)], 4
        pairs = [code.let(tirx.Shuffle(vectors[i : i + 2], list(range(2 * lanes)))) for i in range(0, len(vectors), 2)]
        vectors = [code.let(pick(pair, indices) + pick(pair, [i + distance for i in indices])) for pair in pairs]
    return vectors[0]


def _copy_exactly(code: Code, source: Pointer, target: Pointer, count: Value) -> None:
    """Copy `count` floats and no more: the next ones belong to another chunk."""
    lanes = code.cpu.lanes
    vectorized_count = code.let(count & -lanes)
    with code.loop(vectorized_count, step=lanes) as offset:
        code.store(target + offset, (source + offset).load(lanes))
    with code.loop(count, vectorized_count) as offset:
        code.store(target + offset, source[offset])
