"""The convolutions, as calls. Each runs on as many images as its result has."""

import math
from abc import ABC, abstractmethod

import numpy as np

from gluonface.compiler.gradients.layout import CHUNK, point_step
from gluonface.compiler.shapes import FIELD_CHANNELS
from gluonface.compiler.stages import WINOGRAD_POINTS, WINOGRAD_TILE, round_up
from gluonface.core.graph import Node
from gluonface.nn.deformable import TAPS
from gluonface.training.engines.compiled import weights as packing
from gluonface.training.engines.compiled.calls import CallList, GradientOutput
from gluonface.training.engines.compiled.maps import TrainingMap
from gluonface.training.engines.compiled.memory import Shape


class CompiledLayer(ABC):
    """Fills `result` from `sources`; backward, it takes the result's gradient to theirs."""

    def __init__(self, node: Node, sources: list[TrainingMap], result: TrainingMap, weights: packing.Weights) -> None:
        self.node, self.sources, self.source, self.result, self.weights = node, sources, sources[0], result, weights
        self.images, self.cells = len(result.values), result.values[..., 0].size
        self.height, self.width = self.source.values.shape[1:3]

    @abstractmethod
    def forward(self, calls: CallList) -> None: ...

    @abstractmethod
    def backward(self, calls: CallList) -> None: ...


class Convolution(CompiledLayer):
    packed_type = packing.PackedWeight

    @property
    def packed(self) -> packing.PackedWeight:
        return self.weights.get_packed(self.node.weights["weight"], self.packed_type)

    @property
    def stride(self) -> int:
        return self.node.attributes.get("stride", 1)


class PointwiseConvolution(Convolution):
    def forward(self, calls: CallList) -> None:
        with calls.memory.scratch((CHUNK, self.source.depth)) as scratch:
            calls.add_kernel(
                "pointwise.forward", self.source, self.result, self.packed.transposed, *scratch, self.cells
            )

    def backward(self, calls: CallList) -> None:
        maps, packed = (GradientOutput(self.source, self.images), self.result), self.packed
        with calls.memory.scratch((CHUNK, self.source.depth + self.result.depth)) as scratch:
            calls.add_kernel("pointwise.backward", *maps, packed.matrix, packed.gradient, *scratch, self.cells)


class DepthwiseConvolution(Convolution):
    packed_type = packing.PackedDepthwise

    def forward(self, calls: CallList) -> None:
        self._call(calls, "forward", self.source, self.result, self.packed.matrix)

    def backward(self, calls: CallList) -> None:
        source = GradientOutput(self.source, self.images)
        self._call(calls, "backward", source, self.result, self.packed.matrix, self.packed.gradient)

    def _call(self, calls: CallList, name: str, *arguments: TrainingMap | GradientOutput | np.ndarray) -> None:
        with calls.memory.scratch((4, self.width + 2, self.source.depth)) as scratch:
            sizes = self.images, self.height, self.width
            calls.add_kernel(f"depthwise.{name}", *arguments, *scratch, *sizes, stride=self.stride)


class Padding:
    """Copies of a layer's maps with zeros around them, and a window at every `step`-th cell of those."""

    def __init__(self, layer: CompiledLayer, margin: int, step: int) -> None:
        self._layer, self._margin = layer, margin
        # A bilinear sample at the far edge reads one more cell, with a weight of zero.
        rows, self.pitch = (round_up(side, step) + 2 * margin + (margin > 1) for side in (layer.height, layer.width))
        self._shape = layer.images, rows, self.pitch
        cells = np.arange(math.prod(self._shape), dtype=np.int64).reshape(self._shape)
        self.corners = cells[:, : layer.height : step, : layer.width : step].flatten()

    def shape(self, like: TrainingMap) -> Shape:
        return *self._shape, like.depth

    def inside(self, padded: np.ndarray, margin: int | None = None) -> np.ndarray:
        start = self._margin if margin is None else margin
        return padded[:, start : start + self._layer.height, start : start + self._layer.width]

    def fill(
        self, calls: CallList, move: str, source: TrainingMap, padded: np.ndarray, margin: int | None = None
    ) -> None:
        start = self._margin if margin is None else margin
        bottom, right = start + self._layer.height, start + self._layer.width
        for border in (padded[:, :start], padded[:, bottom:], padded[:, :, :start], padded[:, :, right:]):
            if border.size:
                calls.add(border.fill, 0)
        calls.add_transfer(move, source, self.inside(padded, margin))


