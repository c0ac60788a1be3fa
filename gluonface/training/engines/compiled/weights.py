"""A program's weights: packed for its kernels before a step, and their gradients unpacked after it."""

import numpy as np

from gluonface.compiler.gradients.layout import depth_of
from gluonface.compiler.weights import WINOGRAD_G
from gluonface.core.tensor_file import Tensors
from gluonface.training.engines.compiled.memory import aligned_zeros

TAPS_TO_POINTS = np.kron(WINOGRAD_G, WINOGRAD_G).astype(np.float32)


class PackedWeight:
    """A dense convolution's weight as (out, tap × in), with its transpose, and room for its gradient."""

    def __init__(self, weight: np.ndarray, gradient: np.ndarray) -> None:
        self._weight, self._gradient = (array.reshape(*weight.shape[:2], -1) for array in (weight, gradient))
        self._outputs, self._inputs, self._taps = self._weight.shape
        shape = self._get_shape(depth_of(self._outputs), depth_of(self._inputs))
        self.matrix, self.gradient = aligned_zeros(shape), aligned_zeros(shape)
        self.transposed = aligned_zeros(self.matrix.swapaxes(-1, -2).shape)

    def _get_shape(self, outputs: int, inputs: int) -> tuple[int, ...]:
        return outputs, self._taps * inputs

    def _view_unpadded(self, matrix: np.ndarray) -> np.ndarray:
        return matrix.reshape(len(matrix), self._taps, -1)[: self._outputs, :, : self._inputs].swapaxes(1, 2)

    def pack(self) -> None:
        self._view_unpadded(self.matrix)[:] = self._weight
        self.transposed[:] = self.matrix.T

    def unpack(self) -> None:
        self._gradient[:] = self._view_unpadded(self.gradient)


class PackedDepthwise(PackedWeight):
    """(tap, channel)."""

    def _get_shape(self, outputs: int, inputs: int) -> tuple[int, ...]:
        return self._taps, outputs

    def _view_unpadded(self, matrix: np.ndarray) -> np.ndarray:
        return matrix.T[: self._outputs, None]


class PackedWinograd(PackedWeight):
    """(point, out, in)."""

    def _get_shape(self, outputs: int, inputs: int) -> tuple[int, ...]:
        return len(TAPS_TO_POINTS), outputs, inputs

    def pack(self) -> None:
        for matrices, weight in ((self.matrix, self._weight), (self.transposed, self._weight.swapaxes(0, 1))):
            taps = np.zeros((*matrices.shape[1:], self._taps), np.float32)
            taps[: len(weight), : weight.shape[1]] = weight
            np.matmul(TAPS_TO_POINTS, taps.reshape(-1, self._taps).T, matrices.reshape(len(matrices), -1))

    def unpack(self) -> None:
        taps = self.gradient.reshape(len(self.gradient), -1).T @ TAPS_TO_POINTS
        self._gradient[:] = taps.reshape(*self.gradient.shape[1:], -1)[: self._outputs, : self._inputs]


class Weights:
    """Reads `values` and writes `gradients`, which are the caller's own arrays.

    Attributes:
        reached: The names of the gradients that the program writes.
    """

    def __init__(self, values: Tensors, gradients: Tensors) -> None:
        self.values, self._gradients = values, gradients
        self.written_names: set[str] = set()
        self._packed: dict[str, PackedWeight] = {}
        self._summed: set[str] = set()

    def get_gradient(self, name: str) -> np.ndarray:
        self.written_names.add(name)
        return self._gradients[name]

    def get_summed_gradient(self, name: str) -> np.ndarray:
        """A gradient that starts each step at zero."""
        self._summed.add(name)
        return self.get_gradient(name)

    def get_packed(self, name: str, packed_type: type[PackedWeight]) -> PackedWeight:
        if name not in self._packed:
            self._packed[name] = packed_type(self.values[name], self.get_gradient(name))
        return self._packed[name]

    def pack_weights(self) -> None:
        for packed in self._packed.values():
            packed.pack()
            packed.gradient.fill(0)
        for name in self._summed:
            self._gradients[name].fill(0)

    def unpack_gradients(self) -> None:
        for packed in self._packed.values():
            packed.unpack()
