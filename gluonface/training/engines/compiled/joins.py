"""The layers without weights, as calls. Their results are not normalised, so a result's gradient is used as it is."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from gluonface.training.engines.compiled.calls import CallList
from gluonface.training.engines.compiled.convolutions import CompiledLayer
from gluonface.training.engines.compiled.maps import TrainingMap


def _gradient(result: TrainingMap) -> np.ndarray:
    assert result.gradient is not None
    return result.gradient


class Add(CompiledLayer):
    def forward(self, calls: CallList) -> None:
        values = self.result.values
        with calls.memory.scratch(values.shape) as (other,):
            calls.add_transfer("read", self.sources[0], values)
            calls.add_transfer("read", self.sources[1], other)
            calls.add(np.add, values, other, values)

    def backward(self, calls: CallList) -> None:
        for source in self.sources:
            calls.add_transfer("deposit", source, _gradient(self.result))


class UpsampleAdd(CompiledLayer):
    def forward(self, calls: CallList) -> None:
        calls.add_transfer("read", self.source, self.result.values)
        with calls.memory.scratch(self.sources[1].values[: self.images].shape) as (coarse,):
            calls.add_transfer("read", self.sources[1], coarse)
            for fine, covering in _iterate_phases(self.result.values, coarse):
                calls.add(np.add, fine, covering, fine)

    def backward(self, calls: CallList) -> None:
        calls.add_transfer("deposit", self.source, _gradient(self.result))
        with calls.memory.scratch(self.sources[1].values[: self.images].shape) as (coarse,):
            (first, _), *others = _iterate_phases(_gradient(self.result), coarse)
            calls.add(np.copyto, coarse, first)
            for fine, covering in others:
                calls.add(np.add, covering, fine, covering)
            calls.add_transfer("deposit", self.sources[1], coarse)


def _iterate_phases(fine: np.ndarray, coarse: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every second row and column, in all four ways, each with the coarse cells over it."""
    for row, column in product((0, 1), (0, 1)):
        quarter = fine[:, row::2, column::2]
        yield quarter, coarse[:, : quarter.shape[1], : quarter.shape[2]]


class Concat(CompiledLayer):
    """Of parts without spare channels."""

    def forward(self, calls: CallList) -> None:
        self._move(calls, "read", self.result.values)

    def backward(self, calls: CallList) -> None:
        self._move(calls, "deposit", _gradient(self.result))

    def _move(self, calls: CallList, move: str, whole: np.ndarray) -> None:
        start = 0
        for source in self.sources:
            calls.add_transfer(move, source, whole[..., start : start + source.depth])
            start += source.depth
