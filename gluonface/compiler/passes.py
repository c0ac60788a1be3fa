"""Rewrites that suit every target: BatchNorm folded, activations and sums fused, gates taken off the wide maps."""

from collections import Counter
from dataclasses import replace

import numpy as np

from gluonface.compiler.network import Network, Op
from gluonface.compiler.shapes import Shape, infer_shapes
from gluonface.core.errors import InputError
from gluonface.core.graph import Graph, Node

WEIGHTED = ("conv", "depthwise", "deform", "elementwise")


def fuse(graph: Graph, tensors: dict[str, np.ndarray], fuse_residuals: bool = False) -> Network:
    """Check a graph and fuse it. A fused operation takes the name of its last node.

    Which operations result depends on the shapes of the weights, never on their values. With `fuse_residuals`,
    convolutions of any kernel size absorb an "add" node, and otherwise only pointwise ones do.
    """
    shapes = infer_shapes(graph, tensors)
    uses = Counter(name for node in graph.nodes for name in node.inputs)
    uses.update(name for level in graph.levels for name in (level.gate, level.head))
    ops: dict[str, Op] = {}
    for node in graph.nodes:
        weights = {role: np.asarray(tensors[name], np.float32) for role, name in node.weights.items()}
        with np.errstate(all="ignore"):
            if node.op in ("batch_norm", "activation", "add", "upsample_add", "scale"):
                op = _fused(node, weights, ops, uses, fuse_residuals)
            else:
                op = _plain(node, weights, shapes[node.name])
        if not (np.isfinite(op.weight).all() and np.isfinite(op.bias).all()):
            raise InputError(f"the model's weights at node {node.name!r} do not give finite values")
        ops[node.name] = op
    return Network(ops, graph.levels).pruned()


def _plain(node: Node, weights: dict[str, np.ndarray], shape: Shape) -> Op:
    op, attributes = Op(node.name, node.op, node.inputs, *shape), node.attributes
    if node.op == "input":
        mean, std = np.array([attributes["mean"], attributes["std"]], np.float32)
        return replace(op, weight=1 / std, bias=-mean / std)
    if node.op == "max_pool":
        return replace(op, kernel=3, stride=2)
    if node.op not in ("conv", "deform_conv"):
        return op
    weight = weights["weight"]
    op = replace(op, weight=weight, bias=weights.get("bias", np.zeros(op.channels, np.float32)), kernel=weight.shape[2])
    if node.op == "deform_conv":
        return replace(op, kind="deform", max_offset=float(attributes["max_offset"]))
    op = replace(op, stride=int(attributes["stride"]), tensor=node.weights["weight"])
    return op if attributes["groups"] == 1 else replace(op, kind="depthwise", weight=weight[:, 0])


def _absorbs(op: Op, node: Node, fuse_residuals: bool) -> bool:
    """Whether `op` can also do the work of `node`, which is its only reader."""
    if op.activation:
        return False
    if node.op == "activation":
        return op.kind in WEIGHTED
    if node.op == "batch_norm":
        return op.kind in (*WEIGHTED, "input") and not op.operand
    is_residual = fuse_residuals and op.kind == "conv" and node.op == "add"
    return (op.is_pointwise or op.kind == "elementwise" or is_residual) and not op.operand


def _fused(
    node: Node, weights: dict[str, np.ndarray], ops: dict[str, Op], uses: Counter[str], fuse_residuals: bool
) -> Op:
    """A cell-by-cell node as part of its producer, which then loses its reader, or as an operation of its own."""
    orders = [node.inputs, node.inputs[::-1]] if node.op == "add" else [node.inputs]
    for inputs in orders:
        if uses[inputs[0]] == 1 and _absorbs(ops[inputs[0]], node, fuse_residuals):
            op = replace(ops.pop(inputs[0]), name=node.name)
            break
    else:
        inputs, source = node.inputs, ops[node.inputs[0]]
        ones = np.ones(source.channels, np.float32)
        op = Op(node.name, "elementwise", inputs[:1], source.channels, source.shift, ones, 0 * ones)
    if node.op == "activation":
        return replace(op, activation=node.attributes["kind"])
    if node.op == "batch_norm":
        scale = weights["gamma"] / np.sqrt(weights["variance"] + np.float32(node.attributes["epsilon"]))
        weight = op.weight * scale.reshape(-1, *[1] * (op.weight.ndim - 1))
        bias = (op.bias - weights["mean"]) * scale + weights["beta"]
        return replace(op, weight=weight, bias=bias, scale=op.scale * scale)
    return replace(op, operand=inputs[1], combine="multiply" if node.op == "scale" else "add")


def bypass_merges(network: Network) -> Network:
    """Let the gates read the backbone in place of a merged pyramid map, where that at least halves the products.

    The lateral and the merge are linear, so G(Lx + up(c)) = (GL)x + up(Gc). The wide map is then needed only by the
    head, and only where a gate passes.
    """
    for merge in reversed([op for op in network.ops.values() if _is_linear_merge(op, network)]):
        gated = network.ancestors([level.gate for level in network.levels])
        readers = [op for op in network.ops.values() if op.name in gated and merge.name in op.reads]
        if readers and all(op.is_pointwise and not op.operand for op in readers):
            bypassed = sum(op.channels for op in readers) * merge.weight.shape[1]
            if 2 * bypassed <= merge.weight.size + sum(op.weight.size for op in readers):
                network = _bypass(network, network.ops[merge.name], readers)
    return network


def _bypass(network: Network, merge: Op, readers: list[Op]) -> Network:
    ops: dict[str, Op] = {}
    for op in network.ops.values():
        if op in readers:
            name, gate = unused_name(f"{op.name}/coarse", network.ops), op.weight[..., 0, 0]
            ops[name] = Op(
                name, "conv", (merge.operand,), op.channels, ops[merge.operand].shift, op.weight, 0 * op.bias
            )
            weight, bias = np.einsum("om,miyx->oiyx", gate, merge.weight), op.bias + (gate * merge.bias).sum(1)
            op = replace(op, inputs=merge.inputs, weight=weight, bias=bias, operand=name)
        ops[op.name] = op
    return Network(ops, network.levels).pruned()


def _is_linear_merge(op: Op, network: Network) -> bool:
    upsamples = bool(op.operand) and network.ops[op.operand].shift > op.shift
    return upsamples and op.is_pointwise and op.combine == "add" and not op.activation


def unused_name(name: str, ops: dict[str, Op]) -> str:
    """`name`, primed as often as it takes to differ from every operation's."""
    return unused_name(f"{name}'", ops) if name in ops else name
