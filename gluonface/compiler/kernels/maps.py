"""Addressing stored maps, and the cell-by-cell end of a layer, which every kernel family shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tvm import tirx

from gluonface.compiler.kernels.builder import Code, Pointer, Value, ceil_shift, clamp, splat
from gluonface.compiler.stages import Kernel, Layer, Layout, round_up
from gluonface.compiler.targets import LINE_FLOATS


@dataclass(frozen=True, eq=False)
class Map:
    data: Pointer
    layout: Layout
    height: Value
    width: Value
    lanes: int

    def at(self, row: Value, column: Value, channel: Value = 0) -> Pointer:
        if self.layout.planar:
            return self.data + ((row * self.layout.depth + channel) * round_up(self.width, self.lanes) + column)
        return self.data + ((row * self.width + column) * self.layout.depth + channel)

    @property
    def channel_step(self) -> Value:
        """The distance in floats between neighbouring channels of a cell."""
        return round_up(self.width, self.lanes) if self.layout.planar else 1

    def contains(self, row: Value, column: Value) -> Value:
        return tirx.all(row >= 0, row < self.height, column >= 0, column < self.width)


class Image(NamedTuple):
    pixels: Pointer
    row_bytes: Value
    bgr: Value


class WorkList(NamedTuple):
    """Int32 pairs of row and column, and the level's distances from passing cells, of which `radius` are needed."""

    entries: Pointer
    length: Value
    distances: Pointer
    distance_pitch: Value
    radius: Value


@dataclass(frozen=True, eq=False)
class Call:
    """The arguments of a stage's kernel. `height` and `width` are those of its first input.

    Attributes:
        operands: For each layer that has one, its operand.
    """

    kernel: Kernel
    chunk: Value
    scratch: Pointer
    weights: Pointer
    matrices: Pointer
    height: Value
    width: Value
    sources: list[Map]
    field: Map | None
    operands: dict[Layer, Map]
    result: Map
    image: Image | None
    work: WorkList | None


def result_side(side: Value, layers: tuple[Layer, ...]) -> Value:
    """The height or width of a chain's result, given that of its input."""
    return ceil_shift(side, sum(layer.stride == 2 for layer in layers))


def activate(kind: str, value: Value) -> Value:
    if kind == "relu":
        return tirx.max(value, 0.0)
    if kind == "relu6":
        return clamp(value, 0.0, 6.0)
    if kind in ("hard_sigmoid", "hard_swish"):
        gain = clamp(value * (1 / 6) + 0.5, 0.0, 1.0)
        return gain if kind == "hard_sigmoid" else value * gain
    return value


def needs_finishing(layer: Layer) -> bool:
    """Whether `finish` has work to do. If not, the layer's own kernel applies its activation."""
    return layer.has_scale or bool(layer.combine)


def fused_activation(layer: Layer) -> str:
    return "" if needs_finishing(layer) else layer.activation


def load_scale_and_bias(code: Code, call: Call, layer: Layer, channel: Value) -> tuple[Value, Value]:
    """One vector of each, for a layer with `has_scale`."""
    weights, lanes = call.weights + (layer.weights + 2 * channel), code.cpu.lanes
    return code.let((weights + lanes).load(lanes)), code.let(weights.load(lanes))


def finish(code: Code, call: Call, layer: Layer, value: Value, row: Value, column: Value, channel: Value) -> Value:
    """Complete one vector of a layer's result: the scale and bias, the operand, the activation."""
    lanes = code.cpu.lanes
    if layer.has_scale:
        scale, bias = load_scale_and_bias(code, call, layer, channel)
        value = value * scale + bias
    if layer.combine:
        operand = call.operands[layer].at(row >> layer.operand_shift, column >> layer.operand_shift, channel)
        value = value + operand.load(lanes) if layer.combine == "add" else value * operand.load(lanes)
    return activate(layer.activation, code.let(value)) if needs_finishing(layer) else value


def make_epilogue(
    code: Code, call: Call, layer: Layer, row: Value, column: Value, target: Pointer
) -> Callable[[Value, Value], None]:
    """The function of (channel, raw sums) that finishes and activates a vector of one cell, and stores it."""

    def store(channel: Value, value: Value) -> None:
        value = finish(code, call, layer, value, row, column, channel)
        code.store(target + channel, activate(fused_activation(layer), value))

    return store


def fill(code: Code, place: Pointer, count: Value, value: float = 0.0) -> None:
    """Set `count` floats, rounded up to whole vectors."""
    with code.loop(count, step=code.cpu.lanes) as offset:
        code.store(place + offset, splat(value, code.cpu.lanes))


def prefetch(code: Code, place: Pointer, count: int) -> None:
    """Start loading `count` floats, which need not be readable."""
    with code.loop(count, step=LINE_FLOATS) as offset:
        code.prefetch(place + offset)


def copy(code: Code, source: Pointer, target: Pointer, count: Value) -> None:
    """Copy `count` floats, rounded up to whole vectors."""
    with code.loop(count, step=code.cpu.lanes) as offset:
        code.store(target + offset, (source + offset).load(code.cpu.lanes))
