"""Dense 3×3 convolution of stride 2 over 2×2 tiles: 25 products in place of 36.

Along one axis, two results read inputs x0 to x4 with weights g0 to g2, and share one product:

    y0 = g0 (x0 - x2) + g1 x1 + (g0 + g2) x2
    y1 = g1 x3 + g2 (x4 - x2) + (g0 + g2) x2

The transformed inputs are ordered (x0 - x2, x1, x3, x4 - x2, x2) and the weights (g0, g1, g2, g0 + g2), so result i
reads two neighbouring inputs from 2i and two neighbouring weights from i. In two dimensions, a result is the sum of
four GEMMs: its own, one shared with its row, one shared with its column, and one shared with the whole tile.
"""

from collections.abc import Callable

from tvm import tirx

from gluonface.compiler.kernels.builder import INDEX, Code, Pointer, Value, ceil_div, ceil_shift
from gluonface.compiler.kernels.cells import iterate_items
from gluonface.compiler.kernels.gemm import Gemm, Segment, StoreVector, Submatrix
from gluonface.compiler.kernels.maps import Call, Map, fill, make_epilogue
from gluonface.compiler.stages import STRIDED_WEIGHT_SIDE, Kernel, round_up
from gluonface.compiler.targets import LINE_FLOATS, Cpu

TILE = 2
SIDE = 5
GROUP = 24
"""The tiles that are transformed and multiplied together."""
CHUNK = 2 * GROUP


