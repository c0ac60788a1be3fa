"""A network after fusion: the form that the passes rewrite and that every target compiles."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from gluonface.core.graph import Level


@dataclass(frozen=True, eq=False)
class Op:
    """One fused operation: `activation(combine(core(inputs) + bias, operand))`.

    The core, and the shape of its float32 weight, by `kind`:

        input        byte × weight; (3,)
        conv         (out, in, kernel, kernel)
        depthwise    (channels, kernel, kernel)
        deform       (out, in, 3, 3); the second input is the field
        elementwise  x × weight; (channels,)
        max_pool, global_pool, concat
                     as in `gluonface.core.graph`, with no weight, bias, operand or activation

    Attributes:
        shift: The sides of the result are the image's, divided by 2 ** shift and rounded up.
        operand: A map of as many channels, or "". If its shift is larger by d, it is read at (y >> d, x >> d). Only
            "conv" and "elementwise" operations have one.
        combine: "add" or "multiply".
        activation: One of the graph's kinds, or "".
        tensor, scale: The weight of a 3×3 convolution is this tensor of the model, times a factor for each output
            channel. Levels that share the tensor but not their BatchNorm can then share its memory.
    """

    name: str
    kind: str
    inputs: tuple[str, ...]
    channels: int
    shift: int
    weight: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32), repr=False)
    bias: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32), repr=False)
    kernel: int = 1
    stride: int = 1
    max_offset: float = 0.0
    operand: str = ""
    combine: str = "add"
    activation: str = ""
    tensor: str = ""
    scale: np.ndarray = field(default_factory=lambda: np.ones(1, np.float32), repr=False)

    @property
    def reads(self) -> tuple[str, ...]:
        return (*self.inputs, self.operand) if self.operand else self.inputs

    @property
    def is_pointwise(self) -> bool:
        return self.kind == "conv" and self.kernel == self.stride == 1


@dataclass(frozen=True, eq=False)
class Network:
    """Operations by name, in an order that can be run, and the levels from fine to coarse."""

    ops: dict[str, Op]
    levels: tuple[Level, ...]

    @property
    def outputs(self) -> list[str]:
        return [name for level in self.levels for name in (level.gate, level.head)]

    def uses(self) -> Counter[str]:
        """How often each result is read, by an operation or as an output."""
        return Counter([name for op in self.ops.values() for name in op.reads] + self.outputs)

    def ancestors(self, names: list[str]) -> set[str]:
        """These operations, and all that they depend on."""
        found = set(names)
        for op in reversed(self.ops.values()):
            if op.name in found:
                found.update(op.reads)
        return found

    def pruned(self) -> "Network":
        """Without the operations that no output depends on."""
        live = self.ancestors(self.outputs)
        return Network({name: op for name, op in self.ops.items() if name in live}, self.levels)
