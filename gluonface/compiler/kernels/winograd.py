"""3×3 convolution by Winograd's F(4, 3) over any set of 4×4 tiles: 36 products in place of 144.

Each transform is a pass down the columns and a pass along the rows, in registers. Input cells outside the map, and
those that no needed result depends on, are read as zero. The latter may never have been computed, and the transforms
would spread their stale values over the whole tile.
"""

from collections.abc import Callable, Iterator

from tvm import tirx

from gluonface.compiler.kernels.builder import WORDS, Code, Pointer, Value, ceil_div, index, splat
from gluonface.compiler.kernels.cells import iterate_items
from gluonface.compiler.kernels.gemm import Gemm, Segment, StoreVector
from gluonface.compiler.kernels.maps import Call, Map, activate, fill, load_scale_and_bias, prefetch
from gluonface.compiler.stages import WINOGRAD_POINTS, WINOGRAD_TILE, Kernel, count_tiles, round_up
from gluonface.compiler.targets import LINE_FLOATS, Cpu

SIDE = WINOGRAD_TILE + 2
GROUP = 12
"""The tiles of a chunk: a multiple of the rows of their register tile."""
INPUT_ROW_GROUPS = ((0, 5), (1, 2), (3, 4))
OUTPUT_ROW_GROUPS = ((0, 2), (1, 3))
"""The transformed rows that share subexpressions. One group's 12 intermediate vectors fit in 16 registers."""
TABLE_WORDS = 48
"""The int64 entries of the address tables: 6 rows of 8 for the input, or 16 each for the result and the operand."""

Transform = Callable[[Code, list[Value]], list[Value]]


def transform_input(code: Code, values: list[Value]) -> list[Value]:
    a, b, c, d, e, f = (code.let(value) for value in values)
    even, odd = code.let(c * -4.0 + e), code.let(b * -4.0 + d)
    near, far = code.let(e - c), code.let(d - b)
    return [a * 4.0 + (even - c), even + odd, even - odd, far * 2.0 + near, far * -2.0 + near, (f - d) + far * -4.0]


def transform_output(code: Code, values: list[Value]) -> list[Value]:
    a, b, c, d, e, f = (code.let(value) for value in values)
    sum_1, difference_1, sum_2, difference_2 = (code.let(value) for value in (b + c, b - c, d + e, d - e))
    return [
        a + sum_1 + sum_2,
        difference_2 * 2.0 + difference_1,
        sum_2 * 4.0 + sum_1,
        difference_2 * 8.0 + difference_1 + f,
    ]


class Winograd:
    """A chunk is one group of tiles.

    Scratch memory holds the address tables, a cell of zeros, a cell for discarded results, and [tile][point][channel].
    Each point's product overwrites the inputs of the point before, which are still in cache.
    """

    def __init__(self, kernel: Kernel, cpu: Cpu) -> None:
        self.kernel, self.layer = kernel, kernel.layers[0]
        self.point_step = max(self.layer.terms, self.layer.result.depth)
        # An odd number of cache lines keeps the tiles in different cache sets.
        self.tile_step = round_up((WINOGRAD_POINTS + 1) * self.point_step, 2 * LINE_FLOATS) + LINE_FLOATS
        self.zeros_offset = 2 * TABLE_WORDS
        self.points_offset = round_up(self.zeros_offset + 2 * self.point_step, LINE_FLOATS)
        self.scratch = self.points_offset + GROUP * self.tile_step

    def chunks(self, height: Value, width: Value, listed: Value) -> Value:
        return ceil_div(listed if self.kernel.listed else count_tiles(height, width), GROUP)

    def write(self, code: Code, call: Call) -> None:
        first = call.chunk * GROUP
        total = call.work.length if call.work else count_tiles(call.height, call.width)
        count = code.let(tirx.min(total - first, GROUP))
        outputs = call.scratch + self.points_offset
        inputs = outputs + self.point_step
        fill(code, call.scratch + self.zeros_offset, self.point_step)
        with iterate_items(code, call, first, count, WINOGRAD_TILE) as (tile, top, left):
            self._transform_inputs(code, call, top, left, inputs + tile * self.tile_step)
        with code.loop(WINOGRAD_POINTS, unroll=False) as point:
            _prefetch_outputs(code, call, first, count, point)
            self._multiply_point(code, call, point, count, inputs, outputs)
        with iterate_items(code, call, first, count, WINOGRAD_TILE) as (tile, top, left):
            self._transform_outputs(code, call, top, left, outputs + tile * self.tile_step)

    def _transform_inputs(self, code: Code, call: Call, top: Value, left: Value, points: Pointer) -> None:
        table, zeros = code.pointer(call.scratch.address, WORDS), call.scratch + self.zeros_offset
        for part in call.sources:
            get_cell = _write_addresses(code, call, table, part, top, left, 1, zeros)
            with code.loop(part.layout.depth, step=code.cpu.lanes, unroll=False) as channel:
                target = code.pointer((points + channel).address)
                for down, across, value in _transform_tile(code, transform_input, INPUT_ROW_GROUPS, get_cell, channel):
                    code.store(target + (down * SIDE + across) * self.point_step, value)
            points += part.layout.depth

    def _multiply_point(
        self, code: Code, call: Call, point: Value, count: Value, inputs: Pointer, outputs: Pointer
    ) -> None:
        source, target = (code.pointer((start + point * self.point_step).address) for start in (inputs, outputs))

        def get_segment(tile: Value, segment: Value) -> Segment:
            return Segment(source + tile * self.tile_step)

        def make_store(tile: Value) -> StoreVector:
            return lambda channel, value: code.store(target + (tile * self.tile_step + channel), value)

        matrix = call.matrices + point * (self.layer.result.depth * (self.layer.terms + 1))
        Gemm(self.layer, matrix, get_segment, make_store, has_bias=False, prefetches_weights=True).emit(code, count)

    def _transform_outputs(self, code: Code, call: Call, top: Value, left: Value, points: Pointer) -> None:
        layer, lanes, depth = self.layer, code.cpu.lanes, self.layer.result.depth
        table, zeros = code.pointer(call.scratch.address, WORDS), call.scratch + self.zeros_offset
        get_result = _write_addresses(code, call, table, call.result, top, left, 0, zeros + self.point_step)
        if layer.combine:
            operand_table = table + WINOGRAD_TILE**2
            get_operand = _write_addresses(code, call, operand_table, call.operands[layer], top, left, 0, zeros)

        def get_point(down: int, across: int) -> Pointer:
            return points + (down * SIDE + across) * self.point_step

        with code.loop(depth, step=lanes, unroll=False) as channel:
            scale, bias = load_scale_and_bias(code, call, layer, channel)
            for down, across, value in _transform_tile(code, transform_output, OUTPUT_ROW_GROUPS, get_point, channel):
                value = value * scale + bias
                if layer.combine:
                    value += (get_operand(down, across) + channel).load(lanes)
                code.store(get_result(down, across) + channel, activate(layer.activation, code.let(value)))


