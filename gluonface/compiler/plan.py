"""The call plan: which kernels run in which order, on which maps and with which weights. It needs no TVM."""

from dataclasses import dataclass, field, replace

import numpy as np

from gluonface.compiler.chains import Chain, Family, find_chains
from gluonface.compiler.cpu_passes import NARROW, identity, prepare_for_cpu
from gluonface.compiler.network import Network, Op
from gluonface.compiler.passes import fuse, unused_name
from gluonface.compiler.sparsity import sparse_needs
from gluonface.compiler.stages import (
    STRIDED_WEIGHT_SIDE,
    WINOGRAD_POINTS,
    WINOGRAD_TILE,
    Kernel,
    Layer,
    Layout,
    Listing,
    Region,
    Stage,
    round_up,
)
from gluonface.compiler.targets import LINE_FLOATS, Cpu
from gluonface.compiler.weights import pack_shared_matrices, pack_stage
from gluonface.core.model_file import ModelFile

ALIGNMENT = 64
"""Of the weights, the job and every buffer in the workspace, in bytes."""
WINOGRAD_ROWS = 6
"""A level often has only a few tiles, which would leave a taller register tile mostly empty."""


@dataclass(frozen=True, eq=False)
class Plan:
    """A network, ready to be compiled for one kind of processor. Its `repr` is all that the code depends on.

    Attributes:
        maps: The layout and shift of each map that is stored.
        chains: The operations behind each stage, with their weights.
    """

    cpu: Cpu
    steps: tuple[Stage | Listing, ...]
    maps: dict[str, tuple[Layout, int]]
    weight_count: int
    chains: dict[str, Chain] = field(repr=False)
    tensors: dict[str, np.ndarray] = field(repr=False)

    @property
    def listings(self) -> list[Listing]:
        return [step for step in self.steps if isinstance(step, Listing)]

    def weights(self) -> np.ndarray:
        """All weights as one aligned float32 array."""
        blob = aligned_zeros(4 * self.weight_count).view(np.float32)
        stages = [step for step in self.steps if isinstance(step, Stage)]
        for stage in stages:
            pack_stage(stage.kernel, self.chains[stage.name].ops, self.cpu.lanes, blob[stage.weights :])
        for start, stage in {stage.matrices: stage for stage in stages if stage.kernel.layers[0].shares_matrix}.items():
            pack_shared_matrices(stage.kernel, self.tensors[self.chains[stage.name].ops[0].tensor], blob[start:])
        return blob


def aligned_zeros(size: int) -> np.ndarray:
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:size]


def make_plan(model: ModelFile, cpu: Cpu) -> Plan:
    """Raises InputError if the model's graph is damaged."""
    network = prepare_for_cpu(fuse(model.graph, model.tensors, fuse_residuals=True))
    planner = _Planner(network, cpu)
    for chain in find_chains(network, sparse_needs(network)):
        planner.add(chain)
    steps: list[Stage | Listing] = [stage for stage in planner.stages if stage.region is None]
    for level in network.levels:
        shift = network.ops[level.gate].shift
        stages = [stage for stage in planner.stages if stage.region and stage.region.shift == shift]
        regions = {Region(shift, 0, 1), *(stage.region for stage in stages if stage.region)}
        steps += [Listing(level.gate, level.head, tuple(sorted(regions))), *stages]
    return Plan(cpu, tuple(steps), planner.maps, planner.weight_count, planner.chains, model.tensors)


def _assign_regions(chain: Chain) -> list[tuple[Family, Region | None]]:
    """The kernel families that compute a chain, each with its work list, or None if the chain is dense."""
    if chain.family == "winograd":
        tiles: dict[Family, int] = {"winograd": WINOGRAD_TILE, "cells": 1}
        return [(family, chain.need and Region(*chain.need, tile, is_split=True)) for family, tile in tiles.items()]
    return [(chain.family, chain.need and Region(*chain.need, 1 << (chain.ops[-1].shift - chain.need.shift)))]


def _count_terms(op: Op, family: Family, inputs: tuple[Layout, ...], is_first: bool) -> int:
    """The packed weights for each result channel. Kernels that read whole vectors have zeros for the spare lanes."""
    depth = sum(part.depth for part in inputs)
    if family == "winograd":
        return depth
    if family == "strided":
        return STRIDED_WEIGHT_SIDE**2 * depth
    if (family == "cells" and is_first and op.kind != "elementwise") or (family == "gate" and not op.is_pointwise):
        return op.kernel**2 * depth
    return op.weight.size // op.channels


