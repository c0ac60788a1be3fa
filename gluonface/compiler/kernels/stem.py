"""The image's normalisation and two 3×3 convolutions of stride 2, fused over row tiles.

Ring buffers hold three image rows and three rows of the first convolution, so neither map is ever stored. An image row
is split into planes by colour and by column parity, which makes every tap of the first convolution a plain vector load
of neighbouring cells. The second convolution broadcasts from those planar results and writes channels-last cells.
"""

from itertools import product

from tvm import tirx

from gluonface.compiler.kernels.builder import INDEX, Code, Pointer, Value, ceil_shift, splat
from gluonface.compiler.kernels.gemm import Gemm, RegisterTile, Segment, StoreVector
from gluonface.compiler.kernels.maps import Call, activate, fill, make_epilogue
from gluonface.compiler.kernels.planar import load_normalisation
from gluonface.compiler.kernels.row_tiles import RowTile, RowTiling
from gluonface.compiler.stages import Kernel, round_up
from gluonface.compiler.targets import LINE_FLOATS, Cpu

TILING = RowTiling(max_rows=20, max_columns=167)
PREFETCH_ROWS = 2
ORIGIN = LINE_FLOATS
"""The index in a plane of the first computed column. The index before it holds the left neighbour or the padding."""
PAIR_BYTES = 6


