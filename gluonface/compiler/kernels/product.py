"""The matrix product, in TE: the inner kernel of a band's pointwise convolutions.

A register tile holds rows × vectors sums. Each step loads one row of vectors from the right operand, and multiplies it
by one broadcast value of the left operand for each row. Channels-last, the cells are on the left and the weights on
the right. For planar maps they trade places, so that a vector holds neighbouring cells of one channel.
"""

from collections.abc import Callable
from typing import NamedTuple

from tvm import s_tir, te, tirx

from gluonface.compiler.kernels.builder import INDEX, Code, Pointer, Value, ceil_div, index
from gluonface.compiler.kernels.maps import activate, fused_activation
from gluonface.compiler.kernels.scheduled import flat_input, lower, sum_from, unroll_and_vectorize
from gluonface.compiler.stages import Layer
from gluonface.compiler.targets import Cpu

SHORT_SUM = 8


class Block(NamedTuple):
    """Cells in scratch memory: channel c of cell i is at `data + i × cell_step + c × channel_step`."""

    data: Pointer
    cell_step: int
    channel_step: int

    def at(self, cell: Value, channel: Value = 0) -> Pointer:
        return self.data + (cell * self.cell_step + channel * self.channel_step)

    def moved(self, cell: Value, channel: Value = 0) -> "Block":
        return self._replace(data=self.at(cell, channel))


class Product(NamedTuple):
    """All that a product's code depends on. The steps are those of a `Block`."""

    terms: int
    channels: int
    rows: int
    vectors: int
    source_steps: tuple[int, int]
    target_steps: tuple[int, int]
    activation: str


def multiply(
    code: Code, layer: Layer, weights: Pointer, source: Block, target: Block, cells: Value, channels: int = 0
) -> None:
    """Apply a layer's matrix, or its first `channels` rows, to `cells` cells, rounded up to whole register tiles."""
    cpu, planar, depth = code.cpu, layer.result.planar, layer.result.depth
    rows, vectors = layer.tile
    product = Product(layer.terms, channels or depth, rows, vectors, source[1:], target[1:], fused_activation(layer))
    make = _planar if planar else _channels_last
    function = code.module.shared("product", (planar, product), lambda: make(product, cpu))
    code.call(function, source.data, weights, target.data, ceil_div(cells, vectors * cpu.lanes if planar else rows))


def _channels_last(product: Product, cpu: Cpu) -> tirx.PrimFunc:
    source, weights, tiles = flat_input("source"), flat_input("weights"), te.var("tiles", INDEX)
    width, cell_step = product.vectors * cpu.lanes, product.target_steps[0]

    def weight(term: Value, panel: Value, tile: Value, row: Value, vector: Value, lane: Value) -> Value:
        return weights[(panel * (product.terms + 1) + term) * width + vector * cpu.lanes + lane]

    def value(term: Value, panel: Value, tile: Value, row: Value, vector: Value, lane: Value) -> Value:
        return source[(tile * product.rows + row) * product.source_steps[0] + term * product.source_steps[1]]

    result = _sums(product, (product.channels // width, tiles, product.rows, product.vectors, cpu.lanes), weight, value)
    schedule = _schedule(product, [source, weights, result, tiles])
    return lower(schedule, (width, product.rows * cell_step, cell_step, cpu.lanes, 1))


def _planar(product: Product, cpu: Cpu) -> tirx.PrimFunc:
    source, weights, tiles = flat_input("source"), flat_input("weights"), te.var("tiles", INDEX)
    width, plane = product.vectors * cpu.lanes, product.target_steps[1]

    def weight(term: Value, tile: Value, group: Value, row: Value, vector: Value, lane: Value) -> Value:
        return weights[(group * product.rows + row) * (product.terms + 1) + term]

    def value(term: Value, tile: Value, group: Value, row: Value, vector: Value, lane: Value) -> Value:
        return source[term * product.source_steps[1] + tile * width + vector * cpu.lanes + lane]

    shape = (tiles, product.channels // product.rows, product.rows, product.vectors, cpu.lanes)
    schedule = _schedule(product, [source, weights, _sums(product, shape, weight, value), tiles])
    return lower(schedule, (width, product.rows * plane, plane, cpu.lanes, 1))


def _sums(
    product: Product, shape: tuple[Value, ...], weight: Callable[..., Value], value: Callable[..., Value]
) -> te.Tensor:
    """The activated sums, which start from the bias: term 0 of the weights."""
    extents = [index(extent) for extent in shape]
    term = te.reduce_axis((index(0), index(product.terms)), "term")
    sums = te.compute(
        extents, lambda *at: sum_from(weight(0, *at), value(term, *at) * weight(term + 1, *at), [term]), name="sums"
    )
    return te.compute(extents, lambda *at: activate(product.activation, sums(*at)), name="result")


def _schedule(product: Product, parameters: list[Value]) -> s_tir.Schedule:
    schedule = s_tir.Schedule(te.create_prim_func(parameters))
    sums = schedule.get_sblock("sums")
    outer, inner, *tile = schedule.get_loops(schedule.get_sblock("result"))
    schedule.compute_at(sums, inner, preserve_unit_loops=True)
    unroll_and_vectorize(schedule, tile)
    *tile, term = schedule.get_loops(sums)[-4:]
    steps = 1 if product.terms <= SHORT_SUM or product.terms % 2 else 2
    term, step = schedule.split(term, [None, steps])
    schedule.reorder(term, step, *tile)
    unroll_and_vectorize(schedule, [step, *tile])
    schedule.decompose_reduction(sums, term)
    for loop in (outer, inner, term):  # or LLVM unrolls them, hoists the weights, and runs out of registers
        schedule.annotate(loop, "disable_unroll", True)
    return schedule