class _Planner:
    """Chooses each chain's layout, and converts a planar map where its reader needs it channels-last."""

    def __init__(self, network: Network, cpu: Cpu) -> None:
        self.ops, self.cpu = dict(network.ops), cpu
        self.stages: list[Stage] = []
        self.maps: dict[str, tuple[Layout, int]] = {}
        self.chains: dict[str, Chain] = {}
        self.converted: dict[str, str] = {}
        self.matrices: dict[tuple[str, Family, tuple[Layout, ...]], int] = {}
        self.weight_count = 0

    def add(self, chain: Chain, may_be_planar: bool = True) -> None:
        first, last = chain.ops[0], chain.ops[-1]
        planar = may_be_planar and self._is_planar(chain)
        if chain.family == "band" and not planar and all(op.is_pointwise for op in chain.ops):
            chain = replace(chain, family="cells")
        parts = self._parts(first.inputs[0]) if first.inputs else []
        others = [*first.inputs[1:], *(op.operand for op in chain.ops if op.operand)]
        if not planar:
            others = [self._channels_last(name) for name in others]
            if first.kind != "conv" or chain.family in ("strided", "winograd"):
                parts = [self._channels_last(name) for name in parts]
        sources = tuple(self.maps[name][0] for name in parts)
        shift = self.maps[parts[0]][1] if parts else 0
        for family, region in _assign_regions(chain):
            layers, size = self._layers(chain, family, sources, planar)
            kernel = Kernel(family, sources, layers, region is not None)
            matrices = self._matrices(first.tensor, kernel) if layers[0].shares_matrix else 0
            weights = self._reserve(size)
            self.stages.append(Stage(last.name, kernel, (*parts, *others), shift, region, weights, matrices))
        self.maps[last.name], self.chains[last.name] = (layers[-1].result, last.shift), chain

    def _reserve(self, floats: int) -> int:
        start = self.weight_count
        self.weight_count += round_up(floats, LINE_FLOATS)
        return start

    def _matrices(self, tensor: str, kernel: Kernel) -> int:
        (layer,), key = kernel.layers, (tensor, kernel.family, kernel.sources)
        if key not in self.matrices:
            matrix_count = WINOGRAD_POINTS if kernel.family == "winograd" else 1
            self.matrices[key] = self._reserve(matrix_count * layer.result.depth * (layer.terms + 1))
        return self.matrices[key]

    def _is_planar(self, chain: Chain) -> bool:
        """The image's own chain is planar, and so are those that follow it while their results stay narrow."""
        if chain.family != "band":
            return False
        if chain.ops[0].kind == "input":
            return True
        if chain.ops[-1].channels > NARROW:
            return False
        operands = [(self.maps[op.operand], op.shift) for op in chain.ops if op.operand]
        return (
            self.maps[chain.ops[0].inputs[0]][0].planar
            and all(op.kind in ("conv", "depthwise") for op in chain.ops)
            and all(layout.planar and shift == own_shift for (layout, shift), own_shift in operands)
        )

    def _parts(self, name: str) -> list[str]:
        op = self.ops[name]
        return [part for source in op.inputs for part in self._parts(source)] if op.kind == "concat" else [name]

    def _channels_last(self, name: str) -> str:
        if self.maps[name][0].planar and name not in self.converted:
            op = identity(self.ops[name], unused_name(f"{name}/transposed", self.ops))
            self.ops[op.name], self.converted[name] = op, op.name
            self.add(Chain("band", (op,), None), may_be_planar=False)
        return self.converted.get(name, name)

    def _layers(
        self, chain: Chain, family: Family, sources: tuple[Layout, ...], planar: bool
    ) -> tuple[tuple[Layer, ...], int]:
        """The layers of a chain, and the number of floats that their weights take."""
        layers, size = list[Layer](), 0
        for op in chain.ops:
            is_last = op is chain.ops[-1]
            terms = _count_terms(op, family, (layers[-1].result,) if layers else sources, not layers)
            is_planar = {"gate": is_last, "stem": not is_last}.get(family, planar)
            layer = self._layer(op, is_planar, terms, size, family in ("strided", "winograd"))
            layer = replace(layer, shares_matrix=chain.family == "winograd")
            size += round_up(layer.result.depth * (2 if layer.shares_matrix else terms + 1), LINE_FLOATS)
            layers.append(layer)
        return tuple(layers), size

    def _layer(self, op: Op, planar: bool, terms: int, weights: int, is_tiled: bool) -> Layer:
        lanes = 1 if planar else self.cpu.lanes
        result, tile = Layout(op.channels, round_up(op.channels, lanes), planar), (1, 1)
        if is_tiled:
            tile = self.cpu.tile(result.depth // lanes, WINOGRAD_ROWS)
        elif op.kind in ("conv", "deform"):
            tile = (self.cpu.planar_tile if planar else self.cpu.tile)(result.depth // lanes)
        return Layer(
            op.kind,
            result,
            op.kernel,
            op.stride,
            op.max_offset,
            op.activation,
            combine=op.combine if op.operand else "",
            operand_shift=self.ops[op.operand].shift - op.shift if op.operand else 0,
            terms=terms,
            tile=tile,
            panel=1 if planar else lanes * tile[1],
            weights=weights,
        )