class Stem:
    """A chunk is one row tile of the second convolution's result."""

    def __init__(self, kernel: Kernel, cpu: Cpu) -> None:
        _, self.first_layer, self.second_layer = kernel.layers
        # An odd number of cache lines keeps the planes in different cache sets.
        self.pitch = round_up(ORIGIN + 2 * TILING.max_columns + 2, 2 * LINE_FLOATS) + LINE_FLOATS
        self.image_row_size = PAIR_BYTES * self.pitch
        self.hidden_row_size = self.first_layer.result.depth * self.pitch
        self.scratch = 3 * (self.image_row_size + self.hidden_row_size)

    def chunks(self, height: Value, width: Value, listed: Value) -> Value:
        return TILING.count_tiles(ceil_shift(height, 2), ceil_shift(width, 2))

    def write(self, code: Code, call: Call) -> None:
        tile = TILING.get_tile(code, call.chunk, call.result.height, call.result.width)
        hidden_height, hidden_width = ceil_shift(call.height, 1), ceil_shift(call.width, 1)
        left = code.let(tirx.max(2 * tile.left - 1, 0))
        count = code.let(tirx.min(2 * (tile.left + tile.column_count), hidden_width) - left)
        next_image_row = code.local(1, INDEX)
        code.store(next_image_row, tirx.max(4 * tile.top - 3, -1))
        with code.loop(2 * (tile.top + tile.row_count), 2 * tile.top - 1) as row:
            hidden = self._get_hidden_row(code, call, row)
            is_inside = code.let(tirx.all(row >= 0, row < hidden_height))
            with code.when(is_inside):
                with code.loop(2 * row + 2, code.let(next_image_row.load())) as image_row:
                    self._unpack_row(code, call, image_row, left, count)
                code.store(next_image_row, 2 * row + 2)
                self._convolve_image(code, call, row, count, hidden)
            with code.when(tirx.Not(is_inside)):
                fill(code, hidden + -ORIGIN, self.hidden_row_size)
            with code.when(tirx.all((row & 1) == 1, row > 2 * tile.top)):
                self._convolve_hidden(code, call, tile, row >> 1, 2 * tile.left - 1 - left)

    def _get_image_row(self, code: Code, call: Call, row: Value) -> Pointer:
        """The ring buffer entry of a row from -1, as [column parity][colour][column // 2]."""
        return code.fix(call.scratch + (tirx.truncmod(row + 3, 3) * self.image_row_size + ORIGIN))

    def _get_hidden_row(self, code: Code, call: Call, row: Value) -> Pointer:
        """The ring buffer entry of a row from -1 of the first convolution's result, as [channel][column]."""
        start = 3 * self.image_row_size + ORIGIN
        return code.fix(call.scratch + (tirx.truncmod(row + 3, 3) * self.hidden_row_size + start))

    def _unpack_row(self, code: Code, call: Call, row: Value, left: Value, count: Value) -> None:
        """Normalise pixels 2 × left - 1 to 2 × (left + count) - 1 of a row. Those outside the image become 0."""
        assert call.image
        image, lanes, target = call.image, code.cpu.lanes, self._get_image_row(code, call, row)
        is_inside = code.let(tirx.all(row >= 0, row < call.height))
        with code.when(tirx.Not(is_inside)):
            fill(code, target + -ORIGIN, self.image_row_size)
        with code.when(is_inside):
            pixels = code.fix(image.pixels + (row * image.row_bytes + PAIR_BYTES * left))
            colours = load_normalisation(code, image, call.weights)

            def convert_pixel(column: Value) -> None:
                exists = tirx.all(2 * left + column >= 0, 2 * left + column < call.width)
                for byte, (plane, scale, bias) in enumerate(colours):
                    value = tirx.if_then_else(exists, pixels[3 * column + byte].astype("float32") * scale + bias, 0.0)
                    code.store(target + ((3 * (column & 1) + plane) * self.pitch + (column >> 1)), value)

            pair_count = code.let(tirx.min(count, (call.width >> 1) - left))
            vectorized_count = code.let(tirx.Select(pair_count >= lanes, pair_count, 0 * pair_count))
            with code.loop(vectorized_count, step=lanes) as start:
                pair = code.let(tirx.min(start, pair_count - lanes))
                for offset in range(0, PAIR_BYTES * lanes, 4 * LINE_FLOATS):
                    code.prefetch(pixels + (PAIR_BYTES * pair + offset + PREFETCH_ROWS * image.row_bytes))
                for parity, words in enumerate(_load_pixel_pairs(code, pixels + PAIR_BYTES * pair)):
                    for byte, (plane, scale, bias) in enumerate(colours):
                        values = ((words >> 8 * byte) & 255).astype(f"float32x{lanes}")
                        normalised = values * splat(scale, lanes) + splat(bias, lanes)
                        code.store(target + ((3 * parity + plane) * self.pitch + pair), normalised)
            convert_pixel(code.let(-1))
            with code.loop(2 * count, 2 * vectorized_count) as column:
                convert_pixel(column)

    def _convolve_image(self, code: Code, call: Call, row: Value, count: Value, target: Pointer) -> None:
        """Compute `count` columns of one row of the first convolution, and a column of padding on each side."""
        layer, lanes = self.first_layer, code.cpu.lanes
        channel_count, vector_count = layer.tile
        image_rows = code.local(3, INDEX)
        for down in range(3):
            code.store(image_rows + down, self._get_image_row(code, call, 2 * row + down - 1).offset)

        def emit_tile(channel: Value, column: Value, vector_count: int) -> None:
            offsets = range(0, vector_count * lanes, lanes)
            weights = [call.weights + (layer.weights + (channel + i) * (layer.terms + 1)) for i in range(channel_count)]
            tile = RegisterTile(code, [[splat(bias.load(), lanes)] * vector_count for bias in weights])
            with code.loop(3, unroll=False) as down:
                source = code.pointer((call.scratch + (image_rows[down] + column)).address)
                for across, colour in product(range(3), range(3)):
                    taps = source + ((3 * (across != 1) + colour) * self.pitch - (across == 0))
                    scalars = [own + (1 + 9 * down + 3 * across + colour) for own in weights]
                    tile.add_outer_product(scalars, [taps + offset for offset in offsets])
            for index in range(channel_count):
                for offset, value in zip(offsets, tile.get_row(index), strict=True):
                    output = target + ((channel + index) * self.pitch + column + offset)
                    code.store(output, activate(layer.activation, value))

        tile_width = vector_count * lanes
        full_count = code.let(tirx.truncdiv(round_up(count, lanes), tile_width) * tile_width)
        with code.loop(layer.result.depth, step=channel_count, unroll=False) as channel:
            with code.loop(full_count, step=tile_width) as column:
                emit_tile(channel, column, vector_count)
            for remainder in range(1, vector_count):
                with code.when(round_up(count, lanes) - full_count == remainder * lanes):
                    emit_tile(channel, full_count, remainder)
        with code.loop(layer.result.depth) as channel:
            for column in (-1, count):
                code.store(target + (channel * self.pitch + column), 0.0)

    def _convolve_hidden(self, code: Code, call: Call, tile: RowTile, row: Value, first_tap: Value) -> None:
        """Compute one row of the tile. `first_tap` is the index in the hidden planes of its leftmost input."""
        layer, taps = self.second_layer, code.local(9, INDEX)
        for down in range(3):
            hidden = self._get_hidden_row(code, call, 2 * row + down - 1)
            for across in range(3):
                code.store(taps + (3 * down + across), (hidden + (first_tap + across)).integer_address)

        def get_segment(cell: Value, tap: Value) -> Segment:
            return Segment(code.pointer(taps[tap]) + 2 * cell, self.pitch)

        def make_store(cell: Value) -> StoreVector:
            return make_epilogue(code, call, layer, row, tile.left + cell, call.result.at(row, tile.left + cell))

        Gemm(layer, call.weights + layer.weights, get_segment, make_store, 9).emit(code, tile.column_count)


def _load_pixel_pairs(code: Code, pixels: Pointer) -> list[Value]:
    """The even and the odd pixels of `lanes` pairs, each pixel in the low three bytes of an int32 lane.

    Four pairs come from two overlapping 16-byte loads, so no byte shuffle crosses a 128-bit boundary.
    """
    lanes = code.cpu.lanes
    groups = range(lanes // 4)
    halves = [
        code.let(tirx.Shuffle([(pixels + (24 * group + start)).load(16) for group in groups], list(range(4 * lanes))))
        for start in (0, 8)
    ]
    vectors = []
    for parity in range(2):
        indices = [
            16 * group + PAIR_BYTES * pair + 3 * parity + min(byte, 2) + (4 * lanes - 8) * (pair >= 2)
            for group, pair, byte in product(groups, range(4), range(4))
        ]
        vectors.append(code.let(tirx.reinterpret(f"int32x{lanes}", tirx.Shuffle(halves, indices))))
    return vectors
