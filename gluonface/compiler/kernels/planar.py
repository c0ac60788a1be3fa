"""Kernels for the narrow maps near the image, in which a vector holds neighbouring cells of one channel."""

from functools import partial
from itertools import product

from tvm import tirx

from gluonface.compiler.kernels.builder import FLOATS, INDEX, Code, Pointer, Value, index, pick, splat
from gluonface.compiler.kernels.maps import Image, activate
from gluonface.compiler.kernels.product import Block
from gluonface.compiler.kernels.window import Window

ROWS = 4
"""The depthwise register tile is this many rows of one vector, which share most of their inputs."""
STEM_ROWS = 2
PIXELS = 16
"""Unpacked at a time: three vectors of 16 bytes."""
PREFETCH_ROWS = 4


def load_normalisation(code: Code, image: Image, weights: Pointer) -> list[tuple[Value, Value, Value]]:
    """For each of a pixel's three bytes, its RGB channel index and that channel's scale and bias."""
    planes = [code.let(tirx.Select(image.bgr != 0, index(2 - byte), index(byte))) for byte in range(3)]
    return [(plane, code.let(weights[2 * plane + 1]), code.let(weights[2 * plane])) for plane in planes]


def unpack(code: Code, image: Image, weights: Pointer, row: Value, left: Value, count: Value, target: Block) -> None:
    """Split `count` pixels of one row into three normalised planes. No byte outside them is read."""
    pixels = code.fix(image.pixels + (row * image.row_bytes + 3 * left))
    colours = load_normalisation(code, image, weights)

    def convert(column: Value, lanes: int) -> None:
        code.prefetch(pixels + (3 * column + PREFETCH_ROWS * image.row_bytes))
        loaded = code.let((pixels + 3 * column).load(3 * lanes))
        for byte, (plane, scale, bias) in enumerate(colours):
            values = pick(loaded, range(byte, 3 * lanes, 3))
            values = values.astype(f"float32x{lanes}" if lanes > 1 else "float32")
            code.store(target.at(column, plane), values * splat(scale, lanes) + splat(bias, lanes))

    with code.when(count >= PIXELS), code.loop(count, step=PIXELS) as column:
        convert(code.let(tirx.min(column, count - PIXELS)), PIXELS)
    with code.when(count < PIXELS), code.loop(count) as column:
        convert(column, 1)


def slide_planar(
    code: Code, window: Window, pointers: tuple[Pointer, ...], rows: Value, source_pitch: Value, target_pitch: Value
) -> None:
    """As `window.slide`, for a depthwise convolution or the stem. The rows are rounded up to a register tile."""
    write = partial(_depthwise if window.kind == "depthwise" else _stem, window)
    function = code.module.shared("planar", window, lambda: code.module.function([FLOATS] * 3 + [INDEX] * 3, write))
    code.call(function, *pointers, rows, source_pitch, target_pitch)


def _tap(row: Pointer, across: int, stride: int, lanes: int) -> Value:
    """What one tap sees of a row, for a vector of results."""
    if stride == 1:
        return (row + across).load(lanes)
    return pick((row + (across - across % 2)).load(2 * lanes), range(across % 2, 2 * lanes, 2))


def _depthwise(window: Window, code: Code, source: Pointer, weights: Pointer, target: Pointer, *sizes: Value) -> None:
    (rows, source_pitch, target_pitch), lanes, kernel, stride = sizes, code.cpu.lanes, window.kernel, window.stride
    with code.loop(window.channels) as channel:
        own = weights + channel * (window.terms + 1)
        bias, *taps = [code.let(splat(own[term], lanes)) for term in range(window.terms + 1)]
        with code.loop(rows, step=ROWS) as top, code.loop(target_pitch, step=lanes) as left:
            corner = code.fix(source + (channel * window.source_steps[1] + (top * source_pitch + left) * stride))
            sums = [bias] * ROWS
            for line in range((ROWS - 1) * stride + kernel):
                for across in range(kernel):
                    values = code.let(_tap(corner + line * source_pitch, across, stride, lanes))
                    for row in (row for row in range(ROWS) if 0 <= line - row * stride < kernel):
                        sums[row] = code.let(values * taps[(line - row * stride) * kernel + across] + sums[row])
            place = code.fix(target + (channel * window.target_steps[1] + top * target_pitch + left))
            for row, total in enumerate(sums):
                code.store(place + row * target_pitch, activate(window.activation, total))


def _stem(window: Window, code: Code, source: Pointer, weights: Pointer, target: Pointer, *sizes: Value) -> None:
    """A convolution of the image's three planes. The register tile is STEM_ROWS rows of a group of channels."""
    (rows, source_pitch, target_pitch), lanes, kernel, stride = sizes, code.cpu.lanes, window.kernel, window.stride
    group = max(count for count in range(1, code.cpu.registers // 4 + 1) if window.channels % count == 0)
    sums = code.local(group * STEM_ROWS * lanes)
    places = product(range(group), range(STEM_ROWS))
    tile = [(member, row, sums + number * lanes) for number, (member, row) in enumerate(places)]
    with (
        code.loop(rows, step=STEM_ROWS) as top,
        code.loop(window.channels, step=group) as channel,
        code.loop(target_pitch, step=lanes) as left,
    ):
        own = [weights + (channel + member) * (window.terms + 1) for member in range(group)]
        for member, _, total in tile:
            code.store(total, splat(own[member][0], lanes))
        with code.loop(kernel) as down, code.loop(3) as plane:
            line = source + (plane * window.source_steps[1] + (top * stride + down) * source_pitch + left * stride)
            lines = [line + row * stride * source_pitch for row in range(STEM_ROWS)]
            for across in range(kernel):
                values = [code.let(_tap(line, across, stride, lanes)) for line in lines]
                for member, row, total in tile:
                    weight = splat(own[member][1 + (down * kernel + across) * 3 + plane], lanes)
                    code.store(total, values[row] * weight + total.load(lanes))
        for member, row, total in tile:
            place = target + ((channel + member) * window.target_steps[1] + (top + row) * target_pitch + left)
            code.store(place, activate(window.activation, total.load(lanes)))
