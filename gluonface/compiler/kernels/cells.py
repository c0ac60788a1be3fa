"""Any convolution at any set of cells, as a GEMM that reads its inputs through a table of addresses.

The table points into the source map wherever a cell's inputs are contiguous there. Other cells (those at the border,
and all cells of a concatenated, planar or deformable window) are first gathered into scratch memory. Pointwise layers
that follow run on the same group of cells.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from tvm import tirx

from gluonface.compiler.kernels.builder import INDEX, Code, Pointer, Value, ceil_div
from gluonface.compiler.kernels.deform import sample
from gluonface.compiler.kernels.gemm import Gemm, Segment, StoreVector
from gluonface.compiler.kernels.maps import Call, Map, copy, fill, make_epilogue, prefetch, result_side
from gluonface.compiler.stages import Kernel, round_up
from gluonface.compiler.targets import CACHE_FLOATS, ROW_MULTIPLE, Cpu

CHUNK_PRODUCTS = 1 << 20
"""A chunk has about this much work at least, so that claiming it costs little."""


@contextmanager
def iterate_items(code: Code, call: Call, first: Value, count: Value, tile: int = 1) -> Iterator[tuple[Value, ...]]:
    """Loop over `count` entries of the work list, or tiles of the result, and yield (index - first, row, column)."""
    if call.work:
        with code.loop(count) as item:
            yield item, *(code.let(call.work.entries[2 * (first + item) + axis].astype(INDEX)) for axis in (0, 1))
        return
    tiles_per_row = code.let(ceil_div(call.result.width, tile))
    row, column = code.local(1, INDEX), code.local(1, INDEX)
    code.store(row, tirx.truncdiv(first, tiles_per_row) * tile)
    code.store(column, tirx.truncmod(first, tiles_per_row) * tile)
    with code.loop(count) as item:
        yield item, code.let(row.load()), code.let(column.load())
        code.store(column, column.load() + tile)
        with code.when(column.load() >= call.result.width):
            code.store(row, row.load() + tile)
            code.store(column, 0)


class Cells:
    """Scratch memory holds one group's gathered inputs, and then the results of each layer but the last."""

    def __init__(self, kernel: Kernel, cpu: Cpu) -> None:
        self.kernel, first = kernel, kernel.layers[0]
        gathered = first.kernel**2 * sum(part.depth for part in kernel.sources)
        self.widths = [round_up(gathered, cpu.lanes), *(layer.result.depth for layer in kernel.layers[:-1])]
        work = sum((layer.terms + 16) * layer.result.depth for layer in kernel.layers)
        self.group = ROW_MULTIPLE * (2 if work > CACHE_FLOATS else 1)
        self.chunk = round_up(max(CHUNK_PRODUCTS // work, 1), self.group)
        self.scratch = self.group * sum(self.widths)
        is_contiguous = first.kernel == 1 or not kernel.sources[0].planar
        self.reads_in_place = len(kernel.sources) == 1 and first.kind != "deform" and is_contiguous

    def chunks(self, height: Value, width: Value, listed: Value) -> Value:
        cells = result_side(height, self.kernel.layers) * result_side(width, self.kernel.layers)
        return ceil_div(listed if self.kernel.listed else cells, self.chunk)

    def write(self, code: Code, call: Call) -> None:
        total = call.work.length if call.work else call.result.height * call.result.width
        layers, segment_count = self.kernel.layers, self.kernel.layers[0].kernel
        addresses, coordinates = code.local(self.group * segment_count, INDEX), code.local(2 * self.group, INDEX)

        def get_buffer(number: int, cell: Value) -> Pointer:
            return call.scratch + (self.group * sum(self.widths[:number]) + cell * self.widths[number])

        def get_segment(number: int, cell: Value, segment: Value) -> Segment:
            if number:
                return Segment(get_buffer(number, cell))
            step = call.sources[0].channel_step if self.reads_in_place else 1
            return Segment(code.pointer(addresses[segment * self.group + cell]), step)

        def make_store(number: int, cell: Value) -> StoreVector:
            row, column = (code.let(coordinates[2 * cell + axis]) for axis in (0, 1))
            target = call.result.at(row, column) if number == len(layers) - 1 else get_buffer(number + 1, cell)
            return make_epilogue(code, call, layers[number], row, column, target)

        with code.loop(tirx.min((call.chunk + 1) * self.chunk, total), call.chunk * self.chunk, self.group) as first:
            count = code.let(tirx.min(total - first, self.group))
            with iterate_items(code, call, first, count) as (cell, row, column):
                code.store(coordinates + 2 * cell, row)
                code.store(coordinates + (2 * cell + 1), column)
                if call.work:
                    prefetch(code, code.fix(call.result.at(row, column)), call.result.layout.depth)
                self._prepare_inputs(code, call, row, column, code.fix(get_buffer(0, cell)), addresses + cell)
            for number, layer in enumerate(layers):
                if layer.kind == "elementwise":
                    with code.loop(count) as cell:
                        source, store = get_segment(number, cell, 0).data, make_store(number, cell)
                        with code.loop(layer.result.depth, step=code.cpu.lanes) as channel:
                            store(channel, (source + channel).load(code.cpu.lanes))
                else:
                    accessors = partial(get_segment, number), partial(make_store, number)
                    matrix = call.matrices if layer.shares_matrix else call.weights + layer.weights
                    Gemm(layer, matrix, *accessors, layer.kernel).emit(code, count)

    def _prepare_inputs(
        self, code: Code, call: Call, row: Value, column: Value, buffer: Pointer, addresses: Pointer
    ) -> None:
        """Store the address of each row of one cell's window, after gathering the window into `buffer` if needed."""
        layer, source = self.kernel.layers[0], call.sources[0]
        top, left = (code.let(centre * layer.stride - layer.kernel // 2) for centre in (row, column))

        def point_to_map() -> None:
            for down in range(layer.kernel):
                code.store(addresses + down * self.group, source.at(top + down, left).integer_address)

        def point_to_buffer() -> None:
            (sample if call.field else _gather)(code, call, row, column, buffer)
            for down in range(layer.kernel):
                segment = buffer + down * (layer.terms // layer.kernel)
                code.store(addresses + down * self.group, segment.integer_address)

        if not self.reads_in_place:
            point_to_buffer()
        elif layer.kernel == 1:
            point_to_map()
        else:
            last = layer.kernel - 1
            is_interior = code.let(tirx.all(source.contains(top, left), source.contains(top + last, left + last)))
            with code.when(is_interior):
                point_to_map()
            with code.when(tirx.Not(is_interior)):
                point_to_buffer()


def _gather(code: Code, call: Call, row: Value, column: Value, target: Pointer) -> None:
    """Lay out what the first layer's window sees at one cell, as [down][across][part][channel]."""
    layer, depth = call.kernel.layers[0], sum(part.layout.depth for part in call.sources)
    with code.loop(layer.kernel) as down, code.loop(layer.kernel) as across:
        y = code.let(row * layer.stride + down - layer.kernel // 2)
        x = code.let(column * layer.stride + across - layer.kernel // 2)
        inside, place = (
            code.let(tirx.any(call.sources[0].contains(y, x), layer.kernel == 1)),
            target + (down * layer.kernel + across) * depth,
        )
        for part in call.sources:
            _gather_part(code, part, y, x, inside, place)
            place += part.layout.depth


def _gather_part(code: Code, part: Map, row: Value, column: Value, inside: Value, target: Pointer) -> None:
    if part.layout.planar:
        with code.loop(part.layout.depth) as channel:
            code.store(target + channel, tirx.if_then_else(inside, part.at(row, column, channel).load(), 0.0))
        return
    with code.when(inside):
        copy(code, code.fix(part.at(row, column)), target, part.layout.depth)
    with code.when(tirx.Not(inside)):
        fill(code, target, part.layout.depth)