class Strided:
    """Scratch memory holds a cell of zeros, and for each tile of a group its 25 inputs and 5 shared partial sums."""

    def __init__(self, kernel: Kernel, cpu: Cpu) -> None:
        (self.layer,), (source,) = kernel.layers, kernel.sources
        self.source_depth = source.depth
        self.tiles_offset = round_up(source.depth, LINE_FLOATS)
        self.sums_offset = SIDE**2 * source.depth
        # An odd number of cache lines keeps the tiles in different cache sets.
        self.tile_step = round_up(self.sums_offset + 5 * self.layer.result.depth, 2 * LINE_FLOATS) + LINE_FLOATS
        self.scratch = self.tiles_offset + GROUP * self.tile_step

    def chunks(self, height: Value, width: Value, listed: Value) -> Value:
        return ceil_div(_count_tiles(height, width), CHUNK)

    def write(self, code: Code, call: Call) -> None:
        end = code.let(tirx.min((call.chunk + 1) * CHUNK, _count_tiles(call.height, call.width)))
        corners = code.local(2 * GROUP, INDEX)
        fill(code, call.scratch, self.source_depth)
        with code.loop(end, call.chunk * CHUNK, GROUP) as first:
            count = code.let(tirx.min(end - first, GROUP))
            with iterate_items(code, call, first, count, TILE) as (tile, top, left):
                code.store(corners + 2 * tile, top)
                code.store(corners + (2 * tile + 1), left)
                self._transform_inputs(code, call, 2 * top - 1, 2 * left - 1, self._get_tile(call, tile))
            self._multiply(code, call, count, corners)

    def _get_tile(self, call: Call, tile: Value) -> Pointer:
        return call.scratch + (self.tiles_offset + tile * self.tile_step)

    def _transform_inputs(self, code: Code, call: Call, top: Value, left: Value, target: Pointer) -> None:
        source, lanes, depth = call.sources[0], code.cpu.lanes, self.source_depth

        def transform_window(get_cell: Callable[[int, int], Pointer]) -> None:
            with code.loop(depth, step=lanes, unroll=False) as channel:

                def transform_row(down: int) -> list[Value]:
                    return _transform([code.let((get_cell(down, i) + channel).load(lanes)) for i in range(SIDE)])

                centre = [code.let(value) for value in transform_row(2)]
                for index, down in enumerate((0, 1, 3, 4, 2)):
                    row = centre if down == 2 else transform_row(down)
                    for across, value in enumerate(row):
                        output = target + ((index * SIDE + across) * depth + channel)
                        code.store(output, value - centre[across] if down in (0, 4) else value)

        is_interior = code.let(tirx.all(source.contains(top, left), source.contains(top + SIDE - 1, left + SIDE - 1)))
        with code.when(is_interior):
            rows = [code.pointer(source.at(top + down, left).address) for down in range(SIDE)]
            transform_window(lambda down, across: rows[down] + across * depth)
        with code.when(tirx.Not(is_interior)):
            table = _make_padded_addresses(code, source, top, left, call.scratch)
            transform_window(lambda down, across: code.pointer(table[down * SIDE + across]))

    def _multiply(self, code: Code, call: Call, count: Value, corners: Pointer) -> None:
        """Partial sum 0 is the tile's. Sums 1 and 2 are the rows' and include it, and sums 3 and 4 are the columns'."""
        layer, lanes, depth = self.layer, code.cpu.lanes, self.source_depth

        def emit_gemm(down: Value | None, across: Value | None, make_store: Callable[[Value], StoreVector]) -> None:
            """Each index is that of a result, or None for the product that both results of the axis share."""
            (input_row, weight_row, row_count), (input_column, weight_column, column_count) = (
                (SIDE - 1, STRIDED_WEIGHT_SIDE - 1, 1) if i is None else (2 * i, i, 2) for i in (down, across)
            )

            def get_segment(tile: Value, row: Value) -> Segment:
                return Segment(self._get_tile(call, tile) + ((input_row + row) * SIDE + input_column) * depth)

            first_term = (weight_row * STRIDED_WEIGHT_SIDE + weight_column) * depth
            part = Submatrix(first_term, column_count * depth, STRIDED_WEIGHT_SIDE * depth)
            has_bias = down is None and across is None
            Gemm(layer, call.weights, get_segment, make_store, row_count, part, has_bias).emit(code, count)

        def get_sum(tile: Value, index: Value) -> Pointer:
            return self._get_tile(call, tile) + (self.sums_offset + index * layer.result.depth)

        def store_sum(index: Value, adds_tile_sum: bool = False) -> Callable[[Value], StoreVector]:
            def store(tile: Value, channel: Value, value: Value) -> None:
                value = value + (get_sum(tile, 0) + channel).load(lanes) if adds_tile_sum else value
                code.store(get_sum(tile, index) + channel, value)

            return lambda tile: lambda channel, value: store(tile, channel, value)

        def store_result(tile: Value) -> StoreVector:
            row, column = code.let(corners[2 * tile] + down), code.let(corners[2 * tile + 1] + across)
            is_inside = code.let(tirx.all(row < call.result.height, column < call.result.width))
            finish = make_epilogue(code, call, layer, row, column, call.result.at(row, column))

            def store(channel: Value, value: Value) -> None:
                with code.when(is_inside):
                    shared = [(get_sum(tile, index) + channel).load(lanes) for index in (1 + down, 3 + across)]
                    finish(channel, sum(shared, value))

            return store

        emit_gemm(None, None, store_sum(0))
        with code.loop(TILE, unroll=False) as index:
            emit_gemm(index, None, store_sum(1 + index, adds_tile_sum=True))
            emit_gemm(None, index, store_sum(3 + index))
        with code.loop(TILE, unroll=False) as down, code.loop(TILE, unroll=False) as across:
            emit_gemm(down, across, store_result)


def _count_tiles(source_height: Value, source_width: Value) -> Value:
    return ceil_shift(source_height, 2) * ceil_shift(source_width, 2)


def _transform(values: list[Value]) -> list[Value]:
    return [values[0] - values[2], values[1], values[3], values[4] - values[2], values[2]]


def _make_padded_addresses(code: Code, source: Map, top: Value, left: Value, zeros: Pointer) -> Pointer:
    """The addresses of a window's cells, row by row, with `zeros` for those outside the map."""
    table = code.local(SIDE**2, INDEX)
    with code.loop(SIDE, unroll=False) as down, code.loop(SIDE, unroll=False) as across:
        row, column = top + down, left + across
        cell = source.at(row, column)
        address = tirx.Select(source.contains(row, column), cell.integer_address, zeros.integer_address)
        code.store(table + (down * SIDE + across), address)
    return table
