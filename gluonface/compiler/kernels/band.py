"""A chain of dense layers, such as an inverted residual block, run over one band of rows at a time.

A band's input is loaded with the halo that its windows need, and all that follows stays in scratch memory, so the
expanded maps never leave the cache and no map is ever padded. An expansion and the depthwise convolution after it run
together, a few channels at a time.
"""

from math import inf

from tvm import tirx

from gluonface.compiler.kernels.band_layout import Area, BandLayout, slides
from gluonface.compiler.kernels.builder import Code, Value
from gluonface.compiler.kernels.maps import Call, Map, fill, finish, needs_finishing
from gluonface.compiler.kernels.planar import slide_planar, unpack
from gluonface.compiler.kernels.product import Block, multiply
from gluonface.compiler.kernels.window import Window, slide
from gluonface.compiler.stages import Layer

PREFETCH_ROWS = 2


class Band(BandLayout):
    """A chunk is one band."""

    def write(self, code: Code, call: Call) -> None:
        buffers = list(zip(self.areas(code, call), self.blocks(call.scratch), strict=True))
        if call.sources:
            _load(code, call.sources[0], *buffers[0])
        for number, layer in enumerate(self.layers):
            if group := self.group(number):
                with code.loop(layer.result.depth, step=group) as channel:
                    for each in (number, number + 1):
                        _apply(code, call, self.layers[each], buffers[each], buffers[each + 1], channel, group)
            elif not self.group(number - 1):
                _apply(code, call, layer, buffers[number], buffers[number + 1], 0, layer.result.depth)
            if needs_finishing(layer) or layer is self.layers[-1]:
                _finish(code, call, layer, *buffers[number + 1])


def _load(code: Code, source: Map, area: Area, block: Block) -> None:
    """Copy the part of an area that lies inside the map."""
    first_row, end_row, first_column, end_column = area.inside(code)
    planes, cell_size = (source.layout.depth, 1) if source.layout.planar else (1, source.layout.depth)
    with code.loop(end_row, first_row) as row, code.loop(planes) as plane:
        start, ahead = (source.at(area.top + row + i, area.left + first_column, plane) for i in (0, PREFETCH_ROWS))
        with code.loop((end_column - first_column) * cell_size, step=code.cpu.lanes) as offset:
            code.prefetch(ahead + offset)
            code.store(block.at(row * area.pitch + first_column, plane) + offset, (start + offset).load(code.cpu.lanes))


def _apply(
    code: Code,
    call: Call,
    layer: Layer,
    before: tuple[Area, Block],
    after: tuple[Area, Block],
    first: Value,
    channels: int,
) -> None:
    """Compute `channels` channels of a layer's result, starting at channel `first`."""
    (area, source), (result_area, target) = before, after
    weights = call.weights + (layer.weights + first * (layer.terms + 1))
    first_row, end_row, first_column, end_column = area.inside(code)
    start, cells = first_row * area.pitch, (end_row - first_row) * area.pitch
    if call.image and layer.kind == "input":
        with code.loop(end_row, first_row) as row:
            span = (area.top + row, area.left + first_column, end_column - first_column)
            unpack(code, call.image, weights, *span, target.moved(row * area.pitch + first_column))
    elif slides(layer):
        _fill_border(code, layer, area, source, layer.terms // layer.kernel**2 if layer.kind == "conv" else channels)
        window, pointers = Window.of(layer, channels, source, target), (source.data, weights, target.at(0, first))
        kernel = slide_planar if layer.result.planar else slide
        kernel(code, window, pointers, result_area.rows, area.pitch, result_area.pitch)
    elif layer.kind == "conv":
        multiply(code, layer, weights, source.moved(start), target.moved(start), cells, channels)


def _fill_border(code: Code, layer: Layer, area: Area, block: Block, channels: int) -> None:
    """Give the cells of an area that lie outside the map the value that the layer's window pads with."""
    first_row, end_row, first_column, end_column = area.inside(code)
    planes, cell_size = (channels, 1) if layer.result.planar else (1, channels)
    value = -inf if layer.kind == "max_pool" else 0.0
    with code.loop(area.rows - (end_row - first_row)) as count, code.loop(planes) as plane:
        row = tirx.Select(count < first_row, count, count + (end_row - first_row))
        fill(code, code.fix(block.at(row * area.pitch, plane)), area.pitch * cell_size, value)
    with code.loop(area.columns - (end_column - first_column)) as count, code.loop(planes) as plane:
        column = code.let(tirx.Select(count < first_column, count, count + (end_column - first_column)))
        with code.loop(end_row, first_row) as row:
            if layer.result.planar:
                code.store(block.at(row * area.pitch + column, plane), value)
            else:
                fill(code, block.at(row * area.pitch + column), channels, value)


def _finish(code: Code, call: Call, layer: Layer, area: Area, block: Block) -> None:
    """Complete a layer's result in place or, for the last layer, on its way to the map."""
    first_row, end_row, first_column, end_column = area.inside(code)
    lanes = code.cpu.lanes

    def complete(row: Value, column: Value, channel: Value) -> None:
        place, at = block.at(row * area.pitch + column, channel), (area.top + row, area.left + column, channel)
        value = finish(code, call, layer, place.load(lanes), *at)
        code.store(call.result.at(*at) if layer is call.kernel.layers[-1] else place, value)

    with code.loop(end_row, first_row) as row:
        if layer.result.planar:
            with code.loop(layer.result.depth) as channel, code.loop(end_column, first_column, lanes) as column:
                complete(row, column, channel)
        else:
            with code.loop(end_column, first_column) as column, code.loop(layer.result.depth, 0, lanes) as channel:
                complete(row, column, channel)
