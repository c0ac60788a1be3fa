"""Memory for a program. It is allocated while the calls are listed, in the order in which they will run."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gluonface.compiler import plan
from gluonface.compiler.gradients.layout import CHUNK
from gluonface.compiler.stages import round_up
from gluonface.compiler.targets import LINE_FLOATS

SLAB_FLOATS = 16 << 20
Shape = tuple[int, ...]


def aligned_zeros(shape: Shape) -> np.ndarray:
    """A float32 array that starts on a cache line."""
    return plan.aligned_zeros(4 * math.prod(shape)).view(np.float32).reshape(shape)


class Arena:
    """Arrays with arbitrary contents. Programs that never run at the same time can share one list of `slabs`."""

    def __init__(self, slabs: list[np.ndarray]) -> None:
        self._slabs, self._slab, self._used = slabs, 0, 0
        self._free: list[np.ndarray] = []
        self._allocated: dict[int, np.ndarray] = {}

    def allocate_persistent(self, shape: Shape) -> np.ndarray:
        """A map's values, with room after them for the rest of a chunk."""
        return self._allocate_from_slab(math.prod(shape) + CHUNK * shape[-1])[: math.prod(shape)].reshape(shape)

    def allocate_buffer(self, shape: Shape) -> np.ndarray:
        """Reuses a released buffer if one is large enough, since it is likely to be in cache."""
        size = math.prod(shape)
        fitting = [(len(block), number) for number, block in enumerate(self._free) if len(block) >= size]
        block = self._free.pop(min(fitting)[1]) if fitting else self._allocate_from_slab(size)
        self._allocated[block.ctypes.data] = block
        return block[:size].reshape(shape)

    def release_buffer(self, array: np.ndarray) -> None:
        self._free.append(self._allocated.pop(array.ctypes.data))

    @contextmanager
    def scratch(self, *shapes: Shape) -> Iterator[list[np.ndarray]]:
        arrays = [self.allocate_buffer(shape) for shape in shapes]
        yield arrays
        for array in arrays:
            self.release_buffer(array)

    def _allocate_from_slab(self, size: int) -> np.ndarray:
        size = round_up(size, LINE_FLOATS)
        while self._slab < len(self._slabs) and self._used + size > len(self._slabs[self._slab]):
            self._slab, self._used = self._slab + 1, 0
        if self._slab == len(self._slabs):
            self._slabs.append(aligned_zeros((max(size, SLAB_FLOATS),)))
        self._used += size
        return self._slabs[self._slab][self._used - size : self._used]
