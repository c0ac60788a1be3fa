"""Rewrites that fit a fused network to the CPU kernels."""

from dataclasses import replace

import numpy as np

from gluonface.compiler.network import Network, Op
from gluonface.compiler.passes import bypass_merges, unused_name

NARROW = 12
"""Maps of up to this many channels would leave most lanes of a vector empty if they were stored channels-last."""


def prepare_for_cpu(network: Network) -> Network:
    for rewrite in (_store_concats, bypass_merges, _repeat_merges, _recompute_expansions):
        network = rewrite(network)
    return network


def identity(source: Op, name: str) -> Op:
    """A pointwise convolution that changes only how a map is stored."""
    weight = np.eye(source.channels, dtype=np.float32)[..., None, None]
    return Op(name, "conv", (source.name,), source.channels, source.shift, weight, 0 * weight[:, 0, 0, 0])


def _store_concats(network: Network) -> Network:
    """Convolutions read the parts of a concatenation where they lie. Join the parts for any other reader."""
    needed = set(network.outputs)
    for op in network.ops.values():
        if op.kind != "concat":
            needed.update(op.reads[1:] if op.kind in ("conv", "deform") else op.reads)
    ops: dict[str, Op] = {}
    for op in network.ops.values():
        if op.kind == "concat" and op.name in needed:
            parts = replace(op, name=unused_name(f"{op.name}/parts", network.ops))
            ops[parts.name] = parts
            op = identity(parts, op.name)
        ops[op.name] = op
    return Network(ops, network.levels)


def _repeat_merges(network: Network) -> Network:
    """Give a head its own copy of a coarser map that no gate needs, so that each level can compute its own cells."""
    gated, ops = network.ancestors([level.gate for level in network.levels]), dict[str, Op]()
    for op in network.ops.values():
        coarse = ops.get(op.operand)
        if coarse and coarse.is_pointwise and coarse.shift == op.shift + 1 and coarse.name not in gated:
            name = unused_name(coarse.name, network.ops | ops)
            ops[name], op = replace(coarse, name=name), replace(op, operand=name)
        ops[op.name] = op
    return Network(ops, network.levels).pruned()


def _recompute_expansions(network: Network) -> Network:
    """Give each reader of an expanded narrow map its own expansion, which is cheaper than storing the wide map."""
    uses, ops = network.uses(), dict[str, Op]()
    for op in network.ops.values():
        source = ops[op.inputs[0]] if op.is_pointwise or op.kind == "depthwise" else None
        expands = source and source.is_pointwise and source.weight.shape[1] <= NARROW < source.channels
        if source and expands and not source.operand and uses[source.name] > 1:
            name = unused_name(source.name, network.ops | ops)
            ops[name] = replace(source, name=name)
            op = replace(op, inputs=(name,))
        ops[op.name] = op
    return Network(ops, network.levels).pruned()
