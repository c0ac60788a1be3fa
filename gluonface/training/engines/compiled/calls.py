"""A pass as a list of calls whose arguments are worked out once."""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from gluonface.compiler.gradients.layout import KERNEL_SYMBOL, KernelKey
from gluonface.compiler.targets import host_cpu
from gluonface.inference.cache import cached_kernel
from gluonface.inference.loader import load_object
from gluonface.training.engines.compiled.maps import TrainingMap
from gluonface.training.engines.compiled.memory import Arena


class GradientOutput(NamedTuple):
    """A map as the argument of a kernel that leaves a gradient in its first `images` images."""

    target: TrainingMap
    images: int


@cache
def _load_kernel(key: KernelKey) -> Callable[..., None]:
    words = (ctypes.c_int64,) * (4 * len(key.depths) + len(key.kinds))
    return load_object(cached_kernel(key), ((KERNEL_SYMBOL, words),))[KERNEL_SYMBOL]


class CallList:
    """Kernels check no bounds, and hold only the addresses of their arrays."""

    def __init__(self, memory: Arena) -> None:
        self.memory = memory
        self._calls: list[Callable[[], Any]] = []
        self._arrays: list[np.ndarray] = []

    def run(self) -> None:
        for call in self._calls:
            call()

    def add(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._calls.append(partial(function, *arguments))

    def add_kernel(
        self, name: str, *arguments: TrainingMap | GradientOutput | np.ndarray | int, **settings: int
    ) -> None:
        """Add a call to a kernel, which is compiled now if need be. Maps come first."""
        words, depths, kinds = [], [], []
        for argument in arguments:
            if isinstance(argument, TrainingMap | GradientOutput):
                source, adding = (
                    (argument, False) if isinstance(argument, TrainingMap) else self._prepare_gradient(*argument)
                )
                words += [*map(self._get_address, (source.values, source.table, source.gradient)), adding]
                depths.append(source.depth)
            elif isinstance(argument, np.ndarray):
                words.append(self._get_address(argument))
                kinds.append(f"{argument.dtype}*")
            else:
                words.append(argument)
                kinds.append("int64")
        key = KernelKey(host_cpu(), name, tuple(depths), tuple(kinds), tuple(settings.items()))
        self.add(_load_kernel(key), *map(ctypes.c_int64, words))

    def add_transfer(self, move: str, source: TrainingMap, other: np.ndarray) -> None:
        """Copy a map's first images to or from a view of their shape, by a method of the kernels' `Map`."""
        steps = [stride // other.itemsize for stride in other.strides[:3]]
        argument = GradientOutput(source, len(other)) if move == "deposit" else source
        self.add_kernel(f"maps.{move}", argument, other, *other.shape[:3], *steps)

    def _prepare_gradient(self, target: TrainingMap, images: int) -> tuple[TrainingMap, bool]:
        """Give the map room for a gradient, and say whether the kernel must add to what is there."""
        if target.gradient is not None:
            return target, True
        target.gradient = self.memory.allocate_buffer(target.values.shape)
        self.add(target.gradient[images:].fill, 0)
        return target, False

    def _get_address(self, array: np.ndarray | None) -> int:
        if array is None:
            return 0
        self._arrays.append(array)
        return array.ctypes.data
