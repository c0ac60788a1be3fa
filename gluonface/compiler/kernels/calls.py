"""One step of a plan as code: its kernel's function, and the call that takes the arguments from the job."""

from collections.abc import Iterator
from typing import Protocol

from tvm import tirx

from gluonface.compiler.kernels import lists
from gluonface.compiler.kernels.band import Band
from gluonface.compiler.kernels.builder import BYTES, FLOATS, INDEX, INTS, Code, Pointer, Value, ceil_shift, index
from gluonface.compiler.kernels.cells import Cells
from gluonface.compiler.kernels.gate import Gate
from gluonface.compiler.kernels.maps import Call, Image, Map, WorkList, result_side
from gluonface.compiler.kernels.pool import Pool
from gluonface.compiler.kernels.stem import Stem
from gluonface.compiler.kernels.strided import Strided
from gluonface.compiler.kernels.winograd import Winograd
from gluonface.compiler.memory import JobLayout
from gluonface.compiler.plan import Plan
from gluonface.compiler.shapes import FIELD_CHANNELS
from gluonface.compiler.stages import (
    Kernel,
    Layout,
    Listing,
    Region,
    Stage,
    count_tiles,
    is_direct_faster,
    round_up,
)
from gluonface.compiler.targets import Cpu


class Writer(Protocol):
    """Writes the code of one kernel family. Its chunks are independent, and each needs `scratch` floats."""

    scratch: int

    def __init__(self, kernel: Kernel, cpu: Cpu) -> None: ...

    def chunks(self, height: Value, width: Value, listed: Value) -> Value:
        """The number of chunks, from the size of the first input and the length of the work list."""

    def write(self, code: Code, call: Call) -> None:
        """Append the code for one chunk."""


WRITERS: dict[str, type[Writer]] = {
    "band": Band,
    "cells": Cells,
    "gate": Gate,
    "pool": Pool,
    "stem": Stem,
    "strided": Strided,
    "winograd": Winograd,
}


class Job:
    """The job, as the generated code reads it."""

    def __init__(self, code: Code, plan: Plan, layout: JobLayout, words: Pointer) -> None:
        self.code, self.plan, self.layout, self.words = code, plan, layout, words

    def size(self, shift: int) -> tuple[Value, Value]:
        height, width = (ceil_shift(self.words[side], shift) for side in (self.layout.height, self.layout.width))
        return self.code.let(height), self.code.let(width)

    def buffer(self, key: object, kind: str = FLOATS) -> Pointer:
        return self.code.pointer(self.words[self.layout.address[key]], kind)

    def chunks(self, step: Stage | Listing) -> Value:
        if isinstance(step, Listing):
            return 1
        listed = self.words[self.layout.length[step.region]] if step.region else 0
        height, width = self.size(step.shift)
        count = WRITERS[step.kernel.family](step.kernel, self.plan.cpu).chunks(height, width, listed)
        if step.region or not step.kernel.layers[0].shares_matrix:
            return count
        counts = (count, index(0)) if step.kernel.family == "cells" else (index(0), count)
        return tirx.Select(is_direct_faster(height * width, count_tiles(height, width)), *counts)

    def run(self, step: Stage | Listing, chunk: Value, scratch: Pointer) -> None:
        if isinstance(step, Listing):
            self._make_lists(step)
            return
        kernel, module = step.kernel, self.code.module
        kinds, values = zip((INDEX, chunk), (FLOATS, scratch), *self._arguments(step), strict=True)

        def write(code: Code, *parameters: Value) -> None:
            WRITERS[kernel.family](kernel, code.cpu).write(code, _bind(code, kernel, iter(parameters)))

        self.code.call(module.shared(kernel.family, kernel, lambda: module.function(kinds, write)), *values)

    def _arguments(self, stage: Stage) -> list[tuple[str, Value]]:
        """The kind and the value of each argument after the chunk and the scratch memory."""
        layout, words, region = self.layout, self.words, stage.region
        weights = self.code.pointer(words[layout.weights])
        arguments: list[tuple[str, Value]] = [(FLOATS, weights + start) for start in (stage.weights, stage.matrices)]
        arguments += [(INDEX, side) for side in self.size(stage.shift)]
        arguments += [(FLOATS, self.buffer(name)) for name in (*stage.reads, stage.name)]
        if not stage.kernel.sources:
            pixels = self.code.pointer(words[layout.pixels], BYTES)
            arguments += [(BYTES, pixels), (INDEX, words[layout.row_bytes]), (INDEX, words[layout.bgr])]
        if region:
            distances, pitch = self._distances(next(each for each in self.plan.listings if region in each.regions))
            arguments += [(INTS, self.buffer(region, INTS)), (INDEX, words[layout.length[region]])]
            arguments += [(BYTES, distances), (INDEX, pitch), (INDEX, region.radius)]
        return arguments

    def _distances(self, listing: Listing) -> tuple[Pointer, Value]:
        width = self.size(listing.shift)[1]
        origin = lists.distance_origin(self.buffer(listing, BYTES), width, listing.margin)
        return origin, lists.distance_pitch(width, listing.margin)

    def _make_lists(self, listing: Listing) -> None:
        code, size = self.code, self.size(listing.shift)

        def results(region: Region) -> tuple[Pointer, Pointer]:
            return self.buffer(region, INTS), self.words + self.layout.length[region]

        logit = tirx.reinterpret("float32", self.words[self.layout.gate_logit].astype("int32"))
        function = lists.pass_cells(code.module, self.plan.maps[listing.gate][0], listing.margin)
        passing, *others = listing.regions
        code.call(function, self.buffer(listing.gate), *size, logit, self.buffer(listing, BYTES), *results(passing))
        for region in others:
            arguments = [*self._distances(listing), *size, region.radius, *results(region)]
            if region.is_split and region.tile == 1:
                continue
            code.call(lists.list_near(code.module, region.tile), *arguments)
            if region.is_split:
                code.call(lists.split_tiles(code.module), *arguments, *results(region._replace(tile=1)))


def _bind(code: Code, kernel: Kernel, parameters: Iterator[Value]) -> Call:
    """Name a kernel's parameters, which come in the order in which `Job.run` passes them."""
    chunk, scratch, weights, matrices, height, width = (next(parameters) for _ in range(6))
    lanes = code.cpu.lanes

    def take(layout: Layout, layers: int, shift: int = 0) -> Map:
        rows, columns = (ceil_shift(result_side(side, kernel.layers[:layers]), shift) for side in (height, width))
        return Map(next(parameters), layout, code.let(rows), code.let(columns), lanes)

    sources = [take(layout, 0) for layout in kernel.sources]
    deforms = kernel.layers[0].kind == "deform"
    field = take(Layout(FIELD_CHANNELS, round_up(FIELD_CHANNELS, lanes), False), 0) if deforms else None
    operands = {
        layer: take(layer.result, number + 1, layer.operand_shift)
        for number, layer in enumerate(kernel.layers)
        if layer.combine
    }
    result = take(kernel.layers[-1].result, len(kernel.layers))
    image = None if kernel.sources else Image(*parameters)
    work = WorkList(*parameters) if kernel.listed else None
    return Call(kernel, chunk, scratch, weights, matrices, height, width, sources, field, operands, result, image, work)
