"""Feature maps, and the BatchNorm that a map's table applies. `gluonface.compiler.gradients.layout` has the scheme."""

from copy import copy

import numpy as np

from gluonface.compiler.gradients.layout import Row
from gluonface.core.graph import Node
from gluonface.training.engines.compiled.memory import aligned_zeros
from gluonface.training.engines.compiled.weights import Weights


class TrainingMap:
    """(images, height, width, depth) raw values.

    Attributes:
        gradient: None until the first of the map's readers leaves one.
    """

    def __init__(self, values: np.ndarray, channels: int) -> None:
        self.values, self.channels, self.depth = values, channels, values.shape[-1]
        self.gradient: np.ndarray | None = None
        self.table = aligned_zeros((len(Row), self.depth))
        self.table[Row.SCALE, :channels] = 1
        self.set_limits(-np.inf, np.inf)

    def set_limits(self, floor: float, ceiling: float) -> None:
        self.table[Row.FLOOR], self.table[Row.CEILING] = floor, ceiling

    def get_rows(self, *rows: Row) -> list[np.ndarray]:
        """Views of the table, without the spare channels."""
        return [self.table[row, : self.channels] for row in rows]

    def clone_with_own_table(self) -> "TrainingMap":
        """The same values, with a table and a gradient of its own."""
        clone = copy(self)
        clone.table = aligned_zeros(self.table.shape)
        return clone


class Bias:
    """Adds a convolution's bias, which several levels may share."""

    def __init__(self, result: TrainingMap, name: str, weights: Weights) -> None:
        self._bias, self._gradient = weights.values[name], weights.get_summed_gradient(name)
        self._shift, self._sum = result.get_rows(Row.SHIFT, Row.GRADIENT_SUM)

    def forward(self) -> None:
        self._shift[:] = self._bias

    def backward(self) -> None:
        self._gradient += self._sum


class Norm:
    """Normalises by the batch, whose statistics then enter the running ones, or with `momentum` None by those."""

    def __init__(self, result: TrainingMap, node: Node, weights: Weights, momentum: float | None) -> None:
        names = node.weights
        self._gamma, self._beta = weights.values[names["gamma"]], weights.values[names["beta"]]
        self._running = weights.values[names["mean"]], weights.values[names["variance"]]
        self._gradients = weights.get_gradient(names["gamma"]), weights.get_gradient(names["beta"])
        self._epsilon, self._momentum = node.attributes["epsilon"], momentum
        self._inverse_count = 1 / result.values[..., 0].size
        self._scale, self._shift, self._slope, self._offset = result.get_rows(
            Row.SCALE, Row.SHIFT, Row.SLOPE, Row.OFFSET
        )
        self._sums = result.get_rows(Row.SUM, Row.SQUARES, Row.GRADIENT_SUM, Row.GRADIENT_DOT)

    def forward(self) -> None:
        mean, variance = self._running
        if self._momentum is not None:
            mean = self._sums[0] * self._inverse_count
            variance = np.maximum(self._sums[1] * self._inverse_count - mean * mean, 0)
            for running, current in zip(self._running, (mean, variance), strict=True):
                running += (current - running) * (1 - self._momentum)
        self._mean, self._inverse = mean, 1 / np.sqrt(variance + self._epsilon)
        np.multiply(self._gamma, self._inverse, self._scale)
        np.subtract(self._beta, mean * self._scale, self._shift)

    def backward(self) -> None:
        by_gamma, by_beta = self._gradients
        by_beta[:] = self._sums[2]
        np.multiply(self._sums[3] - self._mean * by_beta, self._inverse, by_gamma)
        if self._momentum is not None:
            factor = self._scale * -self._inverse_count
            np.multiply(factor * self._inverse, by_gamma, self._slope)
            np.subtract(factor * by_beta, self._slope * self._mean, self._offset)