class WinogradConvolution(Convolution):
    packed_type = packing.PackedWinograd

    def forward(self, calls: CallList) -> None:
        padding = self._padding = Padding(self, 1, WINOGRAD_TILE)
        with calls.memory.scratch(padding.shape(self.source), padding.shape(self.result)) as (source, result):
            padding.fill(calls, "read", self.source, source)
            self._call(calls, "forward", padding, source, result, self.packed.transposed)
            calls.add_transfer("write", self.result, padding.inside(result, 0))

    def backward(self, calls: CallList) -> None:
        padding, packed = self._padding, self.packed
        shapes = map(padding.shape, (self.source, self.source, self.result))
        with calls.memory.scratch(*shapes) as (source, by_source, by_result):
            padding.fill(calls, "read", self.source, source)
            padding.fill(calls, "read_gradient", self.result, by_result, 0)
            calls.add(by_source.fill, 0)
            self._call(calls, "backward", padding, source, by_source, by_result, packed.matrix, packed.gradient)
            calls.add_transfer("deposit", self.source, padding.inside(by_source))

    def _call(self, calls: CallList, name: str, padding: Padding, *arrays: np.ndarray) -> None:
        inputs, outputs = self.source.depth, self.result.depth
        with calls.memory.scratch((WINOGRAD_POINTS, point_step(inputs) + point_step(outputs))) as scratch:
            tiles = padding.corners, len(padding.corners), padding.pitch
            calls.add_kernel(f"winograd.{name}", *arrays, *scratch, *tiles, inputs=inputs, outputs=outputs)


class Im2colConvolution(Convolution):
    """A strided 3×3 convolution. The image, which alone has three channels, needs no gradient."""

    reach = 0
    field = field_gradient = np.zeros(0, np.float32)

    def forward(self, calls: CallList) -> None:
        padding = self._padding = Padding(self, 1 + self.reach, self.stride)
        self._padded = calls.memory.allocate_persistent(padding.shape(self.source))
        padding.fill(calls, "read", self.source, self._padded)
        self._call(calls, "forward", padding, self._padded, self.field, self.packed.transposed)

    def backward(self, calls: CallList) -> None:
        padding, to_source = self._padding, self.source.channels != 3
        with calls.memory.scratch(self._padded.shape) as (by_source,):
            if to_source:
                calls.add(by_source.fill, 0)
            arrays = self._padded, by_source, self.field, self.field_gradient, self.packed.matrix, self.packed.gradient
            self._call(calls, "backward", padding, *arrays, to_source=to_source)
            if to_source:
                calls.add_transfer("deposit", self.source, padding.inside(by_source))

    def _call(self, calls: CallList, name: str, padding: Padding, *arrays: np.ndarray, **settings: int) -> None:
        settings |= {"depth": self.source.depth, "reach": self.reach}
        with calls.memory.scratch((CHUNK, TAPS * self.source.depth + self.result.depth)) as scratch:
            cells = padding.corners, self.cells, padding.pitch
            calls.add_kernel(f"gathered.{name}", self.result, *arrays, *scratch, *cells, **settings)


class DeformableConvolution(Im2colConvolution):
    """Offsets are limit × tanh(value / limit), and masks 2 × sigmoid(value), which is 1 + tanh(value / 2)."""

    def forward(self, calls: CallList) -> None:
        limit, raw = self.node.attributes["max_offset"], self.sources[1]
        kinds = np.digitize(np.arange(raw.depth), (2 * TAPS, FIELD_CHANNELS))  # offsets, masks and spare channels
        self._gain, self._range, self._base = np.array([(1 / limit, limit, 0), (0.5, 1, 1), (0, 0, 0)], "f")[kinds].T
        self.reach = math.ceil(limit)
        self._tanh, self.field, self.field_gradient = (
            calls.memory.allocate_persistent(raw.values.shape) for _ in range(3)
        )
        calls.add_transfer("read", raw, self._tanh)
        calls.add(self._activate_field)
        super().forward(calls)

    def backward(self, calls: CallList) -> None:
        calls.add(self.field_gradient.fill, 0)
        super().backward(calls)
        calls.add(self._backpropagate_field)
        calls.add_transfer("deposit", self.sources[1], self.field_gradient)

    def _activate_field(self) -> None:
        self._tanh *= self._gain
        np.tanh(self._tanh, self._tanh)
        np.multiply(self._tanh, self._range, self.field)
        self.field += self._base

    def _backpropagate_field(self) -> None:
        np.subtract(1, np.square(self._tanh, self._tanh), self._tanh)
        self.field_gradient *= self._tanh
        self.field_gradient *= self._gain * self._range
