"""How a band kernel cuts its result into bands, and where each layer's part of a band lies in scratch memory."""

from dataclasses import dataclass

from tvm import tirx

from gluonface.compiler.kernels import planar, window
from gluonface.compiler.kernels.builder import Code, Pointer, Value, ceil_div, clamp
from gluonface.compiler.kernels.maps import Call, result_side
from gluonface.compiler.kernels.product import Block
from gluonface.compiler.stages import Kernel, Layer, Layout, round_up
from gluonface.compiler.targets import CACHE_FLOATS, LINE_FLOATS, ROW_MULTIPLE, Cpu

MAX_ROWS = 16
COLUMNS, PLANAR_COLUMNS, IMAGE_COLUMNS = 40, 160, 320
"""The widest band. The image comes from main memory, which is read faster in long runs."""
PLANAR_OVERHANG = 64
"""The most cells that a planar register tile spans."""


def slides(layer: Layer) -> bool:
    """Whether a layer reads a window of cells."""
    return layer.kind in ("depthwise", "max_pool") or layer.kernel > 1 or layer.stride > 1


@dataclass(frozen=True, eq=False)
class Area:
    """A rectangle that may reach outside its map of `height` × `width`. Its rows lie `pitch` cells apart."""

    top: Value
    left: Value
    rows: Value
    columns: Value
    pitch: Value
    height: Value
    width: Value

    def inside(self, code: Code) -> list[Value]:
        """The first row, end row, first column and end column that lie inside the map, counted from the corner."""
        rows = [clamp(edge - self.top, 0, self.rows) for edge in (0, self.height)]
        columns = [clamp(edge - self.left, 0, self.columns) for edge in (0, self.width)]
        return [code.let(bound) for bound in rows + columns]


class BandLayout:
    """Buffer 0 holds a band's input, and buffer i + 1 the result of layer i.

    Attributes:
        rows, columns: The largest band of the result.
        scratch: The floats that its buffers take.
    """

    def __init__(self, kernel: Kernel, cpu: Cpu) -> None:
        self.cpu, self.layers = cpu, kernel.layers
        self.source = kernel.sources[0] if kernel.sources else Layout(0, 0, True)
        self.planar = kernel.layers[0].result.planar
        self.row_multiple = planar.ROWS if self.planar else 1
        self.column_multiple = cpu.lanes if kernel.layers[-1].result.planar else window.COLUMNS
        columns = (PLANAR_COLUMNS if self.planar else COLUMNS) if kernel.sources else IMAGE_COLUMNS
        self.columns = round_up(columns, self.column_multiple)
        fewest = planar.ROWS if self.planar or any(slides(layer) for layer in self.layers) else 2
        heights = range(fewest, MAX_ROWS + 1, self.row_multiple)
        self.rows = max((rows for rows in heights if self._floats(rows) <= CACHE_FLOATS), default=fewest)
        self.scratch = self._floats(self.rows)

    def chunks(self, height: Value, width: Value, listed: Value) -> Value:
        height, width = result_side(height, self.layers), result_side(width, self.layers)
        rows, columns = self._band_size(height, width)
        return ceil_div(height, rows) * ceil_div(width, columns)

    def group(self, number: int) -> int:
        """If layer `number` is an expansion that a depthwise layer follows, how many channels they take at a time."""
        if not 0 <= number < len(self.layers) - 1:
            return 0
        layer, following = self.layers[number : number + 2]
        if layer.kind != "conv" or slides(layer) or layer.combine or following.kind != "depthwise":
            return 0
        return layer.tile[0] if self.planar else layer.panel

    def areas(self, code: Code, call: Call) -> list[Area]:
        """What each buffer holds for the call's chunk."""
        height, width = call.result.height, call.result.width
        rows, columns = (code.let(side) for side in self._band_size(height, width))
        across = code.let(ceil_div(width, columns))
        top, left = code.let(call.chunk // across * rows), code.let(call.chunk % across * columns)
        rows, columns = code.let(tirx.min(rows, height - top)), code.let(tirx.min(columns, width - left))
        last = Area(top, left, rows, columns, code.let(round_up(columns, self.column_multiple)), height, width)
        return self._areas_before(last, call.height, call.width)

    def blocks(self, scratch: Pointer) -> list[Block]:
        """Where each buffer lies. An elementwise layer works in place."""
        blocks: list[Block] = []
        for number, (layout, cells) in enumerate(self._buffers(self.rows)):
            block = Block(scratch, 1, cells) if layout.planar else Block(scratch, layout.depth, 1)
            blocks.append(blocks[-1] if number and not cells else block)
            scratch += round_up(layout.depth * cells, LINE_FLOATS)
        return blocks

    def _band_size(self, height: Value, width: Value) -> tuple[Value, Value]:
        """Bands of equal size, so that the last is no sliver."""
        rows = round_up(ceil_div(height, ceil_div(height, self.rows)), self.row_multiple)
        return rows, round_up(ceil_div(width, ceil_div(width, self.columns)), self.column_multiple)

    def _areas_before(self, last: Area, height: Value, width: Value) -> list[Area]:
        """The area of each buffer, from that of the last and the size of the chain's input."""
        areas = [last]
        for number, layer in reversed(list(enumerate(self.layers))):
            area, before = areas[0], self.layers[:number]
            if slides(layer):
                top, left = (corner * layer.stride - layer.kernel // 2 for corner in (area.top, area.left))
                rows, columns = ((side - 1) * layer.stride + layer.kernel for side in (area.rows, area.columns))
                pitch = round_up(columns, self.cpu.lanes) if self.planar else columns
                area = Area(top, left, rows, columns, pitch, result_side(height, before), result_side(width, before))
            areas.insert(0, area)
        return areas

    def _buffers(self, rows: int) -> list[tuple[Layout, int]]:
        """The layout of each buffer, and the cells that it has room for."""
        first, *areas = self._areas_before(Area(0, 0, rows, self.columns, self.columns, 0, 0), 0, 0)
        buffers = [(self.source, _capacity(first, self.source))]
        for number, (layer, area) in enumerate(zip(self.layers, areas, strict=True)):
            layout = layer.result._replace(depth=self.group(number) or layer.result.depth)
            buffers.append((layout, 0 if layer.kind == "elementwise" else _capacity(area, layout)))
        return buffers

    def _floats(self, rows: int) -> int:
        return sum(round_up(layout.depth * cells, LINE_FLOATS) for layout, cells in self._buffers(rows))


def _capacity(area: Area, layout: Layout) -> int:
    """An area's cells, and room for the register tiles that overhang it."""
    if not layout.planar:
        return area.rows * area.pitch + ROW_MULTIPLE
    cells = round_up(area.rows, planar.STEM_ROWS) * area.pitch + PLANAR_OVERHANG
    return (
        round_up(cells, 2 * LINE_FLOATS) + LINE_FLOATS
    )  # planes an odd number of lines apart use different cache sets