def _transform_tile(
    code: Code,
    transform: Transform,
    row_groups: tuple[tuple[int, ...], ...],
    get_input: Callable[[int, int], Pointer],
    channel: Value,
) -> Iterator[tuple[int, int, Value]]:
    """Yield (down, across, value) of the 2D transform of one vector of channels. LLVM removes the unused rows."""
    for rows in row_groups:
        columns = [
            transform(code, [(get_input(down, across) + channel).load(code.cpu.lanes) for down in range(SIDE)])
            for across in range(SIDE)
        ]
        for down in rows:
            for across, value in enumerate(transform(code, [column[down] for column in columns])):
                yield down, across, value


def _prefetch_outputs(code: Code, call: Call, first: Value, count: Value, point: Value) -> None:
    """Prefetch one tile of the result or the operand at each point, so that the GEMMs hide the latency."""
    for number, cells in enumerate([call.result, *call.operands.values()]):
        tile = code.let(point - number * GROUP)
        with (
            code.when(tirx.all(tile >= 0, tile < count)),
            iterate_items(code, call, first + tile, 1, WINOGRAD_TILE) as (_, top, left),
            code.loop(WINOGRAD_TILE) as down,
        ):
            prefetch(code, code.fix(cells.at(top + down, left)), WINOGRAD_TILE * cells.layout.depth)


def _write_addresses(
    code: Code, call: Call, table: Pointer, cells: Map, top: Value, left: Value, margin: int, fallback: Pointer
) -> Callable[[int, int], Pointer]:
    """Fill `table` with the address of each cell of a tile and its margin, or with `fallback` if it is not needed.

    Returns the function from (down, across) to that address. Vector selects replace branches that would be hard to
    predict.
    """
    side = WINOGRAD_TILE + 2 * margin
    lanes = round_up(side, 4)

    def make_ramp(start: Value, step: int) -> Value:
        return splat(start, lanes) + tirx.Shuffle([index(lane * step) for lane in range(lanes)], list(range(lanes)))

    columns = make_ramp(left - margin, 1).astype(f"uint64x{lanes}")
    for down in range(side):
        row = code.let(top + (down - margin))
        width = code.let(tirx.Select(tirx.all(row >= 0, row < call.height), call.width, index(0)))
        is_needed = columns < splat(width.astype("uint64"), lanes)
        if call.work:
            distances = (call.work.distances + (row * call.work.distance_pitch + left - margin)).load(lanes)
            limit = splat(call.work.radius + margin, lanes)
            is_needed = tirx.all(is_needed, distances.astype(f"int64x{lanes}") <= limit)
        addresses = make_ramp(code.let(cells.at(row, left - margin).integer_address), 4 * cells.layout.depth)
        code.store(table + down * lanes, tirx.Select(is_needed, addresses, splat(fallback.integer_address, lanes)))
    return lambda down, across: code.pointer(table[down * lanes + across])
